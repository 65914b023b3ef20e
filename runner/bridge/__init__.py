"""Carries Streamable HTTP to the standard input and output of servers, in both eras of MCP."""
