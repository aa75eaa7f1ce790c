"""Phase distortion deviation (PDD)."""
