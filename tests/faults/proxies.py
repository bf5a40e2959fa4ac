"""Real nginx and PgBouncer, with nothing set but addresses and the places of their files."""

import os
import signal
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from app.demo.loopback import free_port
from app.store.embedded.cluster import SUPERUSER
from app.store.embedded.host import is_root, spare_id, temp_folder
from tests.support.programs import require_program
from tests.support.waiting import eventually


@contextmanager
def _running(port, files, *command):
    """Runs in a scratch folder, and never as root, which PgBouncer refuses."""
    with tempfile.TemporaryDirectory(dir=temp_folder()) as folder:
        owner = spare_id() if is_root() else None
        if owner:
            os.chown(folder, owner, owner)
        for name, text in files.items():
            Path(folder, name).write_text(text)
            Path(folder, name).chmod(0o644)
        output = Path(folder, "output")
        with output.open("wb") as log:
            process = subprocess.Popen(command, cwd=folder, user=owner, stdout=log, stderr=log, start_new_session=True)

        def listens():
            assert process.poll() is None, output.read_text()
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", port)) == 0

        try:
            eventually(listens)
            yield process
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


@contextmanager
def nginx(*services):
    """Gives the URL at which it balances over the services."""
    port = free_port()
    scratch = "".join(f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    servers = "".join(f"server 127.0.0.1:{service.port};" for service in services)
    config = f"""
        daemon off; pid nginx.pid; events {{}}
        http {{
            access_log off; {scratch}
            upstream inquest {{ {servers} }}
            server {{ listen 127.0.0.1:{port}; location / {{ proxy_pass http://inquest; }} }}
        }}"""
    with _running(
        port, {"nginx.conf": config}, require_program("nginx"), "-p", ".", "-c", "nginx.conf", "-e", "stderr"
    ):
        yield f"http://127.0.0.1:{port}"


class PgBouncer:
    def __init__(self, postgres, port, process):
        self._postgres, self._port, self._process = postgres, port, process

    def url(self, database):
        return database.replace(f":{self._postgres.port}/", f":{self._port}/")

    @contextmanager
    def stalled(self):
        """Statements neither fail nor return, as during a failover or on a disk that hangs."""
        self._process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self._process.send_signal(signal.SIGCONT)


@contextmanager
def pgbouncer(postgres):
    """In transaction mode. Its few server connections take turns, so nothing can lean on a session."""
    port = free_port()
    settings = {
        "listen_addr": "127.0.0.1",
        "listen_port": port,
        "unix_socket_dir": "",
        "auth_type": "trust",
        "auth_file": "users.txt",
        "pool_mode": "transaction",
        "default_pool_size": 3,
        "server_round_robin": 1,
    }
    lines = ["[databases]", f"* = host=127.0.0.1 port={postgres.port}", "[pgbouncer]"]
    lines += [f"{name} = {value}" for name, value in settings.items()]
    files = {"pgbouncer.ini": "\n".join(lines) + "\n", "users.txt": f'"{SUPERUSER}" ""\n'}
    with _running(port, files, require_program("pgbouncer"), "pgbouncer.ini") as process:
        yield PgBouncer(postgres, port, process)
