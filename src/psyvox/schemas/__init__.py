"""The stored formats, key by key. Internal classes are converted to these explicitly. See docs/outputs.md."""
