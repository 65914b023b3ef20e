"""A stdio MCP server for tests, packed as a wheel. Its tool `run` runs code, and returns that code's `result`."""

import json
import sys

TOOLS = [{"name": name, "inputSchema": {"type": "object"}} for name in ("echo", "run")]


def initialize(params):
    info = {"name": "probe", "version": "1"}
    return {"protocolVersion": params["protocolVersion"], "capabilities": {"tools": {}}, "serverInfo": info}


def call(params):
    given = params.get("arguments", {})
    names = {"result": given}
    try:
        exec(given["code"] if params["name"] == "run" else "", names)
    except Exception as error:
        return {"content": [{"type": "text", "text": repr(error)}], "isError": True}
    return {"content": [{"type": "text", "text": json.dumps(names["result"])}]}


METHODS = {"initialize": initialize, "ping": lambda _: {}, "tools/list": lambda _: {"tools": TOOLS}, "tools/call": call}


def main():
    for message in map(json.loads, sys.stdin):
        if "id" in message and "method" in message:
            method = METHODS.get(message["method"])
            unknown = {"error": {"code": -32601, "message": "Method not found"}}
            answer = {"result": method(message.get("params"))} if method else unknown
            print(json.dumps({"jsonrpc": "2.0", "id": message["id"]} | answer), flush=True)
