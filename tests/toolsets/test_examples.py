"""The files under examples/tools and the configs in the docs, as they are."""

import json
import os
import re
import sys
from pathlib import Path

import pytest
import yaml

from app.config.loading import load_config
from app.config.root import Config
from app.tools.tool import Outcome
from tests.support.toolsets import bench_of

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples" / "tools"


@pytest.fixture(autouse=True)
def _a_model(monkeypatch):
    monkeypatch.setenv("INQUEST_MODEL", "openai/scripted")


async def test_http(target, monkeypatch):
    monkeypatch.setenv("SHOP_URL", target.url)
    monkeypatch.setenv("SHOP_TOKEN", "token-7c19d4a3")
    async with bench_of(EXAMPLES / "http.yaml") as tools:
        await tools.call("service_logs", service="cart")
        await tools.call("restart_service", service="cart", reason="stuck")
    logs, restart = target.requests[-2:]
    assert (logs.path, logs.headers["Authorization"]) == ("/services/cart/logs?lines=100", "Bearer token-7c19d4a3")
    assert (restart.method, restart.arguments) == ("POST", {"reason": "stuck", "requested_through": "inquest"})


async def test_commands(tmp_path, monkeypatch):
    monkeypatch.setenv("LOG_DIR", str(tmp_path))
    (tmp_path / "cart.log").write_text("fine\nIt's -FULL\n")
    async with bench_of(EXAMPLES / "commands.yaml") as tools:
        assert (await tools.call("search_log", file="cart.log", text="it's -full")).text == ""
        assert (
            await tools.call("search_log", file="cart.log", text="it's -full", ignore_case=True)
        ).text == "It's -FULL\n"
        assert (await tools.call("empty_log", file="cart.log")).text == "Freed 16 bytes\n"
    assert not (tmp_path / "cart.log").read_text()


async def test_planned(tmp_path, monkeypatch):
    monkeypatch.setenv("SETTINGS_DIR", str(tmp_path))
    (tmp_path / "cart.workers").write_text("3\n")
    async with bench_of(EXAMPLES / "planned.yaml") as tools:
        plan = await tools.plan("set_workers", service="cart", workers=8)
        await tools.call("set_workers", service="cart", workers=8)
        assert (await tools.plan("set_workers", service="cart", workers=8)).detail == "8\n"
        await tools.call(plan.inverse.tool, **plan.inverse.arguments)
    assert (tmp_path / "cart.workers").read_text() == plan.detail == "3\n"


async def test_holmes(tmp_path):
    (tmp_path / "big file").write_bytes(os.urandom(100_000))
    async with bench_of(EXAMPLES / "holmes" / "inquest.yaml") as tools:
        assert {tool.effect for tool in tools.tools.values()} == {"read"}
        assert (await tools.call("disk_space", path=str(tmp_path))).text.startswith("Filesystem")
        assert (await tools.preview("largest_entries", path="/")).ask_reason
        assert "big file" in (await tools.call("largest_entries", path=str(tmp_path))).text


async def test_python_and_hooks(tmp_path, monkeypatch):
    monkeypatch.setenv("FREEZE_FILE", str(tmp_path / "freeze"))
    async with bench_of(EXAMPLES / "python" / "inquest.yaml") as tools:
        assert (await tools.preview("scale_workers", pool="orders", workers=0)).ask_reason
        assert (await tools.call("scale_workers", pool="none", workers=1)).kind == "failure"
        assert (await tools.call("scale_workers", pool="orders", workers=8)).kind == "success"
        (tmp_path / "freeze").touch()
        assert (await tools.call("scale_workers", pool="orders", workers=9)).policy_source == "hook:change-freeze"
        pools = json.loads((await tools.call("list_workers")).text)
    assert pools == {"orders": {"workers": 8, "backlog": 14_000, "owner": "[address]"}}


async def test_mcp(monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    async with bench_of(EXAMPLES / "mcp" / "inquest.yaml") as tools:
        assert {name: tool.effect for name, tool in tools.tools.items()} == {"list_flags": "read", "set_flag": "write"}
        assert await tools.call("set_flag", name="new-checkout", on=False) == Outcome("success", "new-checkout is off")
        assert json.loads((await tools.call("list_flags")).text) == {"new-checkout": False}


@pytest.mark.parametrize("page", ["configuration.md", "tools.md", "mcp.md"])
def test_the_configs_in_the_docs_load(page, tmp_path, monkeypatch):
    blocks = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/reference" / page).read_text(), re.DOTALL)
    assert blocks
    for block in blocks:
        for name in re.findall(r"env\.(\w+)", block):
            monkeypatch.setenv(name, "a-value-that-is-long-enough-for-a-key")
        for name in re.findall(r"(\w+\.py):", block):
            (tmp_path / name).touch()
        for entry in yaml.safe_load(block).get("include", ()):
            (tmp_path / entry["path"]).write_text((EXAMPLES / "holmes" / "toolsets.yaml").read_text())
        (tmp_path / "inquest.yaml").write_text(block)
        assert load_config(tmp_path / "inquest.yaml").models


def test_the_index_lists_every_section():
    index = (ROOT / "docs/reference" / "configuration.md").read_text()
    assert [name for name in Config.model_fields if f"`{name}`" not in index] == []
    for section in ("limits", "worker", "retention", "database"):
        keys = Config.model_fields[section].annotation.model_fields
        assert [key for key in keys if f"`{section}.{key}`" not in index] == []
