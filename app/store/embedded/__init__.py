"""Runs a private Postgres for a service that was given no database URL."""
