"""Starts turns that nobody asked for in a request, such as those of alerts."""
