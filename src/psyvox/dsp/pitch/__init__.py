"""Pitch tracking and voicing."""
