"""Reads the command with which a client would start a server, such as `npx -y …`, as a hosted server."""
