"""Read audio, tables and annotations."""
