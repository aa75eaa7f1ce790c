"""One recording's lazily computed, shared tracks."""
