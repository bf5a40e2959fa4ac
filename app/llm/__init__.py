"""Calls models: the transports, the assembly of a streamed reply, and the context window."""
