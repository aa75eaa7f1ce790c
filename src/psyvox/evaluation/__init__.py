"""Evaluate held-out scores, and audit them for confounds."""
