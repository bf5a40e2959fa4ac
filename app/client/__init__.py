"""A typed async client for Inquest's HTTP API. docs/how-to/clients.md is its manual."""

from app.client.errors import ApiError, InquestError, Unreachable
from app.client.inquest import Inquest
from app.client.types import (
    Approval,
    Artifact,
    Attempt,
    ClientCall,
    Conversation,
    Decision,
    Event,
    GivenApproval,
    JournalFilters,
    PendingApproval,
    Plan,
    Preview,
    Turn,
    TurnOptions,
)

__all__ = [
    "ApiError",
    "Approval",
    "Artifact",
    "Attempt",
    "ClientCall",
    "Conversation",
    "Decision",
    "Event",
    "GivenApproval",
    "Inquest",
    "InquestError",
    "JournalFilters",
    "PendingApproval",
    "Plan",
    "Preview",
    "Turn",
    "TurnOptions",
    "Unreachable",
]
