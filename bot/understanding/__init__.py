"""Work out, without an LLM, what each clause of a message does and what it says about the customer."""
