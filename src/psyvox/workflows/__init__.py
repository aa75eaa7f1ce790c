"""The user's jobs."""
