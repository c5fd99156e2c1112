"""From a standalone question to the sections that answer it, with a confidence. It knows nothing of the dialogue."""
