"""Vocal tract length normalisation (VTLN) with Gaussian mixtures."""
