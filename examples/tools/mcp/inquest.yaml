# An MCP server that Inquest starts. The model comes from INQUEST_MODEL or a provider's key variable.
#   . .venv/bin/activate && inquest serve --config examples/tools/mcp/inquest.yaml
mcp_servers:
  flags:
    description: Feature flags
    llm_instructions: A flag that was switched on shortly before an incident is a suspect.
    # The server marks list_flags as read-only. Without this line it would ask for approval, as set_flag does.
    trust_annotations: true
    config:
      mode: stdio
      command: python
      args: [server.py]
