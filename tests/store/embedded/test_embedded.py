"""The embedded Postgres, used from real processes as the service uses it."""

import os
import shutil
import signal
import stat
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import asyncpg
import psutil
import pytest

from app.domain.errors import StartupError
from app.store.embedded.cluster import Cluster
from app.store.embedded.host import bundled_installation, copy_installation, is_root, nobody_id, temp_folder
from app.store.embedded.server import default_data_dir, embedded_postgres
from tests.support.postgres import sql
from tests.support.waiting import eventually

# Prints the URL, and stays until its input ends. SIGINT starts a drain, in which the database must still answer.
USER_PROGRAM = """
import signal, sys
from pathlib import Path
from app.store.embedded.server import embedded_postgres
signal.signal(signal.SIGINT, lambda *_: print("draining", flush=True))
with embedded_postgres(Path(sys.argv[1])) as url:
    print(url, flush=True)
    sys.stdin.read()
"""


@pytest.fixture(scope="module")
def data_dir(tmp_path_factory):
    """One folder for most tests, as creating a cluster is the slow part."""
    closed = tmp_path_factory.mktemp("closed")
    closed.chmod(0o700)
    folder = closed / 'my "odd" data, $HOME é' / ("long " * 40).strip()
    with embedded_postgres(folder) as url:
        sql(url, "CREATE TABLE marks AS SELECT 'kept' AS mark")
    return folder


@pytest.fixture
def user(data_dir):
    command = [sys.executable, "-c", USER_PROGRAM, data_dir]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, text=True, start_new_session=True, **pipes) as process:
        process.url = process.stdout.readline().strip()
        yield process


def postmaster(data_dir):
    return psutil.Process(int((data_dir / "postgres/data/postmaster.pid").read_text().split()[0]))


def is_running(data_dir):
    return Cluster(data_dir / "postgres").is_running()


def socket_folder(url):
    return Path(parse_qs(urlsplit(url).query)["host"][0])


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def has_its_data(url):
    with suppress(OSError, asyncpg.PostgresError):
        return sql(url, "SELECT mark FROM marks")[0]["mark"] == "kept"
    return False


def test_it_stops_cleanly_and_leaves_nothing_outside_its_folder(data_dir):
    with embedded_postgres(data_dir) as url:
        assert has_its_data(url)
    assert not is_running(data_dir)
    assert not socket_folder(url).parent.exists()
    assert "database system is shut down" in (data_dir / "postgres/server.log").read_text()


def test_it_is_private_and_durable(data_dir):
    with embedded_postgres(data_dir) as url:
        settings = dict(map(tuple, sql(url, "SELECT name, setting FROM pg_settings")))
        account = postmaster(data_dir).uids().effective
        assert mode(socket_folder(url)) == mode(data_dir / "postgres") == 0o700
        assert socket_folder(url).stat().st_uid == account
    assert account not in (0, nobody_id())
    assert mode(data_dir.parents[1]) == 0o700
    assert settings["listen_addresses"] == ""
    assert settings["server_encoding"] == "UTF8"
    assert [settings[name] for name in ("fsync", "synchronous_commit", "full_page_writes")] == ["on"] * 3


def test_users_of_one_folder_share_a_server_until_the_last_leaves(data_dir, user):
    with embedded_postgres(data_dir) as url:
        assert url == user.url
        user.stdin.close()
        assert user.wait() == 0
        assert has_its_data(url)
    assert not is_running(data_dir)


def test_ctrl_c_leaves_it_running_for_the_drain(data_dir, user):
    server = postmaster(data_dir)
    os.killpg(user.pid, signal.SIGINT)
    assert user.stdout.readline() == "draining\n"
    assert has_its_data(user.url)
    assert postmaster(data_dir) == server


def test_it_follows_a_killed_user(data_dir, user):
    os.killpg(user.pid, signal.SIGKILL)
    eventually(lambda: not socket_folder(user.url).parent.exists())
    assert not is_running(data_dir)


def test_a_killed_server_comes_back_at_the_same_url(data_dir):
    with embedded_postgres(data_dir) as url:
        sql(url, "CREATE TABLE just_committed AS SELECT 1")
        server = postmaster(data_dir)
        server.kill()
        eventually(lambda: not server.is_running() and has_its_data(url))
        assert sql(url, "TABLE just_committed")


