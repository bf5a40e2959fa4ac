"""Keeps a request within a model's window, by counting tokens, cutting results and compacting the history."""
