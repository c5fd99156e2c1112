"""All that differs between languages. Each is a folder of examples, grammar, replies, numbers and secrets."""
