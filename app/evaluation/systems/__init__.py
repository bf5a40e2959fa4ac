"""Starts the real servers in which incidents are staged."""
