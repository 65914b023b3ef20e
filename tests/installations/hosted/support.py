"""Finds processes from outside, and makes servers that misbehave when they start."""

import secrets
from contextlib import suppress
from functools import cache
from pathlib import Path

from tests.support.hosted.registry import PROBE_JS, shared_registry

KEY = {"key": "key", "title": "API key", "env": "API_KEY"}
VALUE = "Kq7-hosted-Value-91f3a"


@cache
def _publish_starter():
    shared_registry().publish_npm("starter", files={"index.js": f"eval(process.env.AT_START);\n//{PROBE_JS}"})


def starter(code):
    """The fields of a server that runs this JavaScript, and is then the probe."""
    _publish_starter()
    return {"package": "starter", "env": {"AT_START": code}}


def marker():
    """An argument by which `processes_with` finds one test's servers. Random letters would be taken for a secret."""
    return f"marker-{secrets.randbelow(10**6):06}-{secrets.randbelow(10**6):06}"


def processes_with(text, file="cmdline"):
    return [pid for pid, content in _each(file) if text.encode() in content]


def children_of(pid):
    return [child for child, status in _each("status") if f"\nPPid:\t{pid}\n".encode() in status]


def runners_of(node):
    return sorted(set(children_of(node.process.pid)) & set(processes_with("-m\0runner\0--fd")))


def _each(file):
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            yield int(folder.name), (folder / file).read_bytes()


def run(agent, code):
    return agent.rpc("tools/call", {"name": "run", "arguments": {"code": code}}, qualifier="probe")
