"""Postgres writes behind a real `inquest serve`, with two instances."""

import pytest

from tests.support.postgres import sql
from tests.support.provider import Call

INDEX = "CREATE INDEX CONCURRENTLY by_id ON orders (id)"


@pytest.fixture(scope="module")
def url(postgres):
    url = postgres.new_database()
    sql(url, "CREATE TABLE orders AS SELECT 1 AS id")
    return url


@pytest.fixture(scope="module")
def api(launch_for_module, postgres, url):
    urls = {"staging": postgres.new_database(), "shop": url}
    toolsets = {name: {"type": "postgres", "url": url, "write_url": url} for name, url in urls.items()}
    return launch_for_module(toolsets=toolsets).api


def proposed(api, provider, statement):
    return api.pause(provider.script(Call("postgres_execute", {"instance": "shop", "sql": statement})).ask)


def test_a_delete_that_has_grown_does_not_run(api, provider, url):
    pause = proposed(api, provider, "DELETE FROM orders WHERE id > 0")
    assert "-1 to 3 rows" in pause["pending_approvals"][0]["plan"]["detail"]
    sql(url, "INSERT INTO orders SELECT generate_series(2, 500)")
    assert [result["error_code"] for result in api.decide(pause).results] == ["stale_plan"]
    assert sql(url, "SELECT count(*) FROM orders")[0][0] == 500


def test_an_index_is_built_and_undone(api, provider, url):
    pause = proposed(api, provider, INDEX)
    api.decide(pause)
    assert sql(url, "SELECT to_regclass('by_id')::text")[0][0] == "by_id"
    (attempt,) = api.attempts(pause["turn_id"])
    undoing = api.sse("POST", f"/v1/tool-call-attempts/{attempt['id']}/undo", json={"stream": True})
    api.decide(undoing.last("approval_required"))
    assert sql(url, "SELECT to_regclass('by_id')::text")[0][0] is None
