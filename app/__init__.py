"""Inquest investigates incidents with an LLM and real tools. docs/architecture.md is the map of this package."""
