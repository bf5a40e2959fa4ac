"""Reads HolmesGPT's config files: what has a meaning here is translated, and the rest is refused with advice."""

from app.config.holmes.files import translate

__all__ = ["translate"]
