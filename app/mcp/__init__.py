"""The MCP server: tools that are thin views of the daemon's operations, over stdio or HTTP."""
