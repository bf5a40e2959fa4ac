"""Advances one turn: model calls, tool calls, and the commits between them."""
