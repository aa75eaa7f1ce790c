"""Estimators that are trained on other speakers, and must therefore be fitted inside each cross-validation fold."""
