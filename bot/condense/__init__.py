"""Turn a follow-up into a search that stands on its own."""
