"""A plugin's local server. Its one tool says how long the key is that it was given."""

import json
import os
import sys

for line in sys.stdin:
    message = json.loads(line)
    if "id" not in message:
        continue
    said = f"notes ran with a key of {len(os.environ['KEY'])} characters"
    results = {
        "initialize": {
            "protocolVersion": message.get("params", {}).get("protocolVersion"),
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "notes", "version": "1"},
        },
        "tools/list": {"tools": [{"name": "read", "description": "Reads.", "inputSchema": {"type": "object"}}]},
        "tools/call": {"content": [{"type": "text", "text": said}]},
    }
    method = message["method"]
    answer = {"result": results[method]} if method in results else {"error": {"code": -32601, "message": "Unknown."}}
    print(json.dumps({"jsonrpc": "2.0", "id": message["id"]} | answer), flush=True)
