"""The client's own name for a JSON object, so that it imports nothing of the service."""

from typing import Any

Json = dict[str, Any]
