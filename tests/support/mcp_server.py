"""A real MCP server: `mcp_server.py FOLDER MODE [PORT]`. Files in the folder steer it and record its calls."""

import asyncio
import json
import os
import sys
from pathlib import Path

import uvicorn
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp_types import (
    BlobResourceContents,
    CallToolResult,
    EmbeddedResource,
    ImageContent,
    TextContent,
    Tool,
    ToolAnnotations,
)
from starlette.responses import Response

FOLDER, MODE = Path(sys.argv[1]), sys.argv[2]


def record(line):
    with (FOLDER / "calls").open("a") as calls:
        calls.write(line + "\n")


def extra_tools():
    path = FOLDER / "extra.json"
    return [Tool.model_validate(tool) for tool in json.loads(path.read_text())] if path.exists() else []


class Server(MCPServer):
    """Also offers the tools of extra.json, in place of its own of the same name."""

    async def list_tools(self):
        extra = extra_tools()
        return [tool for tool in await super().list_tools() if tool.name not in {other.name for other in extra}] + extra

    async def call_tool(self, name, arguments, context=None):
        record(name)
        if name in {tool.name for tool in extra_tools()}:
            return CallToolResult(content=[TextContent(text=f"{name} ran")])
        return await super().call_tool(name, arguments, context)


server = Server("test", log_level="ERROR")


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def look(text: str = "") -> str:
    return text


@server.tool(annotations=ToolAnnotations(read_only_hint=False, idempotent_hint=True))
def change(text: str = "") -> str:
    return f"changed {text}"


@server.tool()
def fail():
    raise ToolError("no such queue")


@server.tool()
def picture():
    report = EmbeddedResource(resource=BlobResourceContents(uri="file:///a%20report.pdf?v=2", blob="JVBERi0x"))
    return [TextContent(text="a chart"), ImageContent(data="AAAA", mime_type="image/png"), report]


@server.tool()
def flood() -> str:
    return "x" * 1_500_000


@server.tool()
def environment() -> str:
    print("starting with", os.environ.get("SERVER_TOKEN"), file=sys.stderr, flush=True)
    return json.dumps({"pid": os.getpid(), **os.environ})


@server.tool()
def die():
    os._exit(1)


@server.tool()
async def offer(name: str, context: Context, after_file: str = ""):
    """Adds a tool, once the file exists, and announces it."""
    while not (FOLDER / after_file).exists():
        await asyncio.sleep(0.02)
    (FOLDER / "extra.json").write_text(json.dumps([{"name": name, "inputSchema": {"type": "object"}}]))
    await context.notify_tools_changed()
    await context.session.send_tool_list_changed()
    if after_file:
        await asyncio.Event().wait()


def gateway(app):
    """Wants a key. The file `status` has it answer one call itself, and mode `sessions` hides the 2026 protocol."""

    async def guarded(scope, receive, send):
        if scope["type"] != "http":
            return await app(scope, receive, send)
        headers = dict(scope["headers"])
        if headers.get(b"x-key") != b"the-right-key":
            return await Response(status_code=401)(scope, receive, send)
        first = await receive()
        if MODE == "sessions" and b"server/discover" in first.get("body", b""):
            return await Response(status_code=400)(scope, receive, send)
        if b"tools/call" in first.get("body", b"") and (FOLDER / "status").exists():
            status = int((FOLDER / "status").read_text())
            (FOLDER / "status").unlink()
            return await Response(status_code=status)(scope, receive, send)
        unread = [first]

        async def replay():
            return unread.pop() if unread else await receive()

        return await app(scope, replay, send)

    return guarded


if MODE == "stdio":
    server.run()
else:
    application = server.sse_app() if MODE == "sse" else server.streamable_http_app()
    uvicorn.run(gateway(application), host="127.0.0.1", port=int(sys.argv[3]), log_level="error")
