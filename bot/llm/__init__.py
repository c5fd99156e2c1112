"""The engine with an LLM: it condenses in one call, writes from the sections, and verifies what it wrote."""
