"""The `body`, `query`, `filter` and `reply_headers` of an `http` tool."""

import json

import pytest
from aiohttp import web

from app.config.loading import load_config
from app.demo.loopback import serve_in_thread
from app.domain.errors import StartupError
from app.tools.tool import NOTHING_FOUND, InvalidArguments, Outcome
from tests.support.toolsets import bench, own, write_config

OPTIONAL = {"required": False}


@pytest.fixture(scope="module")
def echo():
    async def answer(request):
        seen = {"target": request.raw_path, "body": await request.text(), "type": request.headers.get("Content-Type")}
        return web.json_response(seen, headers={"X-Total-Count": "7"})

    app = web.Application()
    app.router.add_route("*", "/{path:.*}", answer)
    with serve_in_thread(app) as url:
        yield url


def tool(url, parameters=None, effect="read", **http):
    return own({"effect": effect, "parameters": parameters or {}, "http": {"url": url, **http}})


@pytest.mark.parametrize("text", ['", "admin": true, "x": "', "{{ 7*7 }}", "3", "null", "a\\\n\u2028\0é", ""])
async def test_a_value_stays_one_value_of_its_type(tmp_path, echo, text):
    parameters = {"n": {"type": "integer"}, "tags": {"type": "array"}, "note": OPTIONAL, "page": OPTIONAL}
    body = {"a": {"is": "{{ text }}", "in": "<{{ text }}> {{ n }}"}, "b": ["{{ n }}", "{{ note }}", "{{ tags }}", None]}
    async with bench(tmp_path, **tool(echo, parameters, method="POST", body=body | {"note": "{{ note }}"})) as tools:
        arguments = {"text": text, "n": 3, "tags": [{"k": False}], "page": "2"}
        seen = json.loads((await tools.call(**arguments)).text)
        assert (await tools.preview(**arguments)).description.endswith(f"?page=2 {seen['body']}")
    assert json.loads(seen["body"]) == {"a": {"is": text, "in": f"<{text}> 3"}, "b": [3, [{"k": False}], None]}
    assert (seen["target"], seen["type"]) == ("/?page=2", "application/json")


@pytest.mark.parametrize(
    ("body", "arguments", "sent"), [("{{ all }}", {"all": [1]}, "[1]"), ("{{ all }}", {}, ""), (None, {}, "")]
)
async def test_a_body_may_be_one_argument_or_none(tmp_path, echo, body, arguments, sent):
    async with bench(tmp_path, **tool(echo, {"all": {"type": "array", **OPTIONAL}}, method="PUT", body=body)) as tools:
        assert json.loads((await tools.call(**arguments)).text)["body"] == sent


async def test_a_query_has_names_of_its_own_which_no_other_argument_can_take(tmp_path, echo):
    parameters = {"ids": {"type": "array"}, "since": OPTIONAL, "from": OPTIONAL}
    query = {"id[]": "{{ ids }}", "from": "{{ since }}", "v": 2}
    async with bench(tmp_path, **tool(echo, parameters, query=query)) as tools:
        assert json.loads((await tools.call(ids=["a&b", 2])).text)["target"] == "/?id%5B%5D=a%26b&id%5B%5D=2&v=2"
        with pytest.raises(InvalidArguments, match="from is set by the tool"):
            await tools.preview(ids=[], **{"from": "x"})


async def test_a_secret_in_a_body_is_sent_but_not_shown_and_a_new_body_voids_approvals(tmp_path, echo, monkeypatch):
    monkeypatch.setenv("PAGER", "{{ 7*7 }}-5b0e7c19")
    fingerprints = set()
    for level in ("high", "low"):
        body = {"auth": {"api_key": "{{ env.PAGER }}"}, "level": level}
        async with bench(tmp_path, **tool(echo, method="POST", body=body)) as tools:
            assert "5b0e7c19" not in (await tools.preview()).description
            assert "{{ 7*7 }}-5b0e7c19" in (await tools.call()).text
            fingerprints.add(tools.tools["tool"].fingerprint)
    assert len(fingerprints) == 2


