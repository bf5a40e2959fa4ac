"""The tools that an operator declares in the config file: HTTP requests, commands and Python functions."""
