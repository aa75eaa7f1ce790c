"""Frames, spectra and the numerical routines that the other signal processing shares."""
