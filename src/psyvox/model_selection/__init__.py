"""Cross-validation, the model search, its bias correction and permutation tests."""
