import asyncio
import gzip

import psutil
import pytest
from aiohttp import web
from yarl import URL

from app.demo.loopback import free_port, serve_in_thread
from app.tools.tool import InvalidArguments
from app.toolsets.builtin.web.hosts import allowed_url
from tests.support.builtin import builtin, example
from tests.support.waiting import eventually

HTML = "text/html"
PAGES = {
    "runbook": (HTML, b"<style>p{}</style><h1>Disk</h1><script>a()</script><p>See <a href=next>max_size</a> &amp; go"),
    "latin": ("text/plain; charset=iso-8859-1", "café".encode("latin-1")),
    "meta": (HTML, "<meta charset=koi8-r>диск".encode("koi8-r")),
    "bom": ("application/json", b'\xef\xbb\xbf{"up": true}'),
    "unknown-charset": ("text/plain; charset=nonsense", b"plain"),
    "deep": (HTML, b"<div>" * 3000 + b"bottom"),
    "endless": (HTML, b"<ol>" + b"<li>a</li>" * 190_000),
    "image": ("image/png", b"\x89PNG"),
}


def site(visits):
    async def handle(request):
        name = request.match_info["name"]
        visits.append(name)
        if name == "go":
            return web.Response(status=302, headers={"Location": request.query.get("to", "go")})
        if name == "packed":
            headers = {"Content-Type": "text/plain", "Content-Encoding": "gzip"}
            return web.Response(body=gzip.compress(b"a" * 20_000_000, 1), headers=headers)
        if name not in PAGES:
            return web.Response(status=404, text="No such page")
        return web.Response(body=PAGES[name][1], headers={"Content-Type": PAGES[name][0]})

    app = web.Application()
    app.router.add_get("/{name}", handle)
    return serve_in_thread(app)


@pytest.fixture(scope="module")
def wiki():
    with site([]) as url:
        yield url


@pytest.fixture
async def tools(wiki, monkeypatch):
    async with example("web", monkeypatch, WIKI_HOST=wiki.removeprefix("http://")) as tools:
        yield tools


async def test_a_page_becomes_markdown_after_a_redirect(tools, wiki):
    assert await tools.text("fetch", url=f"{wiki}/go?to=runbook") == f"# Disk\n\nSee [max_size]({wiki}/next) & go"


@pytest.mark.parametrize(
    ("name", "shown"),
    [("latin", "café"), ("meta", "диск"), ("bom", '{"up": true}'), ("unknown-charset", "plain"), ("deep", "bottom")],
)
async def test_odd_pages_are_read(tools, wiki, name, shown):
    assert await tools.text("fetch", url=f"{wiki}/{name}") == shown


@pytest.mark.parametrize(
    ("name", "told"), [("missing", "HTTP 404 Not Found\nNo such page"), ("image", "image/png"), ("go", "5 redirects")]
)
async def test_failures_are_explained(tools, wiki, name, told):
    assert told in await tools.failure("fetch", url=f"{wiki}/{name}")


async def test_size_is_bounded_after_decompression(tools, wiki):
    text = await tools.text("fetch", url=f"{wiki}/packed")
    assert len(text) < 2_000_000 and text.endswith("cut after 2,000,000 bytes.]")


async def test_a_conversion_that_drags_on_is_stopped_with_the_call(tools, wiki):
    def converters():
        children = psutil.Process().children()
        return [child for child in children if f"{wiki}/endless" in (child.as_dict(["cmdline"])["cmdline"] or [])]

    call = asyncio.create_task(tools.call("fetch", url=f"{wiki}/endless"))
    (converter,) = await asyncio.to_thread(eventually, converters)
    call.cancel()
    with pytest.raises(asyncio.CancelledError):
        await call
    assert not converter.is_running()


async def test_no_request_reaches_another_host_directly_or_by_redirect(tools, wiki):
    visits = []
    with site(visits) as other:
        with pytest.raises(InvalidArguments, match="not among the allowed hosts"):
            await tools.preview("fetch", url=f"{other}/runbook")
        for target in (f"{other}/runbook", f"{other.removeprefix('http:')}/runbook", f"go?to={other}/runbook"):
            assert "not fetched" in await tools.failure("fetch", url=str(URL(f"{wiki}/go").with_query(to=target)))
    assert not visits


async def test_a_server_that_is_down():
    host = f"127.0.0.1:{free_port()}"
    async with builtin("web", allowed_hosts=[host]) as tools:
        assert "Could not connect" in await tools.failure("fetch", url=f"http://{host}/")


ALLOWED = ["docs.example", "*.wiki.example", "status.example:8443", "[::1]:81"]


@pytest.mark.parametrize(
    "url", ["https://DOCS.example/a", "http://a.b.wiki.example", "https://status.example:8443", "http://[::1]:81/"]
)
def test_allowed_addresses(url):
    assert allowed_url(url, ALLOWED) == URL(url)


@pytest.mark.parametrize(
    "url",
    [
        "https://docs.example.other.example",
        "https://otherwiki.example",
        "https://wiki.example",
        "https://docs.example:8443",
        "https://status.example",
        "https://docs.example@other.example",
        "https://me:word@docs.example",
        "https://other.example\\.wiki.example",
        "https://other.example#.wiki.example",
        "https://other.example%2f.wiki.example",
        "https://docs.example:99999",
        "ftp://docs.example",
        "file:///runbook",
        "docs.example",
        "http://[",
    ],
)
def test_refused_addresses(url):
    with pytest.raises(InvalidArguments):
        allowed_url(url, ALLOWED)
