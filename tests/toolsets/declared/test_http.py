import asyncio
import gzip
import json
import ssl
import subprocess
from dataclasses import dataclass
from urllib.parse import parse_qsl, unquote

import pytest
from aiohttp import web
from hypothesis import given
from hypothesis import strategies as st

from app.demo.loopback import free_port
from app.redaction.capping import JOURNAL_CHARS
from app.templating.template import UnusableValue, compile_template
from app.templating.url import build_url
from app.tools.tool import InvalidArguments, Outcome
from tests.support.programs import require_program
from tests.support.toolsets import bench, own


@dataclass
class Seen:
    method: str
    target: str
    headers: dict
    body: bytes
    connection: object


class Server:
    """Answers with `respond`, which a test may replace."""

    def __init__(self):
        self.seen = []

    async def respond(self, request):
        return web.Response(text="ok")

    async def handle(self, request):
        body = await request.read()
        self.seen.append(Seen(request.method, request.raw_path, dict(request.headers), body, request.transport))
        return await self.respond(request)

    def answers(self, **response):
        async def respond(request):
            return web.Response(**response)

        self.respond = respond


@pytest.fixture
async def serve():
    runners = []

    async def start(tls=None):
        server = Server()
        runners.append(web.ServerRunner(web.Server(server.handle)))
        await runners[-1].setup()
        await web.TCPSite(runners[-1], "127.0.0.1", 0, backlog=512, ssl_context=tls).start()
        server.url = f"{'https' if tls else 'http'}://127.0.0.1:{runners[-1].addresses[0][1]}"
        return server

    yield start
    for runner in runners:
        await runner.cleanup()


@pytest.fixture
async def server(serve):
    return await serve()


def tool(url, method="GET", effect=None, parameters=None, **http):
    effect = effect or ("read" if method == "GET" else "write")
    return own({"effect": effect, "parameters": parameters or {}, "http": {"method": method, "url": url, **http}})


OPTIONAL = {"required": False}
ANYTHING = {"n": {"type": "integer"}, "on": {"type": "boolean"}, "xs": {"type": "array"}, "unused": OPTIONAL}


async def test_the_other_arguments_of_a_get_go_in_the_query(tmp_path, server):
    async with bench(tmp_path, **tool(server.url + "/a b/{{ id }}?v=1", parameters=ANYTHING)) as tools:
        arguments = {"id": "a/b?c#d%2e", "n": 3.0, "on": True, "xs": ["a&b=c", "d e+"]}
        target = "/a%20b/a%2Fb%3Fc%23d%252e?v=1&n=3&on=true&xs=a%26b%3Dc&xs=d%20e%2B"
        assert (await tools.preview(**arguments)).description == f"GET {server.url}{target}"
        assert await tools.call(**arguments) == Outcome("success", "ok")
    assert (server.seen[0].target, server.seen[0].body) == (target, b"")


async def test_a_post_has_a_json_body_fixed_parameters_and_the_attempts_id(tmp_path, server, monkeypatch):
    monkeypatch.setenv("SHOP", server.url + "/")
    monkeypatch.setenv("SHOP_TOKEN", "{{ 7*7 }}-token\n")
    monkeypatch.setenv("BODY_KEY", 'quo"ted-key')
    sections = tool(
        "{{ env.SHOP }}/{{ team }}/{{ id | urlencode }}",
        "post",
        parameters={"note": {}},
        headers={"Authorization": "Bearer {{ env.SHOP_TOKEN }}"},
        fixed={"team": "a b", "source": "inquest", "api_key": "{{ env.BODY_KEY }}"},
    )
    async with bench(tmp_path, **sections) as tools:
        assert list(tools.tools["tool"].input_schema["properties"]) == ["note", "id"]
        preview = await tools.preview(id="x y", note="n")
        await tools.call(id="x y", note="n")
    (seen,) = server.seen
    assert (
        preview.description == f'POST {server.url}/a%20b/x%20y {{"note":"n","source":"inquest","api_key":"[REDACTED]"}}'
    )
    assert seen.target == "/a%20b/x%20y"
    assert json.loads(seen.body) == {"note": "n", "source": "inquest", "api_key": 'quo"ted-key'}
    assert seen.headers["Authorization"] == "Bearer {{ 7*7 }}-token"
    assert seen.headers["Content-Type"] == "application/json"
    assert seen.headers["Idempotency-Key"] == str(tools.last_call.attempt_id)


async def test_secrets_in_a_url_are_encoded_sent_and_not_shown(tmp_path, server, monkeypatch):
    monkeypatch.setenv("A", "p@ss/word")
    monkeypatch.setenv("B", "k+e&y=value")
    url = server.url.replace("//", "//me:{{ env.A }}@") + "/x?api_key={{ env.B }}"
    async with bench(tmp_path, **tool(url)) as tools:
        assert (await tools.preview()).description == f"GET {server.url}/x?api_key=[REDACTED]"
        await tools.call()
    assert server.seen[0].target == "/x?api_key=k%2Be%26y%3Dvalue"
    assert server.seen[0].headers["Authorization"] == "Basic bWU6cEBzcy93b3Jk"


