"""The `inquest` command, with one module for each subcommand."""
