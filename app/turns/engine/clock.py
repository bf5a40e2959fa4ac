"""The time that the model is told. It ends the system prompt, so each change of it voids the cache of the history."""

from datetime import UTC, datetime, timedelta

from app.domain.records import Turn

# Twice as long as providers keep a cache by default.
_KEPT_FOR = timedelta(minutes=10)


def time_to_tell(now: datetime, previous: Turn | None) -> datetime:
    """A follow-up that comes soon keeps the time of the turn before."""
    told = previous.progress.told_time if previous else None
    return told if told and now - told < _KEPT_FOR else now


def time_note(turn: Turn) -> str:
    told = (turn.progress.told_time or turn.created_at).astimezone(UTC)
    return f"# Time\nThe latest question was asked at about {told:%Y-%m-%dT%H:%M:%SZ}, a {told:%A}."
