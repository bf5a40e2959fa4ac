"""One Postgres cluster in a private folder. Callers hold a lock while they create, start or stop it."""

import fcntl
import os
import shutil
import signal
import socket
import stat
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from app.domain.errors import StartupError
from app.store.embedded import host as host

SUPERUSER = "inquest"
_PATIENCE_SECONDS = 120
_POLL_SECONDS = 0.01
# Postgres cuts paths at 1,024 bytes, its own file names included.
_LONGEST_DATA_PATH = 800


@contextmanager
def locked(path: Path, mode: int) -> Iterator[int]:
    """Holds a file lock, which the kernel releases however its holders end."""
    descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR | os.O_CREAT, 0o600)
    try:
        fcntl.flock(descriptor, mode)
        yield descriptor
    finally:
        os.close(descriptor)


def is_held(path: Path, against: int) -> bool:
    try:
        with locked(path, against | fcntl.LOCK_NB):
            return False
    except BlockingIOError:
        return True


class _Postmaster(NamedTuple):
    pid: int
    socket_folder: str
    ready: bool


class Cluster:
    """Creates, starts and stops the Postgres server of one data folder."""

    def __init__(
        self, folder: Path, *, installation: Path | None = None, port: int = 5432, settings: Mapping[str, str] = {}
    ) -> None:
        self.folder = folder
        self.data = folder / "data"
        self.log = folder / "server.log"
        self._installation = installation or host.bundled_installation()
        self._port = port
        self._settings = settings
        # Every Postgres process inherits this lock. Unlike a process id, it cannot outlive them or be reused.
        self._alive = folder / "server.lock"
        self._runtime_record = folder / "runtime"

    @property
    def url(self) -> str:
        return f"postgresql://{SUPERUSER}@/postgres?host={quote(str(self._runtime() / 'socket'))}&port={self._port}"

    def is_running(self) -> bool:
        return is_held(self._alive, fcntl.LOCK_SH)

    def start(self) -> None:
        """Returns once Postgres takes connections, whoever started it."""
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while self.is_running():
            if self._is_ready():
                return
            if time.monotonic() > deadline:
                raise StartupError(
                    f"A Postgres that this process cannot reach is using {self.data}."
                    " If it runs in another container, give each its own INQUEST_DATA_DIR or set INQUEST_DATABASE_URL"
                )
            time.sleep(_POLL_SECONDS)
        self._launch()

    def stop(self, how: signal.Signals = signal.SIGINT) -> None:
        """SIGINT is Postgres's fast shutdown, which ends with a checkpoint."""
        deadline = time.monotonic() + _PATIENCE_SECONDS
        asked = False
        while self.is_running():
            if time.monotonic() > deadline:
                raise StartupError(f"The embedded Postgres did not stop; see {self.log}")
            # Only an answering socket shows that the recorded process id is still Postgres's.
            if not asked and (postmaster := self._postmaster()) and self._answers(postmaster):
                with suppress(ProcessLookupError):
                    os.kill(postmaster.pid, how)
                asked = True
            time.sleep(_POLL_SECONDS)

    def tidy(self) -> None:
        """Removes what a stopped cluster left outside its folder."""
        if self._runtime_record.exists():
            shutil.rmtree(self._runtime())
            self._runtime_record.unlink()

    def _launch(self) -> None:
        runtime = self._runtime()
        programs = host.usable_installation(self._installation, runtime / "postgres") / "bin"
        if self.log.exists():
            self.log.replace(self.log.with_suffix(".previous.log"))
        if not self.data.exists():
            self._create(programs)
        owner = host.spare_id() if host.is_root() else None
        sockets = runtime / "socket"
        shutil.rmtree(sockets, ignore_errors=True)
        sockets.mkdir(0o700)
        if owner is not None:
            os.chown(sockets, owner, owner)
            if self.data.stat().st_uid != owner:
                host.hand_over(self.data, owner)
        self.data.chmod(0o700)
        self._forget_dead_postmaster()
        settings = {
            "listen_addresses": "",
            "port": str(self._port),
            "unix_socket_directories": f'"{sockets}"',
            "unix_socket_permissions": "0700",
            "max_connections": "300",
            "cluster_name": "inquest",
            **self._settings,
        }
        options = [f"--{name}={value}" for name, value in settings.items()]
        process = self._spawn(programs / "postgres", self.data, options, owner)
        # Reaps Postgres whenever it ends.
        threading.Thread(target=process.wait, name="postgres-parent", daemon=True).start()
        # No deadline: recovery after a crash takes as long as it takes.
        while not self._is_ready():
            if process.returncode is not None:
                raise self._failure("start")
            time.sleep(_POLL_SECONDS)

    def _create(self, programs: Path) -> None:
        # Built aside and renamed, so that an interrupted first start leaves no half of a cluster.
        draft = self.folder / "draft"
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(0o700)
        # initdb, unlike the server, insists on an account with a name.
        owner = host.nobody_id() if host.is_root() else None
        if owner is not None:
            os.chown(draft, owner, owner)
        options = [f"--username={SUPERUSER}", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-instructions"]
        with self._spawn(programs / "initdb", draft, options, owner) as process:
            if process.wait() != 0:
                raise self._failure("create")
        draft.rename(self.data)

    def _spawn(self, program: Path, data: Path, options: list[str], owner: int | None) -> subprocess.Popen[bytes]:
        with (
            locked(self._alive, fcntl.LOCK_EX) as alive,
            locked(data, fcntl.LOCK_SH) as handle,
            # systemd-tmpfiles spares a folder that is locked.
            locked(self._runtime(), fcntl.LOCK_SH) as spared,
            self.log.open("ab") as log,
        ):
            # An open handle leads to the data past parents that are closed to `owner`, and its path is short.
            by_handle = sys.platform == "linux" and (owner is not None or len(bytes(data)) > _LONGEST_DATA_PATH)
            return subprocess.Popen(
                [program, "-D", f"/proc/self/fd/{handle}" if by_handle else data, *options],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd="/",
                env={"LC_ALL": "C", "TZ": "UTC", "PATH": os.defpath},
                pass_fds=(alive, handle, spared),
                user=owner,
                group=owner,
                extra_groups=None if owner is None else [],
                # Ctrl-C goes to the terminal's whole group, and the service needs its database to drain.
                start_new_session=True,
            )

    def _runtime_prefix(self) -> str:
        # Tied to the inode, so that a copy of the folder never takes over the original's socket.
        return f"inquest-{self.folder.stat().st_ino:x}-"

    def _runtime(self) -> Path:
        """The folder of the socket. It keeps its path across restarts, as running services hold the URL."""
        with suppress(OSError):
            recorded = Path(self._runtime_record.read_text())
            if recorded.name.startswith(self._runtime_prefix()):
                recorded.mkdir(0o700, exist_ok=True)
                found = recorded.lstat()
                if stat.S_ISDIR(found.st_mode) and found.st_uid == os.geteuid():
                    return self._passable(recorded)
        fresh = tempfile.mkdtemp(prefix=self._runtime_prefix(), dir=host.temp_folder())
        self._runtime_record.write_text(fresh)
        return self._passable(Path(fresh))

    @staticmethod
    def _passable(runtime: Path) -> Path:
        if host.is_root():
            runtime.chmod(0o711)
        return runtime

    def _forget_dead_postmaster(self) -> None:
        """Postgres will not start while the id in its old file is a zombie's, or has gone to another process."""
        postmaster = self._postmaster()
        # A server that someone started by hand holds no lock of ours: Postgres judges that file itself.
        if postmaster is None or Path(postmaster.socket_folder).parent.name.startswith("inquest-"):
            (self.data / "postmaster.pid").unlink(missing_ok=True)

    def _postmaster(self) -> _Postmaster | None:
        try:
            lines = (self.data / "postmaster.pid").read_text(errors="replace").splitlines()
            return _Postmaster(int(lines[0]), lines[4], ready=lines[-1].strip() == "ready")
        except (FileNotFoundError, IndexError, ValueError):
            return None

    def _answers(self, postmaster: _Postmaster) -> bool:
        with socket.socket(socket.AF_UNIX) as probe:
            probe.settimeout(1)
            return probe.connect_ex(f"{postmaster.socket_folder}/.s.PGSQL.{self._port}") == 0

    def _is_ready(self) -> bool:
        postmaster = self._postmaster()
        return postmaster is not None and postmaster.ready and self._answers(postmaster)

    def _failure(self, verb: str) -> StartupError:
        last_words = "\n".join(self.log.read_text(errors="replace").strip().splitlines()[-6:])
        return StartupError(f"Cannot {verb} the embedded Postgres in {self.folder}:\n{last_words}")