def kill_with_its_stand_in(user, server):
    for process in (*psutil.Process(user.pid).children(), psutil.Process(user.pid)):
        if process != server:
            process.kill()
    user.wait()


def test_an_orphan_is_adopted_and_then_stopped(data_dir, user):
    server = postmaster(data_dir)
    kill_with_its_stand_in(user, server)
    with embedded_postgres(data_dir) as url:
        assert has_its_data(url)
        assert postmaster(data_dir) == server
    assert not is_running(data_dir)


def test_it_recovers_after_a_power_cut(data_dir, user):
    server = postmaster(data_dir)
    kill_with_its_stand_in(user, server)
    server.kill()
    eventually(lambda: not is_running(data_dir))
    # As after a reboot: the temp folder is empty, and the recorded id belongs to another process.
    shutil.rmtree(socket_folder(user.url).parent)
    record = data_dir / "postgres/data/postmaster.pid"
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, user=record.stat().st_uid) as bystander:
        record.write_text(record.read_text().replace(str(server.pid), str(bystander.pid), 1))
        with embedded_postgres(data_dir) as url:
            assert has_its_data(url)
        assert bystander.poll() is None


def test_a_copy_of_a_live_folder_is_a_cluster_of_its_own(data_dir, tmp_path):
    very_long = tmp_path.joinpath(*["x" * 200] * 6)
    with embedded_postgres(data_dir) as original:
        sql(original, "CHECKPOINT")
        shutil.copytree(data_dir, very_long)
        with embedded_postgres(very_long) as copy:
            assert has_its_data(copy)
            sql(copy, "DROP TABLE marks")
        assert has_its_data(original)


def test_it_runs_as_an_ordinary_user():
    """Under root the child gives up its rights once it has imported what it needs."""
    with tempfile.TemporaryDirectory(dir=temp_folder()) as name:
        home = Path(name)
        prelude = ""
        if is_root():
            os.chown(home, nobody_id(), -1)
            binaries = str(copy_installation(bundled_installation(), home / "binaries"))
            prelude = (
                "import os, pathlib, app.store.embedded.server, app.store.embedded.host as host\n"
                f"host.bundled_installation = lambda: pathlib.Path({binaries!r})\n"
                f"os.setuid({nobody_id()})\n"
            )
        command = [sys.executable, "-c", prelude + USER_PROGRAM, home / "my data"]
        with subprocess.Popen(command, text=True, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
            url = process.stdout.readline().strip()
            assert sql(url, "SHOW data_directory")[0][0] == str(home.resolve() / "my data/postgres/data")
            assert postmaster(home / "my data").uids().effective == home.stat().st_uid != 0
            assert mode(socket_folder(url).parent) == 0o700
        assert process.returncode == 0


def test_binaries_below_a_closed_folder_serve_and_it_stays_closed(tmp_path):
    tmp_path.chmod(0o700)
    cluster = Cluster(tmp_path, installation=copy_installation(bundled_installation(), tmp_path / "venv"))
    cluster.start()
    try:
        assert sql(cluster.url, "SELECT 1")
        sql(cluster.url, "DO $$ BEGIN PERFORM now() AT TIME ZONE 'Europe/Oslo'; END $$")
    finally:
        cluster.stop()
        cluster.tidy()
    assert mode(tmp_path) == 0o700


def test_a_cluster_that_cannot_start_says_why(tmp_path):
    (tmp_path / "postgres/data").mkdir(parents=True)
    for name, text in {"PG_VERSION": "12\n", "postgresql.conf": ""}.items():
        (tmp_path / "postgres/data" / name).write_text(text)
    with pytest.raises(StartupError, match="initialized by PostgreSQL version 12"), embedded_postgres(tmp_path):
        pass
    assert not (tmp_path / "postgres/runtime").exists()


def test_a_data_dir_that_is_a_file_says_what_to_set(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(StartupError, match=r"Not a directory.*INQUEST_DATA_DIR"), embedded_postgres(tmp_path / "file"):
        pass


def test_the_data_dir_comes_from_the_environment(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("XDG_DATA_HOME", raising=False)
    monkeypatch.setenv("INQUEST_DATA_DIR", "")
    assert default_data_dir().is_relative_to(tmp_path)
    monkeypatch.setenv("INQUEST_DATA_DIR", "~/elsewhere")
    assert default_data_dir() == tmp_path / "elsewhere"
