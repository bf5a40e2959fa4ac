"""Other tests pass only as long as the harness would notice their faults."""

import httpx
import pytest

from tests.support.api import Api
from tests.support.histories import request_faults
from tests.support.postgres import TcpPostgres, sql
from tests.support.programs import require_program
from tests.support.provider import Call, Reply

TOOLS = [{"type": "function", "function": {"name": "read"}}]
USER = {"role": "user", "content": "Why?"}


def asking(*ids, arguments="{}"):
    return {"role": "assistant", "tool_calls": [Call("read", arguments, id).wire() for id in ids]}


def result(id, content="fine"):
    return {"role": "tool", "tool_call_id": id, "content": content}


def test_a_valid_history_is_accepted():
    assert not list(request_faults({"messages": [USER, asking("a", "b"), result("a"), result("b")], "tools": TOOLS}))


@pytest.mark.parametrize(
    "messages",
    [
        [USER, asking("a"), USER],
        [USER, result("a")],
        [USER, asking("a", "b"), result("b"), result("a")],
        [USER, asking("a"), USER, result("a")],
        [USER, asking("a"), result("a"), result("a")],
        [USER, asking("a"), result("a"), asking("a"), result("a")],
        [USER, asking("a"), result("a", "")],
        [USER, asking("a", arguments='{"cut'), result("a")],
        [USER, asking("a", arguments="[]"), result("a")],
    ],
)
def test_an_invalid_history_is_refused(messages):
    assert list(request_faults({"messages": messages, "tools": TOOLS}))


def test_a_script_fails_as_told_and_then_streams(provider):
    script = provider.script(Reply("one two", failures=[503, "cut"]))
    body = {"model": "m", "stream": True, "messages": [{"role": "user", "content": script.ask}]}
    with Api(provider.url) as client:
        assert client.post("/chat/completions", json=body).status_code == 503
        with pytest.raises(httpx.RemoteProtocolError):
            client.post("/chat/completions", json=body)
        with client.live("POST", "/chat/completions", json=body) as events:
            deltas = [next(events).data["choices"][0]["delta"] for _ in range(3)]
    assert deltas == [{"role": "assistant"}, {"content": "one"}, {"content": " two"}]


def test_a_held_call_is_counted_before_it_is_answered(target):
    probe = target.probe(hold=True)
    with Api(target.url) as client:
        with pytest.raises(httpx.ReadTimeout):
            client.post("/write", json={"key": probe.key}, timeout=httpx.Timeout(30, read=0.1))
        probe.wait_until_called()
        probe.release()
        assert client.get("/read", params={"key": probe.key}).text == probe.body
    assert probe.count == 2


def test_databases_are_separate(postgres, database):
    sql(database, "CREATE TABLE marks ()")
    assert sql(postgres.new_database(), "SELECT to_regclass('marks')")[0][0] is None


def test_a_crashed_cluster_is_down_until_it_is_started(tcp_postgres):
    sql(tcp_postgres.url, "CREATE TABLE marks AS SELECT 7")
    tcp_postgres.crash()
    with pytest.raises(ConnectionRefusedError):
        sql(tcp_postgres.url, "SELECT 1")
    tcp_postgres.start()
    assert sql(tcp_postgres.url, "TABLE marks")[0][0] == 7


def test_a_tls_cluster_has_a_certificate_that_verifies():
    with TcpPostgres(tls=True) as cluster:
        url = f"{cluster.new_database()}?sslmode=verify-full&sslrootcert={cluster.certificate}"
        assert sql(url, "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()")[0]["ssl"]


@pytest.mark.parametrize(("ci", "outcome"), [("true", pytest.fail.Exception), ("", pytest.skip.Exception)])
def test_a_missing_program_is_skipped_except_in_ci(monkeypatch, ci, outcome):
    monkeypatch.setenv("CI", ci)
    with pytest.raises(outcome, match="no-such-program is not installed"):
        require_program("no-such-program")