async def test_an_open_schema_cannot_override_what_the_tool_sets(tmp_path, server):
    http = {"url": server.url + "/?tenant=ours", "fixed": {"scope": "narrow"}}
    async with bench(tmp_path, **own({"input_schema": {"type": "object"}, "http": http})) as tools:
        with pytest.raises(InvalidArguments, match="tenant is set by the tool"):
            await tools.preview(tenant="theirs")
        await tools.call(scope="wide")
    assert server.seen[0].target == "/?tenant=ours&scope=narrow"


@given(a=st.text(st.sampled_from("./\\?#@:%2eE;&= \n") | st.characters(codec="utf-8")), b=st.text(".%2e/"))
def test_no_argument_changes_the_host_or_leaves_its_segment(a, b):
    template = compile_template("http://shop.test/x/{{ a }}{{ b }}/y?q={{ a }}&r=1", for_url=True)
    try:
        url = build_url(template.render({"a": a, "b": b}, {}, {}))
    except UnusableValue:
        assert a + b in ("", ".", "..")
        return
    assert str(url.origin()) == "http://shop.test" and not url.fragment and a + b not in ("", ".", "..")
    assert [unquote(part) for part in url.raw_path.split("/")] == ["", "x", a + b, "y"]
    assert parse_qsl(url.raw_query_string, keep_blank_values=True) == [("q", a), ("r", "1")]


@pytest.mark.parametrize("arguments", [{"id": "."}, {"id": ".."}, {"id": ""}, {}])
async def test_a_segment_that_would_name_another_resource_is_refused(tmp_path, server, arguments):
    async with bench(tmp_path, **tool(server.url + "/items/{{ id }}", "DELETE", parameters={"id": OPTIONAL})) as tools:
        with pytest.raises(InvalidArguments, match="id is part of a URL's path"):
            await tools.preview(**arguments)


async def test_an_argument_in_a_header_is_shown_and_cannot_add_another(tmp_path, server):
    async with bench(tmp_path, **tool(server.url, "POST", headers={"X-Reason": "for {{ why }}"})) as tools:
        with pytest.raises(InvalidArguments, match="why goes into a header"):
            await tools.preview(why="a\r\nX-Admin: yes")
        assert (await tools.preview(why="é")).description == f"POST {server.url}\nX-Reason: for é"
        await tools.call(why="é")
    assert (server.seen[0].headers["X-Reason"], server.seen[0].body) == ("for é", b"{}")


@pytest.mark.parametrize(
    ("status", "read", "write"),
    [
        (201, "success", "success"),
        (400, "failure", "failure"),
        (500, "failure", "failure"),
        (503, "failure", "failure"),
        (502, "failure", "uncertain"),
        (504, "failure", "uncertain"),
    ],
)
async def test_what_a_status_means(tmp_path, server, status, read, write):
    server.answers(status=status, text="the body")
    for effect, kind in (("read", read), ("write", write)):
        async with bench(tmp_path, **tool(server.url, "POST", effect)) as tools:
            outcome = await tools.call()
        assert outcome.kind == kind and outcome.text.endswith("the body")
        assert kind == "success" or outcome.text.startswith(f"HTTP {status}")
    assert len(server.seen) == 2


async def test_a_write_that_could_not_connect_has_failed(tmp_path):
    async with bench(tmp_path, **tool(f"http://127.0.0.1:{free_port()}", "POST")) as tools:
        outcome = await tools.call()
    assert outcome.kind == "failure" and "nothing was sent" in outcome.text


@pytest.mark.parametrize("method", ["GET", "PUT", "DELETE", "POST"])
async def test_a_write_is_never_sent_twice_nor_on_a_used_connection(tmp_path, server, method):
    async def drop(request):
        request.transport.abort()
        return web.Response()

    async with bench(tmp_path, **tool(server.url, method, "write")) as tools:
        await tools.call()
        server.respond = drop
        assert (await tools.call()).kind == "uncertain"
    first, second = server.seen
    assert first.connection is not second.connection


async def test_a_read_outlives_a_stale_connection(tmp_path, server):
    async def drop_the_second(request):
        if len(server.seen) == 2:
            request.transport.abort()
        return web.Response(text="ok", headers={"Set-Cookie": "session=1"})

    server.respond = drop_the_second
    async with bench(tmp_path, **tool(server.url.replace("127.0.0.1", "localhost"), "POST", "read")) as tools:
        assert await tools.call() == await tools.call() == Outcome("success", "ok")
    assert server.seen[0].connection is server.seen[1].connection
    assert not any("Cookie" in seen.headers for seen in server.seen)


