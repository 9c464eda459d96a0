"""The ways in: the operation table, the daemon, the command line, MCP and the dashboard."""
