"""The records, events, callers and errors that every other layer shares. Nothing here does I/O."""
