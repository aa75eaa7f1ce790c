"""Check a corpus before a study."""
