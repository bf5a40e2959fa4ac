"""An operator's MCP server that wants OAuth's client credentials."""

import pytest

from app.config.loading import load_config
from app.domain.errors import StartupError
from tests.support.oauth_mcp import CLIENT_ID, CLIENT_SECRET, running_oauth_mcp
from tests.support.toolsets import bench, write_config


@pytest.fixture(scope="module")
def guarded():
    with running_oauth_mcp() as running:
        yield running


def servers(guarded, secret=CLIENT_SECRET):
    oauth = {"issuer": guarded.issuer, "client_id": CLIENT_ID, "client_secret": secret}
    return {"guarded": {"config": {"url": guarded.url, "oauth": oauth}, "connect_timeout_seconds": 120}}


async def test_a_token_is_got_hidden_and_replaced(guarded, tmp_path):
    async with bench(tmp_path, mcp_servers=servers(guarded)) as tools:
        assert (await tools.call("whoami")).text == "you came with [REDACTED]"
        guarded.access.clear()
        assert (await tools.call("change", text="once")).kind == "success"
        assert guarded.changes == ["once"] and CLIENT_SECRET in tools.config.secrets


async def test_a_wrong_secret_is_named_as_the_cause(guarded, tmp_path):
    async with bench(tmp_path, mcp_servers=servers(guarded, "a-wrong-secret")) as tools:
        assert "invalid_client" in tools.toolsets["guarded"].unavailable


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({"oauth": {"issuer": "https://a.example"}}, "a person can sign in only to a stored toolset"),
        ({"oauth": {"client_id": "a", "client_secret": "b"}}, "give `issuer`"),
        ({"oauth": {"issuer": "https://a.example"}, "url": "http://mcp.example.com/mcp"}, "https://"),
    ],
)
def test_bad_settings(tmp_path, config, cause):
    with pytest.raises(StartupError, match=cause):
        load_config(write_config(tmp_path, mcp_servers={"a": {"config": {"url": "https://a.example/mcp", **config}}}))
