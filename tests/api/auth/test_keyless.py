"""With no keys, a web page must not be able to drive the service. Names here go only into headers."""

import subprocess
from types import SimpleNamespace

import httpx
import pytest
from fastapi import FastAPI

from app.api.auth.authenticator import CredentialChecker
from app.api.auth.guards import install_guards
from app.config.root import Config
from app.demo.loopback import free_port
from tests.support.api import Api
from tests.support.programs import require_program
from tests.support.waiting import eventually

ELSEWHERE = "https://elsewhere.example"
PORTAL = "https://portal.example"


async def send(method, headers, *, open_bind=False, **sections):
    config = Config.model_validate({"models": {"main": {"model": "openai/m"}}, **sections})
    app = FastAPI()
    app.state.turns = SimpleNamespace(config=config, authenticate=CredentialChecker(config.auth).caller)
    app.add_api_route("/thing", lambda: {"code": "ok"}, methods=["GET", "POST", "DELETE"])
    install_guards(app, config, open_bind=open_bind)
    async with httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://127.0.0.1:8080") as client:
        return await client.request(method, "/thing", headers=headers)


async def verdict(*request, **settings):
    return (await send(*request, **settings)).json()["code"]


@pytest.mark.parametrize("host", ["localhost", "LOCALHOST:8080", "127.0.0.1:9", "[::1]:8080", "inquest.internal"])
async def test_its_own_names_are_answered(host):
    assert await verdict("GET", {"Host": host}, auth={"allowed_hosts": ["Inquest.internal"]}) == "ok"


@pytest.mark.parametrize(
    "host",
    [
        *(b"elsewhere.example", b"localhost.elsewhere.example", b"127.0.0.1.elsewhere.example", b"192.0.2.7", b""),
        *(b"elsewhere.example@localhost", b"localhost/x", b"localhost:port", b"[::1", b"\xff\xfe", b"xn--a"),
    ],
)
async def test_a_foreign_host_is_refused(host):
    assert await verdict("GET", {b"Host": host}) == "foreign_host"


async def test_an_open_bind_answers_to_any_name_unless_some_are_listed():
    listed = {"allowed_hosts": ["inquest"]}
    assert await verdict("GET", {"Host": "elsewhere.example"}, open_bind=True) == "ok"
    assert await verdict("GET", {"Host": "elsewhere.example"}, open_bind=True, auth=listed) == "foreign_host"
    assert await verdict("GET", {"Host": "192.0.2.7:8080"}, open_bind=True, auth=listed) == "ok"
    assert await verdict("POST", {"Origin": ELSEWHERE}, open_bind=True) == "cross_site_request"


@pytest.mark.parametrize("method", ["POST", "DELETE"])
@pytest.mark.parametrize(
    ("origin", "site", "allowed"),
    [
        (None, None, True),
        ("http://127.0.0.1:8080", None, True),
        ("http://127.0.0.1:8080", "same-origin", True),
        ("http://localhost:3000", "same-origin", True),
        (PORTAL, "cross-site", True),
        (ELSEWHERE, None, False),
        (ELSEWHERE, "same-origin", False),
        (None, "cross-site", False),
        ("null", None, False),
        ("http://127.0.0.1:3000", None, False),
        ("http://127.0.0.1:3000", "same-site", False),
        (f"{PORTAL}.elsewhere.example", "cross-site", False),
    ],
)
async def test_only_its_own_pages_and_listed_origins_may_change_things(method, origin, site, allowed):
    headers = {name: value for name, value in {"Origin": origin, "Sec-Fetch-Site": site}.items() if value}
    expected = "ok" if allowed else "cross_site_request"
    assert await verdict(method, headers, cors={"origins": [PORTAL]}) == expected


async def test_only_a_listed_origin_may_read_answers_and_its_preflight_needs_no_key():
    settings = {"cors": {"origins": ["HTTPS://Portal.example:443/"]}, "auth": {"keys": [{"name": "a", "key": "k"}]}}
    asking = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization, last-event-id"}
    preflight = await send("OPTIONS", {"Origin": PORTAL, **asking}, **settings)
    refused = await send("GET", {"Origin": PORTAL}, **settings)
    assert (preflight.status_code, refused.status_code) == (200, 401)
    assert preflight.headers["Access-Control-Allow-Origin"] == refused.headers["Access-Control-Allow-Origin"] == PORTAL
    foreign = await send("GET", {"Origin": ELSEWHERE, "X-API-Key": "k"}, **settings)
    assert "Access-Control-Allow-Origin" not in foreign.headers


def test_the_caller_is_admin_but_a_foreign_page_cannot_approve(api, provider, target):
    assert api.fetch("/v1/me")["roles"] == ["admin"]
    probe = target.probe()
    pause = api.pause(provider.script(probe.call("write")).ask)
    with Api(api.base_url) as page:
        page.headers["Origin"] = ELSEWHERE
        refusal = page.post_decision(pause)
    assert (refusal.status_code, refusal.headers["Content-Type"]) == (403, "application/problem+json")
    assert (api.turn(pause["turn_id"])["status"], probe.count) == ("paused", 0)


def test_the_console_works_behind_stock_nginx(service, provider, tmp_path):
    port = free_port()
    folders = "".join(f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    server = f"server {{ listen 127.0.0.1:{port}; location / {{ proxy_pass {service.url}; }} }}"
    top = "daemon off; master_process off; pid nginx.pid; events {}"
    (tmp_path / "nginx.conf").write_text(f"{top} http {{ access_log off; {folders} {server} }}")
    command = [require_program("nginx"), "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"]
    with subprocess.Popen(command) as nginx, Api(f"http://127.0.0.1:{port}") as browser:
        try:
            eventually((tmp_path / "nginx.pid").exists)
            browser.headers.update({"Origin": f"http://127.0.0.1:{port}", "Sec-Fetch-Site": "same-origin"})
            assert browser.ask(provider.script("Fine.").ask).last("ai_answer_end")["analysis"] == "Fine."
            browser.headers.update({"Origin": ELSEWHERE, "Sec-Fetch-Site": "cross-site"})
            assert browser.post("/v1/turns", json={"ask": "x"}).json()["code"] == "cross_site_request"
        finally:
            nginx.terminate()
