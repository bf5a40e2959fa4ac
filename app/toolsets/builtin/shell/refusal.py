"""The exception with which any check says that a command is not a read."""


class NotARead(Exception):
    """The command is not known to be harmless. The message says why, to the person who is asked."""
