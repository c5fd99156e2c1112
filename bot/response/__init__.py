"""Word the reply: our own sentences, an excerpt, or what an LLM writes once it is checked."""
