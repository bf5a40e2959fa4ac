"""Finds out who sent a request, and turns away those that must not reach a route."""
