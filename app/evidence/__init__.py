"""Pure functions that make logs and metrics small enough for a model to read, and keep what is unusual."""
