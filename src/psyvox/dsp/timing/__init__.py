"""Syllables, phrases and pauses."""
