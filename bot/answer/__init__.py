"""From passages to a reply: quoting them, or having an LLM write from them and checking what it wrote."""
