"""Train a model, store it and score new recordings."""
