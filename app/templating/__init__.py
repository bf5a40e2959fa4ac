"""Jinja templates whose values stay data in the URL or the shell script that they are put into."""
