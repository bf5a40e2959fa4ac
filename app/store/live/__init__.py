"""Tells this process of commits as they happen, so that streams and workers need not poll."""
