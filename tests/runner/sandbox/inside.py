"""Runs a short program in a sandbox, and looks for its processes from outside."""

import asyncio
import json
import textwrap
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from runner.sandbox import Exit, Sandbox, Spec
from runner.settings import Settings

# `say` hands a value to the test, and `fails` gives the name of the error that a call ends with, or None.
_PRELUDE = """
import errno, json, os, socket, sys, time
def say(value): print(json.dumps(value), flush=True)
def fails(call, *arguments):
    try: call(*arguments)
    except OSError as error: return errno.errorcode.get(error.errno, type(error).__name__)
"""


@dataclass
class Ran:
    stdout: str
    stderr: str
    exit: Exit
    refused: list[str]

    @property
    def said(self):
        assert self.exit == Exit(0), self.stderr
        return json.loads(self.stdout)


def python(source):
    return ["python", "-c", _PRELUDE + textwrap.dedent(source)]


async def finish(sandbox, command, **spec):
    refused = []
    async with await sandbox.start(Spec(command, on_refused=refused.append, **spec)) as process:
        stdout, stderr = await asyncio.gather(process.stdout.read(), process.stderr.read())
        return Ran(stdout.decode(), stderr.decode(), await process.wait(), refused)


def run(sandbox, command, **spec):
    return asyncio.run(finish(sandbox, command, **spec))


def sandbox_with(**settings):
    return asyncio.run(Sandbox.create(Settings(**{"cache_dir": Path("/nonexistent")} | settings)))


def processes_with(text, file="cmdline"):
    found = []
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if text.encode() in (folder / file).read_bytes():
                found.append(folder)
    return found
