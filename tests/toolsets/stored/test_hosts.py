"""The guards on a stored toolset's connections. Only the answer of DNS is scripted, and it is always the target."""

import asyncio
import socket
import ssl
import subprocess

import httpx2
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer
from yarl import URL

from app.config.stored_toolsets import StoredToolsetsConfig
from app.demo.loopback import serve_in_thread
from app.toolsets.http_client import Request, open_http_client
from app.toolsets.stored.hosts import MOST_REPLY_BYTES, GuardedTransport, Hosts, OutsideAllowedHosts
from tests.support.programs import require_program

TLS = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


@pytest.fixture
async def named(target, monkeypatch):
    """The target's URL under a name."""

    async def lookup(host, port, **_):
        return [(socket.AF_INET, socket.SOCK_STREAM, 6, "", ("127.0.0.1", port))]

    monkeypatch.setattr(asyncio.get_running_loop(), "getaddrinfo", lookup)
    return URL(target.url).with_host("desk.test")


def hosts_for(url, *networks):
    return Hosts(StoredToolsetsConfig(allowed_hosts=[url.host_port_subcomponent], private_networks=networks))


async def test_a_name_that_leads_to_a_private_address_is_not_dialled(target, named):
    probe, hosts = target.probe(), hosts_for(named)
    url = named.with_query(key=probe.key)

    with pytest.raises(OutsideAllowedHosts, match="private_networks"):
        await hosts.check(named)
    async with open_http_client(hosts) as http, httpx2.AsyncClient(transport=GuardedTransport(hosts, TLS)) as client:
        outcome = await http.send(Request("POST", url), "write")
        with pytest.raises(httpx2.ConnectError, match="private_networks"):
            await client.get(str(url))
    assert (outcome.kind, probe.count) == ("failure", 0) and "private_networks" in outcome.text


async def test_a_listed_network_is_dialled_under_the_name_and_a_long_reply_is_cut_off(target, named):
    probe, flood, hosts = target.probe(), target.probe("x" * (MOST_REPLY_BYTES + 1)), hosts_for(named, "127.0.0.0/8")

    async with open_http_client(hosts) as http, httpx2.AsyncClient(transport=GuardedTransport(hosts, TLS)) as client:
        await http.send(Request("GET", named.with_query(key=probe.key)), "read")
        await client.get(str(named), params={"key": probe.key})
        with pytest.raises(httpx2.ReadError, match="is over"):
            await client.get(str(named), params={"key": flood.key})
    assert [request.headers["Host"] for request in probe.requests] == [named.host_port_subcomponent] * 2


async def test_a_certificate_is_checked_against_the_name_and_not_the_address(named, tmp_path):
    options = "-x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=desk -keyout key.pem -out ca.pem"
    command = [require_program("openssl"), "req", *options.split(), "-addext", "subjectAltName=DNS:desk.test"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    serving, trust = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ssl.create_default_context(cafile=tmp_path / "ca.pem")
    serving.load_cert_chain(tmp_path / "ca.pem", tmp_path / "key.pem")
    server = TestServer(web.Application(), host="127.0.0.1")
    await server.start_server(ssl=serving)
    right, wrong = (URL(f"https://{name}.test:{server.port}") for name in ("desk", "other"))
    hosts = hosts_for(URL(f"https://*.test:{server.port}"), "127.0.0.0/8")

    async with (
        server,
        open_http_client(hosts) as http,
        httpx2.AsyncClient(transport=GuardedTransport(hosts, trust)) as client,
    ):
        assert (await client.get(str(right))).status_code == 404
        assert "HTTP 404" in (await http.confined_to(right, trust).send(Request("GET", right), "read")).text
        with pytest.raises(httpx2.ConnectError, match="Hostname mismatch"):
            await client.get(str(wrong))


async def test_nothing_goes_to_another_origin_directly_or_by_a_redirect(target):
    probe, app = target.probe(), web.Application()
    elsewhere = URL(target.url).with_query(key=probe.key)

    async def redirect(_):
        raise web.HTTPTemporaryRedirect(elsewhere)

    app.router.add_get("/", redirect)
    with serve_in_thread(app) as written:
        hosts = hosts_for(own := URL(written))
        async with open_http_client(hosts) as http:
            outcomes = [await http.confined_to(own, TLS).send(Request("GET", url), "read") for url in (own, elsewhere)]
        async with httpx2.AsyncClient(transport=GuardedTransport(hosts, TLS), follow_redirects=True) as client:
            with pytest.raises(httpx2.ConnectError, match="not among the allowed hosts"):
                await client.get(written)
    assert ([outcome.kind for outcome in outcomes], probe.count) == (["failure"] * 2, 0)
