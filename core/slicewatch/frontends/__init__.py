"""The ways in: commands, Python, HTTP, MCP and pytest. Each parses, calls a service and renders."""
