"""Puts a process together: the application, the config's snapshot and the background duties."""
