"""Tells other systems about turns, by webhook and Slack message."""
