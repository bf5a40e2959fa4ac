"""The pods' real sessions in the database."""

from concurrent.futures import Future, wait
from contextlib import ExitStack

import asyncpg

from app.evaluation.production.pods import Quirk
from app.evaluation.systems.postgres import Session
from app.evaluation.systems.programs import wait_until
from app.evaluation.systems.shop_database import ShopDatabase

_LOCK_SECONDS = 3
_ERRORS = (asyncpg.PostgresError, asyncpg.InterfaceError, OSError)
_BLOCKED = Quirk(f"database: no reply within {_LOCK_SECONDS}s", delay_seconds=_LOCK_SECONDS)


class Pool:
    """One pod's sessions. It opens again those that are ended."""

    def __init__(self, database: ShopDatabase, application: str) -> None:
        self._database, self._application = database, application
        self._stack = ExitStack()
        self._sessions: list[Session] = []
        self._running: Future[str] | None = None

    def run(self, statement: str, size: int) -> Quirk | None:
        """What keeps the statement from working, if anything. With a size of 0, no session is kept."""
        self._sessions = [session for session in self._sessions if not session.connection.is_closed()]
        try:
            self._fill(max(size, 1))
            return self._execute(statement)
        except _ERRORS as error:
            return Quirk(f"database: {str(error).splitlines()[0]}")
        finally:
            if not size:
                self.close()

    def close(self) -> None:
        """Returns once the server has room for others."""
        pids = [session.connection.get_server_pid() for session in self._sessions]
        self._stack.close()
        self._sessions, self._running = [], None
        gone = "SELECT count(*) = 0 FROM pg_stat_activity WHERE pid = ANY ($1) AND pg_blocking_pids(pid) = '{}'"
        wait_until(lambda: self._database.admin.value(gone, pids), "a pod's sessions to end")

    def _fill(self, size: int) -> None:
        try:
            while len(self._sessions) < size:
                self._sessions.append(self._stack.enter_context(self._database.session(self._application)))
                self._sessions[-1].run(f"SET lock_timeout = '{_LOCK_SECONDS}s'")
        except asyncpg.TooManyConnectionsError:
            if not self._sessions:
                raise

    def _execute(self, statement: str) -> Quirk | None:
        """A blocked statement is left waiting, where the model can see it."""
        session = self._sessions[0]
        if self._running is None or self._running.done():
            self._running = session.start(statement)
        blocked = "SELECT pg_blocking_pids($1) <> '{}'"
        while not wait([self._running], 0.02).done:
            if self._database.admin.value(blocked, session.connection.get_server_pid()):
                return _BLOCKED
        try:
            self._running.result()
        except asyncpg.LockNotAvailableError:
            return _BLOCKED
        return None
