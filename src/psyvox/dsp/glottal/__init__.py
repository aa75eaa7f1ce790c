"""Glottal closures, the glottal flow and its perturbation."""
