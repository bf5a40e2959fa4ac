"""Against a server that writes its JSON by hand, as the official SDK would not let it."""

from contextlib import asynccontextmanager

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Server

from app.tools.tool import Outcome
from app.toolsets.schemas import for_providers
from tests.support.toolsets import bench

TEXT = {"type": "string"}
HELLO = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "s", "version": "1"}}


@asynccontextmanager
async def serving(folder, tools):
    """Each tool answers with its argument `result`."""

    async def answer(request):
        body = await request.json()
        if "id" not in body:
            return web.Response(status=202)
        result = body.get("params", {}).get("arguments", {}).get("result")
        result = {"initialize": HELLO, "tools/list": {"tools": tools}, "tools/call": result}.get(body["method"])
        outcome = {"result": result} if result else {"error": {"code": -32601, "message": "no"}}
        return web.json_response({"jsonrpc": "2.0", "id": body["id"], **outcome})

    app = web.Application()
    app.router.add_post("/mcp", answer)
    async with Server(app) as server:
        entry = {"config": {"url": str(server.make_url("/mcp"))}, "trust_annotations": True}
        async with bench(folder, mcp_servers={"odd": entry}) as opened:
            yield opened


async def test_an_odd_tool_is_mended_or_left_out_alone(tmp_path, caplog):
    usable = [
        {"name": "bare"},
        {"name": "empty", "inputSchema": {}, "description": None, "outputSchema": {"type": "array"}},
        {"name": "go", "inputSchema": {"type": "object", "properties": None, "required": None}},
        {"name": "hinted", "inputSchema": {"type": ["object", "null"]}, "annotations": {"readOnlyHint": "yes"}},
        {"name": "union", "inputSchema": {"anyOf": [{"properties": {"a": TEXT}}]}, "icons": "none"},
    ]
    unusable = [
        None,
        {"name": "text", "inputSchema": TEXT},
        {"name": "short", "inputSchema": {"properties": {"a": "string"}}},
    ]
    async with serving(tmp_path, [*unusable, *usable]) as tools:
        assert list(tools.tools) == [tool["name"] for tool in usable]
        assert tools.tools["union"].model_schema["properties"] == {"a": TEXT}
        assert tools.tools["hinted"].effect == "write"
        await tools.call("bare", result={"content": []})
    assert caplog.text.count("'short' is left out") == 1


async def test_every_part_of_a_result_arrives_once(tmp_path):
    def said(*texts):
        return [{"type": "text", "text": text} for text in texts]

    cases = [
        ({"content": said("1 found."), "structuredContent": {"id": 7}}, '1 found.\n{"id":7}'),
        ({"content": said('{"id": 7}'), "structuredContent": {"id": 7}}, '{"id": 7}'),
        ({"content": said("up"), "structuredContent": {"result": "up"}}, "up"),
        ({"content": said("a", "2"), "structuredContent": {"result": ["a", 2]}}, "a\n2"),
        ({"structuredContent": [7]}, '{"result":[7]}'),
        ({"content": [{"type": "video", "data": "AAAA"}, *said("done")]}, "[video content left out]\ndone"),
        ({"content": [{"type": "json", "json": 7}, "done"]}, '{"type":"json","json":7}\ndone'),
    ]
    async with serving(tmp_path, [{"name": "echo"}]) as tools:
        for result, text in cases:
            assert await tools.call("echo", result=result) == Outcome("success", text)


@pytest.mark.parametrize(
    ("schema", "properties", "required"),
    [
        ({"$ref": "#/$defs/in", "$defs": {"in": {"properties": {"a": TEXT}, "required": ["a"]}}}, {"a": TEXT}, ["a"]),
        (
            {"allOf": [{"$ref": "#/definitions/a"}, {"anyOf": [{"properties": {"b": TEXT}, "required": ["b"]}, {}]}]}
            | {"definitions": {"a": {"properties": {"a": TEXT}, "required": ["a"], "allOf": [{"$ref": "#"}]}}},
            {"a": TEXT, "b": TEXT},
            ["a"],
        ),
        (
            {"oneOf": [{"properties": {"do": {"const": verb}}, "required": ["do", verb]} for verb in ("get", "set")]},
            {"do": {"anyOf": [{"const": "get"}, {"const": "set"}]}},
            ["do"],
        ),
        (
            {
                "properties": {"a": TEXT},
                "if": {"properties": {"a": {"const": "x"}}},
                "then": {"properties": {"b": TEXT}},
            },
            {"a": TEXT, "b": TEXT},
            [],
        ),
    ],
)
def test_a_flattened_schema_keeps_every_parameter(schema, properties, required):
    shown = for_providers(schema)
    assert (shown["properties"], shown.get("required", [])) == (properties, required)
    assert not shown.keys() & {"$ref", "allOf", "anyOf", "oneOf", "if"}
