"""What makes a turn an investigation: the system prompt, runbooks, and the sections of an answer."""
