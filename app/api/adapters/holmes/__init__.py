"""HolmesGPT's HTTP API, as an adapter over Inquest's own turns. Nothing outside this package knows of it."""

from app.api.adapters.holmes.routes import router

__all__ = ["router"]
