"""The study and its result."""
