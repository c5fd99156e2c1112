"""From a question to what bears on it: condense, search, apply lessons, cut an excerpt and weigh it."""
