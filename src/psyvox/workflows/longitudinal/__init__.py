"""Follow speakers over repeated visits."""
