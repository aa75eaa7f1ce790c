"""The feature set contract and the feature sets."""
