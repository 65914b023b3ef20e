"""What a caller is told when the runner, and not the hosted server, is what answers or fails."""

from __future__ import annotations

import aiohttp

from core import open_files
from formats.hosted.runner_api import FAULT_HEADER, Fault
from formats.text import quoted_line
from gateway.proxy.relay import start_of_body
from installations.credentials.headers import mask_of_values
from installations.permits import Permit
from packages.hosted.runner_failures import unexpected, unreachable
from policy.failures.denial import Code, Denial
from policy.failures.runner_faults import MAX_SENTENCE_LENGTH


def is_runners_own(response: aiohttp.ClientResponse) -> bool:
    """Also true of a proxy in front of the runner. A server's own error is JSON-RPC, under 200, 400 or 404."""
    # MCP gives 405 a meaning for a GET or a DELETE, so that passes like a server's.
    if response.status < 300 or (response.status == 405 and response.method != "POST"):
        return False
    return FAULT_HEADER in response.headers or response.status not in (400, 404) or "json" not in response.content_type


def may_have_run(response: aiohttp.ClientResponse) -> bool:
    """For a reply that is the runner's own."""
    fault = response.headers.get(FAULT_HEADER)
    return fault == Fault.DIED if fault else response.status >= 500


async def of_reply(permit: Permit, response: aiohttp.ClientResponse) -> Denial:
    if fault := response.headers.get(FAULT_HEADER):
        return of_fault(permit, fault, (await start_of_body(response)).decode(errors="replace"))
    return Denial(Code.UNREACHABLE, str(unexpected(response.status)))


def of_fault(permit: Permit, fault: str | None, sentence: str) -> Denial:
    said, name = quoted_line(mask_of_values(permit).text(sentence), MAX_SENTENCE_LENGTH), permit.policy.label
    if fault == Fault.TOO_MANY:
        # Not `unreachable`, which would count against the server's health.
        return Denial(Code.RATE_LIMITED, f"{name} was not started. {said}")
    return Denial(Code.UNREACHABLE, f"{name} {'gave no answer' if fault == Fault.DIED else 'is unavailable'}. {said}")


def not_reached(error: Exception) -> Denial:
    if open_files.caused(error):
        return Denial(Code.RATE_LIMITED, open_files.OUT_OF_FILES)
    return Denial(Code.UNREACHABLE, str(unreachable(error)))


def dropped(permit: Permit) -> Denial:
    return Denial(Code.UNREACHABLE, f"The runner of {permit.policy.label} dropped the connection.")


def silent(permit: Permit) -> Denial:
    return Denial(Code.UNREACHABLE, f"The runner of {permit.policy.label} has stopped answering.", try_again=True)


def stopped(permit: Permit, why: str) -> Denial:
    return Denial(Code.UNREACHABLE, f"{permit.policy.label} was stopped, because {why}.")
