"""Sends a request to a provider, directly or through LiteLLM."""
