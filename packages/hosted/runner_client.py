"""Asks the runner about itself and about packages, and waits for the answer. Each function raises a Refusal."""

from __future__ import annotations

import json
from dataclasses import replace
from typing import TypeVar

import msgspec

from core.network_waits import waiting_for
from egress.check import AddressForbidden
from egress.fetch import FetchFailed, ReplyTooLarge, fetch
from formats.hosted import runner_api
from formats.hosted.program import Program
from formats.hosted.runner_api import Latest, Resolution, Status, Wanted
from formats.refusal import Refusal
from formats.text import quoted_line
from packages.hosted.runner_address import registry_url, runner_address
from packages.hosted.runner_failures import RunnerUnavailable, unexpected, unreachable

STATUS_SECONDS = 20
LATEST_SECONDS = 60
# The runner's own limits on a build are lower, so that its more exact refusal comes first.
BUILD_SECONDS = 15 * 60
MAX_REPLY_BYTES = 32 * 1024 * 1024
MAX_SENTENCE_LENGTH = 1000

_Answer = TypeVar("_Answer")


def status() -> Status:
    return _ask(runner_api.STATUS_PATH, None, Status, STATUS_SECONDS)


def resolve(program: Program) -> Resolution:
    """The program with its exact version, its command and its lock."""
    return _ask(runner_api.RESOLVE_PATH, program, Resolution, BUILD_SECONDS)


def latest(program: Program) -> Latest:
    return _ask(runner_api.LATEST_PATH, program, Latest, LATEST_SECONDS)


def _ask(path: str, program: Program | None, answer: type[_Answer], seconds: float) -> _Answer:
    runner = runner_address()
    try:
        with waiting_for("the runner"):
            reply = fetch(
                runner.url + path,
                # `fetch` takes no origin. It follows no redirect here, so it dials no other.
                replace(runner.egress, origin=""),
                purpose="hosted servers",
                seconds=seconds,
                max_bytes=MAX_REPLY_BYTES,
                headers=runner.headers | {"Content-Type": "application/json"},
                body=msgspec.json.encode(Wanted(program, registry_url(program.registry))) if program else None,
            )
    except ReplyTooLarge:
        raise RunnerUnavailable(f"The runner's answer is over {MAX_REPLY_BYTES // 2**20} MiB.") from None
    except (FetchFailed, AddressForbidden) as error:
        raise unreachable(error) from None
    if runner_api.FAULT_HEADER in reply.headers:
        raise RunnerUnavailable(quoted_line(reply.body.decode(errors="replace"), MAX_SENTENCE_LENGTH))
    try:
        if reply.status == 200:
            return msgspec.json.decode(reply.body, type=answer)
        if reply.status == 422:
            raise Refusal.from_data(json.loads(reply.body))
    except (msgspec.DecodeError, ValueError, KeyError, TypeError):
        pass
    raise unexpected(reply.status)
