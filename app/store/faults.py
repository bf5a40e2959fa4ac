"""Tells apart the ways in which Postgres fails, since each calls for another response."""

import logging
import time
from typing import Literal

import asyncpg
from sqlalchemy import exc as sqlalchemy_errors
from sqlalchemy.dialects.postgresql.asyncpg import AsyncAdapt_asyncpg_dbapi

from app.domain.errors import Unavailable

log = logging.getLogger(__name__)

# outage: nobody can commit. refusal: no further connection is let in, though those that are open work.
# overload: this one statement waited or ran too long.
Fault = Literal["outage", "refusal", "overload"]

# By SQLSTATE, or by its class.
_BY_STATE: dict[str, Fault] = {
    "53300": "refusal",  # too many connections
    "28": "refusal",  # login
    "3D": "refusal",  # no such database
    "55000": "refusal",  # the database takes no connections
    "57014": "overload",  # statement_timeout
    "55P03": "overload",  # lock_timeout
    "25P03": "overload",  # idle in a transaction
    "40": "overload",  # deadlock
    "53200": "overload",  # out of memory
    "08": "outage",  # connection
    "25": "outage",  # read-only
    "53": "outage",  # full disk
    "57": "outage",  # shutdown
    "58": "outage",  # I/O
}
_REPEAT_SECONDS = 30


class DatabaseUnavailable(Unavailable):
    """The statement may or may not have taken effect."""

    code = "database_unavailable"


class StatementTooSlow(DatabaseUnavailable):
    """The fault may lie with this statement alone, so others need not wait for it."""


def driver_error(error: BaseException) -> BaseException:
    """Without SQLAlchemy's wrappers."""
    if isinstance(error, sqlalchemy_errors.DBAPIError) and error.orig:
        return driver_error(error.orig)
    if isinstance(error, AsyncAdapt_asyncpg_dbapi.Error) and error.__cause__:
        return driver_error(error.__cause__)
    return error


def fault_of(error: BaseException) -> Fault | None:
    """None for an error that a second try would only repeat."""
    if isinstance(error, asyncpg.PostgresError):
        state = str(error.sqlstate)
        return _BY_STATE.get(state) or _BY_STATE.get(state[:2])
    if isinstance(error, sqlalchemy_errors.TimeoutError):
        return "overload"
    is_lost = isinstance(error, OSError | asyncpg.InterfaceError | asyncpg.InternalClientError)
    return "outage" if is_lost and not isinstance(error, ValueError) else None


class FaultLog:
    """Logs Postgres's reason for a fault, and repeats the same one at most twice a minute."""

    def __init__(self) -> None:
        self._logged_at: dict[tuple[type, Fault], float] = {}

    def note(self, fault: Fault, error: BaseException) -> None:
        key, moment = (type(error), fault), time.monotonic()
        if moment >= self._logged_at.get(key, moment - _REPEAT_SECONDS) + _REPEAT_SECONDS:
            self._logged_at[key] = moment
            # The primary message alone: its detail may quote a row.
            reason = str(error.args[0]) if isinstance(error, asyncpg.PostgresError) else str(error) or "timed out"
            state = getattr(error, "sqlstate", None) or type(error).__name__
            log.warning("Database %s (%s): %s", fault, state, reason)
