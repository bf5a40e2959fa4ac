"""A turn in a terminal: live progress, approval prompts and the answer."""

from app.client.terminal.session import Decider, Terminal

__all__ = ["Decider", "Terminal"]
