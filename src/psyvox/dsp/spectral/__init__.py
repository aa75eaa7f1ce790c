"""Formants, filter banks and spectral descriptors."""
