import asyncio
import base64
from unittest.mock import Mock

import pytest

from app.config.loading import load_config
from app.config.models import ModelConfig
from app.config.proxies import UnusableProxy, proxy_for
from app.demo.loopback import free_port
from app.domain.errors import StartupError
from app.llm.context.tokens import new_message
from app.llm.model import ModelError, Request
from app.llm.registry import open_models
from tests.support.builtin import builtin
from tests.support.toolsets import bench, own, write_config

PROXY = "http://proxy.example:3128"


@pytest.mark.parametrize(
    ("variables", "proxy"),
    [
        ({}, None),
        ({"HTTPS_PROXY": PROXY}, PROXY),
        ({"https_proxy": " proxy.example:3128\n", "HTTPS_PROXY": "http://other.example"}, PROXY),
        ({"https_proxy": "", "HTTPS_PROXY": PROXY}, PROXY),
        ({"HTTP_PROXY": PROXY}, None),
        ({"ALL_PROXY": PROXY}, PROXY),
        ({"all_proxy": "socks5://proxy.example:1080"}, None),
    ],
)
def test_the_variables(variables, proxy):
    assert proxy_for("https://api.example", variables=variables) == proxy
    assert proxy_for("https://api.example", None, variables) is None


@pytest.mark.parametrize(
    ("no_proxy", "direct", "proxied"),
    [
        ("corp.example", "A.Corp.Example.", "notcorp.example"),
        (".corp.example", "corp.example", "corp.example.other.example"),
        ("a.example, *.CORP.example b.example", "x.y.corp.example", "c.example"),
        ("corp.example:8443", "corp.example:8443", "corp.example"),
        ("corp.example:443,,", "corp.example", "corp.example:8443"),
        ("192.0.2.0/25", "192.0.2.9", "192.0.2.200"),
        ("192.0.2.1", "192.0.2.1:81", "192.0.2.11"),
        ("2001:db8::/32", "[2001:db8::5]", "192.0.2.1"),
        ("[::1]:81", "[::1]:81", "[::1]"),
        ("localhost,::1", "[::1]", "127.0.0.1"),
        ("*:81", "a.example:81", "a.example"),
    ],
)
def test_no_proxy(no_proxy, direct, proxied):
    variables = {"HTTPS_PROXY": PROXY, "NO_PROXY": no_proxy}
    assert [proxy_for(f"https://{host}", variables=variables) for host in (direct, proxied)] == [None, PROXY]


@pytest.mark.parametrize("proxy", ["socks5://me:hunter2@proxy.example", "me:hunter2/x@proxy.example"])
def test_an_unusable_proxy_is_neither_bypassed_nor_quoted(tmp_path, proxy):
    with pytest.raises(UnusableProxy, match="HTTPS_PROXY") as variable:
        proxy_for("https://api.example", variables={"https_proxy": proxy})
    with pytest.raises(StartupError, match="must be `environment`") as key:
        load_config(write_config(tmp_path, **own({"command": "true"}, proxy=proxy)))
    assert "hunter2" not in f"{variable.value}{key.value}"


@pytest.fixture
async def proxy():
    """Answers plain requests itself, and refuses tunnels."""
    heads = []

    async def answer(reader, writer):
        heads.append((await reader.readuntil(b"\r\n\r\n")).decode())
        status = "403 Forbidden" if heads[-1].startswith("CONNECT") else "200 OK"
        writer.write(f"HTTP/1.1 {status}\r\nContent-Type: text/plain\r\nConnection: close\r\n\r\nrelayed".encode())
        writer.write_eof()
        await reader.read()
        writer.close()

    async with await asyncio.start_server(answer, "127.0.0.1", 0) as server:
        yield f"http://me:word-7c19d4a3@127.0.0.1:{server.sockets[0].getsockname()[1]}", heads


async def test_a_toolset_uses_a_proxy_only_when_told_to(tmp_path, target, proxy, monkeypatch):
    url, heads = proxy
    monkeypatch.setenv("http_proxy", url)
    monkeypatch.setenv("no_proxy", "other.example")
    fingerprints = set()
    for keys, answer in [({}, "ok"), ({"proxy": "environment"}, "relayed"), ({"proxy": url}, "relayed")]:
        async with bench(tmp_path, **own({"http": {"method": "POST", "url": target.url}}, **keys)) as tools:
            assert (await tools.call()).text == answer and "word-7c19d4a3" in tools.config.secrets
            fingerprints.add(tools.tools["tool"].fingerprint)
    assert len(fingerprints) == 3 and base64.b64encode(b"me:word-7c19d4a3").decode() in heads[0]


async def test_a_write_that_the_proxy_does_not_relay_has_failed(tmp_path, proxy):
    write = {"http": {"method": "POST", "url": f"https://127.0.0.1:{free_port()}"}}
    for url, cause in [(proxy[0], "HTTP 403"), (f"http://me:word-7c19d4a3@127.0.0.1:{free_port()}", "Cannot connect")]:
        async with bench(tmp_path, **own(write, proxy=url)) as tools:
            outcome = await tools.call()
        assert outcome.kind == "failure" and f"nothing was sent: {cause}" in outcome.text and "word" not in outcome.text


async def test_built_in_toolsets_and_mcp_servers_take_the_key_too(tmp_path, proxy):
    (url, heads), host = proxy, f"127.0.0.1:{free_port()}"
    async with builtin("web", allowed_hosts=[host], proxy=url) as tools:
        assert await tools.text("fetch", url=f"http://{host}/page") == "relayed"
    for name, keys in {"prometheus": {}, "loki": {}, "jaeger": {}, "opensearch": {"indices": ["logs"]}}.items():
        async with builtin(name, url=f"http://{host}/{name}", proxy=url, **keys) as tools:
            await tools.toolset.probe()
    async with bench(tmp_path, mcp_servers={"pager": {"proxy": url, "config": {"url": f"http://{host}/mcp"}}}):
        pass
    relayed = {head.split()[1].split("/")[3] for head in heads}
    assert relayed == {"page", "prometheus", "loki", "jaeger", "opensearch", "mcp"}


@pytest.mark.parametrize("transport", ["direct", "litellm"])
async def test_every_transport_reads_the_variables_alike(provider, proxy, monkeypatch, transport):
    url, heads = proxy
    monkeypatch.setenv("http_proxy", url)
    config = ModelConfig(**provider.model() | {"transport": transport, "max_retries": 0})
    request = Request("", [new_message({"role": "user", "content": provider.script("Reached.").ask})])
    monkeypatch.setenv("no_proxy", "127.0.0.0/8")
    async with open_models({"m": config}) as models:
        assert (await models["m"].reply(request, Mock())).content == "Reached." and not heads
    monkeypatch.setenv("no_proxy", "10.0.0.0/8")
    async with open_models({"m": config}) as models:
        with pytest.raises(ModelError):
            await models["m"].reply(request, Mock())
    assert base64.b64encode(b"me:word-7c19d4a3").decode() in heads[0]
