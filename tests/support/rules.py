"""Tools with annotations and schemas, and rules about them."""

from tests.support.mcp_server import tool

PUSH_SCHEMA = {
    "type": "object",
    "properties": {"branch": {"type": "string"}, "force": {"type": "boolean"}, "depth": {"type": "integer"}},
}


def annotated_tools():
    """`echo` is read-only, `comment` changes things but destroys nothing, and the rest count as destructive."""
    return [
        tool("echo", annotations={"readOnlyHint": True}),
        tool("comment", annotations={"destructiveHint": False}),
        tool("push", inputSchema=PUSH_SCHEMA),
        tool("delete_issue", annotations={"destructiveHint": True}),
    ]


def rule(then, *tools, **fields):
    return {"tools": list(tools) or ["*"], "then": then} | fields