@pytest.mark.parametrize(
    ("http", "cause"),
    [
        ({"body": '{"a": "{{ a }}"}'}, "not as JSON text"),
        ({"body": {"a": [{"{{ key }}": 1}]}}, "a key cannot be a template"),
        ({"body": {"a": "{{ a"}}, "not a valid Jinja template"),
        ({"body": {"a": "{{ env.NO_SUCH_VARIABLE }}"}}, "http.body.a: the environment variable NO_SUCH_VARIABLE"),
        ({"filter": ".items[] | .name"}, "not a JMESPath expression"),
        ({"filter": "(" * 3_000}, "nested too deeply"),
        ({"filter": "a[:2].{home: env('HOME')}"}, "no function env"),
    ],
)
def test_a_mistake_is_refused_at_load(tmp_path, http, cause):
    with pytest.raises(StartupError, match=cause):
        load_config(write_config(tmp_path, **tool("http://127.0.0.1", **http)))


async def filtered(tmp_path, target, expression, body, effect="read", status=200, **http):
    async with bench(tmp_path, **tool(target.url, {"key": {}}, effect, filter=expression, **http)) as tools:
        return await tools.call(key=target.probe(body, status=status).key)


async def test_a_filter_sees_the_middle_of_a_reply_that_would_have_been_cut(tmp_path, target):
    items = [{"id": 2**70 + n, "state": "née" if n == 5_000 else "fine", "pad": "x" * 100} for n in range(10_000)]
    outcome = await filtered(tmp_path, target, "[?state != 'fine'].[id, state]", "\ufeff" + json.dumps(items))
    assert outcome == Outcome("success", f'[[{2**70 + 5_000},"née"]]')


@pytest.mark.parametrize(
    ("expression", "body", "kind", "text"),
    [
        ("log", '{"log": "a\\nb"}', "success", "a\nb"),
        ("lgo", '{"log": 1}', "success", f"{NOTHING_FOUND} the tool's filter gives null for a reply of 10 characters."),
        ("log", "", "success", ""),
        ("log", '{"error": "busy"}', "failure", '{"error": "busy"}'),
    ],
)
async def test_what_a_filter_gives(tmp_path, target, expression, body, kind, text):
    assert await filtered(tmp_path, target, expression, body, error_when={"field": "error"}) == Outcome(kind, text)


async def test_the_body_of_a_failure_is_not_filtered(tmp_path, target):
    assert (await filtered(tmp_path, target, "a", '{"b": 1}', status=404)).text == 'HTTP 404 Not Found\n{"b": 1}'


@pytest.mark.parametrize(
    ("expression", "body", "effect", "cause"),
    [
        ("a", "<html>PRIVATE", "read", "it is not JSON"),
        ("a", "<html>PRIVATE", "write", "it is not JSON"),
        ("sum(a)", '{"a": "PRIVATE"}', "read", "sum() takes array-number, and got string"),
        ("a", json.dumps({"a": "PRIVATE" * 2_400_000}), "read", "over 16,000,000 bytes"),
        ("a" + " | join('', [@, @])" * 40, '{"a": "PRIVATE"}', "read", "MemoryError"),
    ],
    ids=["html", "write", "type", "large", "doubling"],
)
async def test_a_reply_that_cannot_be_filtered_is_withheld(tmp_path, target, expression, body, effect, cause):
    outcome = await filtered(tmp_path, target, expression, body, effect)
    assert outcome.kind == ("success" if effect == "write" else "failure")
    assert cause in outcome.text and "PRIVATE" not in outcome.text


async def test_chosen_headers_of_the_reply_follow_the_result(tmp_path, echo):
    async with bench(tmp_path, **tool(echo, filter="target", reply_headers=["x-total-count", "Link"])) as tools:
        assert (await tools.call()).text == "/\n[x-total-count: 7]"


async def test_a_filter_keeps_a_plan_to_what_bears_on_the_write(tmp_path, target):
    probe = target.probe('{"level": "info", "uptime": 1}')
    write = {
        "parameters": {"key": {}, "level": {}},
        "http": {"method": "POST", "url": target.url},
        "plan": {"http": {"url": target.url, "query": {"key": "{{ key }}"}, "filter": "level"}},
        "undo": {"tool": "tool", "arguments": {"key": "{{ key }}", "level": "{{ plan }}"}},
    }
    async with bench(tmp_path, **own(write)) as tools:
        plan = await tools.plan(key=probe.key, level="debug")
    assert (plan.detail, plan.inverse.arguments) == ("info", {"key": probe.key, "level": "info"})
