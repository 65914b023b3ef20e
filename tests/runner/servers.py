"""One package that plays every server: the probe, which first runs the code that a test gives it."""

import secrets
from dataclasses import replace
from functools import cache
from pathlib import Path

from formats.hosted.program import ProgramSecret
from tests.support.hosted.registry import PROBE_JS, shared_registry
from tests.support.hosted.runner import Lease, McpClient, run_request

MODERN_VERSION = "2026-07-28"
META = "io.modelcontextprotocol/"
# `life` tells processes apart, which all have the same pid in their sandboxes.
_ADDED = """
server.life = require("crypto").randomUUID();
server.got = [];
require("readline").createInterface({ input: process.stdin }).on("line", (line) => server.got.push(JSON.parse(line)));
const never = () => new Promise(() => {});
const log = (data) => server.send({ method: "notifications/message", params: { level: "info", data } });
Object.assign(globalThis, { never, log });
console.error("started");
eval(process.env.SETUP);
"""
MODERN = f"methods['server/discover'] = () => ({{ supportedVersions: ['{MODERN_VERSION}'] }});"
LIFE = "return server.life"


@cache
def _publish():
    shared_registry().publish_npm("actor", files={"index.js": PROBE_JS + _ADDED})


def lease_of(runner, *setup, values=None, **fields):
    """Each value is in the variable of its key's name."""
    _publish()
    resolution, values = runner.resolution("actor"), values or {}
    # The argument lets a test find the process from outside.
    program = replace(
        resolution.program,
        args=(fields.pop("mark", None) or secrets.token_hex(8),),
        env={"SETUP": ";".join(setup)},
        secrets=tuple(ProgramSecret(key, key, key) for key in values),
    )
    return Lease(runner, program, resolution.lock, values=values, **fields)


def modern_client(lease):
    return McpClient(lease.runner, lease.key, version=MODERN_VERSION)


def begin_call(client, code="await never()", request_id=1):
    """A call that the server has begun to work on."""
    stream = client.stream(run_request(f"log('begun'); {code}", request_id, **{f"{META}logLevel": "info"}))
    assert next(stream)["params"]["data"] == "begun"
    return stream


def starts(lease):
    return lease.told("stderr").count("started")


def processes_of(lease):
    """How many run on this machine, whatever the runner says."""
    count = 0
    for file in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            count += lease.launch.program.args[0].encode() in file.read_bytes()
        except OSError:
            continue
    return count
