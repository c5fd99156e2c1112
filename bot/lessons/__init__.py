"""Memory of mistakes: lessons that the bot drafts, staff approve, and later questions recall."""
