"""Toolsets that people store through the API. Nothing in their definitions is trusted."""
