"""Starts, kills and configures the real MCP server of mcp_server.py."""

import json
import socket
import subprocess
import sys
from pathlib import Path

from app.demo.loopback import free_port
from tests.support.waiting import eventually

SCRIPT = str(Path(__file__).with_name("mcp_server.py"))


class McpServer:
    """Modes: stdio (which its client starts), streamable-http, sessions (the same before 2026) and sse."""

    def __init__(self, folder, mode):
        self.folder, self.mode, self.port, self.process = folder, mode, free_port(), None

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()

    def start(self):
        if self.mode != "stdio" and not self.process:
            self.process = subprocess.Popen([sys.executable, "-P", SCRIPT, self.folder, self.mode, str(self.port)])
            eventually(self._is_listening, 120)
        return self

    def _is_listening(self):
        assert self.process.poll() is None
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()
            self.process = None

    def entry(self, key="the-right-key", **keys):
        """For `mcp_servers`."""
        if self.mode == "stdio":
            config = {"mode": "stdio", "command": sys.executable, "args": ["-P", SCRIPT, str(self.folder), "stdio"]}
        else:
            mode, path = ("sse", "sse") if self.mode == "sse" else ("streamable-http", "mcp")
            config = {"mode": mode, "url": f"http://127.0.0.1:{self.port}/{path}", "headers": {"X-Key": key}}
        return {"config": config, "connect_timeout_seconds": 120, "timeout_seconds": 150, **keys}

    def offer(self, *tools):
        """Further tools, or other definitions of its own, from now on."""
        listed = [{"inputSchema": {"type": "object"}, **tool} for tool in tools]
        (self.folder / "extra.tmp").write_text(json.dumps(listed))
        (self.folder / "extra.tmp").rename(self.folder / "extra.json")

    def reset(self):
        self.offer()
        (self.folder / "calls").write_text("")
        return self.start()

    @property
    def calls(self):
        path = self.folder / "calls"
        return path.read_text().splitlines() if path.exists() else []
