"""Levels, bandwidth and noise of a recording."""
