from mcp.server.mcpserver import MCPServer
from mcp_types import ToolAnnotations

server = MCPServer("flags")
flags = {"new-checkout": True}


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def list_flags() -> dict[str, bool]:
    """Every feature flag, and whether it is on."""
    return flags


@server.tool()
def set_flag(name: str, on: bool) -> str:
    """Switch a feature flag on or off."""
    flags[name] = on
    return f"{name} is {'on' if on else 'off'}"


server.run()
