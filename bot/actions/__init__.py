"""The team's tools: look-ups that the model may call, and actions that it may only propose."""
