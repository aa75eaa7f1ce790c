"""Extract features from many recordings: the cache, execution and feature tables."""