@pytest.mark.parametrize(("effect", "kind"), [("read", "failure"), ("write", "uncertain")])
async def test_a_body_that_breaks_off_is_no_success(tmp_path, server, effect, kind):
    async def break_off(request):
        response = web.StreamResponse(headers={"Content-Length": "100"})
        await response.prepare(request)
        await response.write(b"half")
        request.transport.close()
        return response

    server.respond = break_off
    async with bench(tmp_path, **tool(server.url, "POST", effect)) as tools:
        assert (await tools.call()).kind == kind


async def test_a_read_follows_redirects_within_its_origin_only(tmp_path, serve):
    ours, theirs = await serve(), await serve()

    async def redirect(request):
        location = {"/near": "/end", "/far": theirs.url, "/loop": "/loop"}.get(request.path)
        return web.Response(status=302, headers={"Location": location}) if location else web.Response(text="end")

    ours.respond = redirect
    async with bench(tmp_path, **tool(ours.url + "/{{ path }}", headers={"X-Key": "k"})) as tools:
        assert await tools.call(path="near") == Outcome("success", "end")
        for path in ("far", "loop"):
            outcome = await tools.call(path=path)
            assert outcome.kind == "failure" and "was not followed" in outcome.text
    assert not theirs.seen and ours.seen[1].headers["X-Key"] == "k"


@pytest.mark.parametrize(("status", "kind"), [(301, "failure"), (302, "uncertain"), (303, "success"), (307, "failure")])
async def test_a_write_follows_no_redirect(tmp_path, server, status, kind):
    server.answers(status=status, headers={"Location": "/elsewhere"})
    async with bench(tmp_path, **tool(server.url, "POST")) as tools:
        outcome = await tools.call()
    assert outcome.kind == kind and "/elsewhere" in outcome.text and len(server.seen) == 1


@pytest.mark.parametrize(
    ("rule", "body", "kind"),
    [
        ({"field": "error"}, '{"error": "no such host"}', "failure"),
        ({"field": "error"}, '{"error": null}', "success"),
        ({"field": "error"}, "not JSON", "success"),
        ({"field": "errors.0.message"}, '\ufeff{"errors": [{"message": "bad"}]}', "failure"),
        ({"field": "ok", "equals": False}, '{"ok": false}', "failure"),
        ({"field": "ok", "equals": False}, "[]", "success"),
        ({"field": "a.status", "not_equals": "done"}, '{"a": {"status": "done"}}', "success"),
        ({"field": "a.status", "not_equals": "done"}, '{"a": 1}', "failure"),
    ],
)
async def test_a_json_body_can_report_an_error(tmp_path, server, rule, body, kind):
    server.answers(body=body.encode(), content_type="application/json")
    async with bench(tmp_path, **tool(server.url, error_when=rule)) as tools:
        assert await tools.call() == Outcome(kind, body.lstrip("\ufeff"))


@pytest.mark.parametrize(
    ("charset", "body"), [("latin-1", b"caf\xe9"), ("no-such", "café".encode()), ("idna", "café".encode())]
)
async def test_the_charset_is_honoured_if_it_is_usable(tmp_path, server, charset, body):
    server.answers(body=body, headers={"Content-Type": f"text/plain; charset={charset}"})
    async with bench(tmp_path, **tool(server.url)) as tools:
        assert (await tools.call()).text == "café"


async def test_a_huge_compressed_body_keeps_its_head_and_tail(tmp_path, server):
    server.answers(body=gzip.compress(b"first" + b"x" * 30_000_000 + b"last", 1), headers={"Content-Encoding": "gzip"})
    async with bench(tmp_path, **tool(server.url)) as tools:
        text = (await tools.call()).text
    assert text.startswith("first") and text.endswith("last") and len(text) <= JOURNAL_CHARS


async def test_more_than_a_hundred_calls_can_be_open_at_once(tmp_path, server):
    everyone = asyncio.Barrier(120)

    async def wait_for_all(request):
        await everyone.wait()
        return web.Response(text="ok")

    server.respond = wait_for_all
    async with bench(tmp_path, **tool(server.url)) as tools, asyncio.timeout(60):
        outcomes = await asyncio.gather(*(tools.call() for _ in range(everyone.parties)))
    assert set(outcomes) == {Outcome("success", "ok")}


async def test_a_certificate_must_be_trusted(tmp_path, serve):
    options = "-x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=shop -keyout key.pem -out ca.pem"
    command = [require_program("openssl"), "req", *options.split(), "-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(tmp_path / "ca.pem", tmp_path / "key.pem")
    server = await serve(tls)
    async with bench(tmp_path, **tool(server.url, "POST")) as tools:
        outcome = await tools.call()
        assert outcome.kind == "failure" and "certificate verify failed" in outcome.text
    async with bench(tmp_path, **tool(server.url, "POST", ca_file="ca.pem")) as tools:
        assert await tools.call() == Outcome("success", "ok")
