"""Reads traces: spans become a tree, which tells where a request's time went and where its failure began.

Nothing recurses, so a trace may be of any depth. Times are in microseconds.
"""
