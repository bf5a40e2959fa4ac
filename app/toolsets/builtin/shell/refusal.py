class NotARead(Exception):
    """The command is not known to be harmless. The message says why, to the person who is asked."""
