"""Everything that does a tool's work: declared, built-in and MCP toolsets, and what they share."""
