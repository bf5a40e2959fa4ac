"""The Postgres that serves when no URL is set. It runs for as long as any process uses its data folder."""

import fcntl
import logging
import os
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from platformdirs import user_data_path

from app.domain.errors import StartupError
from app.store.embedded.cluster import Cluster, is_held, locked

_log = logging.getLogger(__name__)

# Held exclusively to start or stop the cluster.
_CONTROL = "control.lock"
# Held, shared, by every process that uses the cluster.
_USERS = "users.lock"
_WATCH_SECONDS = 0.5
_RETRY_SECONDS = 5


def default_data_dir() -> Path:
    if chosen := os.environ.get("INQUEST_DATA_DIR"):
        return Path(chosen).expanduser()
    return user_data_path("inquest")


@contextmanager
def embedded_postgres(data_dir: Path) -> Iterator[str]:
    """Gives the URL of the cluster under `data_dir`. Processes that name the same folder share one server."""
    with ExitStack() as stack:
        try:
            cluster = Cluster(_private_folder(data_dir))
            stack.enter_context(_stopped_afterwards(cluster))
            with locked(cluster.folder / _CONTROL, fcntl.LOCK_EX):
                stack.enter_context(locked(cluster.folder / _USERS, fcntl.LOCK_SH))
                cluster.start()
                url = cluster.url
        except OSError as error:
            raise StartupError(
                f"Cannot run the embedded Postgres in {data_dir}: {error}. Set INQUEST_DATA_DIR or INQUEST_DATABASE_URL"
            ) from error
        stack.enter_context(_restarted_meanwhile(cluster))
        yield url


def _private_folder(data_dir: Path) -> Path:
    folder = data_dir.resolve() / "postgres"
    folder.mkdir(0o700, parents=True, exist_ok=True)
    if (owner := folder.stat().st_uid) != os.geteuid():
        raise StartupError(f"{folder} belongs to user {owner}; run as that user, or set INQUEST_DATA_DIR")
    folder.chmod(0o700)
    return folder


def _stop_unless_used(cluster: Cluster) -> None:
    with locked(cluster.folder / _CONTROL, fcntl.LOCK_EX):
        if not is_held(cluster.folder / _USERS, fcntl.LOCK_EX):
            cluster.stop()
            cluster.tidy()


@contextmanager
def _stopped_afterwards(cluster: Cluster) -> Iterator[None]:
    # A killed process runs no `finally`, but its pipes close: a waiting shell then runs this module in its stead.
    stand_in = [
        "/bin/sh",
        "-c",
        'read -r _ || exec "$@"',
        "inquest",
        sys.executable,
        "-m",
        __name__,
        str(cluster.folder),
    ]
    quiet = subprocess.DEVNULL
    with subprocess.Popen(
        stand_in,
        stdin=subprocess.PIPE,
        stdout=quiet,
        stderr=quiet,
        cwd=Path(__file__).parents[3],
        start_new_session=True,
    ) as process:
        try:
            yield
        finally:
            _stop_unless_used(cluster)
            process.communicate(b"done\n")


@contextmanager
def _restarted_meanwhile(cluster: Cluster) -> Iterator[None]:
    leaving = threading.Event()

    def watch() -> None:
        while not leaving.wait(_WATCH_SECONDS):
            try:
                if not cluster.is_running():
                    _log.warning("The embedded Postgres has stopped; starting it again")
                    with locked(cluster.folder / _CONTROL, fcntl.LOCK_EX):
                        cluster.start()
            except (StartupError, OSError) as error:
                _log.error("%s", error)
                leaving.wait(_RETRY_SECONDS)

    watcher = threading.Thread(target=watch, name="postgres-watcher", daemon=True)
    watcher.start()
    try:
        yield
    finally:
        leaving.set()
        watcher.join()


if __name__ == "__main__":
    _stop_unless_used(Cluster(Path(sys.argv[1])))
