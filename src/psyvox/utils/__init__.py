"""Files, caches, compilation, progress and type aliases."""
