"""Assembles a provider's deltas into text, reasoning and tool calls."""
