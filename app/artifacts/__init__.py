"""Files that people attach and tools return: what they are, how they are redacted and stored, and their text."""
