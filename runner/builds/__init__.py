"""Resolves and installs hosted servers' packages with npm and uv in the sandbox, and keeps the builds."""
