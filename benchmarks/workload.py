"""What the benchmarks' MCP server offers, and how it is reached."""

from __future__ import annotations

from typing import Any

QUALIFIER = "tools"
SECRET = "benchmark_5d1c0b7e9a34f268"  # noqa: S105
# The operator's password.
PASSWORD = "a benchmark's own password"  # noqa: S105
TOOLS: list[dict[str, Any]] = [
    {
        "name": name,
        "description": f"Stands in for a tool that would {name}.",
        "inputSchema": {"type": "object", "properties": {"text": {"type": "string"}}},
    }
    for name in ("echo", "download", "upload", "create", "update")
]
# What the tool `echo` answers.
ECHOED = "The benchmark server heard you."
