"""The engine that needs no LLM: it understands by example phrases, and answers by showing a section."""
