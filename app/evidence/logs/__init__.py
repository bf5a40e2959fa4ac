"""Reads logs: lines become entries, entries are sorted into kinds, and either is shown.

Everything takes time linear in the log. Each regular expression starts at a boundary and never backtracks over more
than a fixed length, and only both ends of a long line are examined.
"""
