"""Missing-value codes."""
