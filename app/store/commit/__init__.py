"""Writes a change to a turn, with its events, attempts and jobs, in one fenced statement."""
