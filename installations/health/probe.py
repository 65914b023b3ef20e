"""Gets a server's tool list for a check. A long list is read in a child process.

Parsing holds the interpreter, so megabytes parsed in this process would stop every call that it serves.
"""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from formats.hosted.runner_api import KEY_HEADER
from installations.credentials.headers import Credentials
from installations.health.listing_transport import Target
from installations.health.tool_listing import DEADLINE_SECONDS, Listing, list_tools, list_tools_as_data
from installations.hosted.checking import while_hosted
from installations.permits import Permit
from installations.tools.versions import ToolVersion
from packages.child_process import ChildFailed, run_in_child
from policy.failures.connection_failures import CredentialRefused
from policy.failures.denial import Code, Denial

MAX_BYTES_IN_PROCESS = 512 * 1024
# A server is asked as up to four kinds of client.
_CHILD_SECONDS = 5 * DEADLINE_SECONDS
_CHILD_MEMORY_BYTES = 1536 * 2**20
# OpenSSL reads a client certificate only from a file.
_CHILD_FILE_BYTES = 256 * 1024


def probe(permit: Permit, credentials: Credentials) -> Listing:
    """The server's tools and instructions, as each kind of client sees them. Raises a Denial if it lists none."""
    target = Target(
        url=permit.url,
        is_sse=permit.transport == "sse",
        egress=permit.egress,
        policy=permit.policy,
        workspace_id=permit.caller.workspace_id,
        headers=credentials.headers,
        sends_credentials=permit.sends_credentials,
        mask=credentials.mask,
        pin_mask=credentials.pin_mask,
    )
    if permit.program:
        return while_hosted(
            permit, credentials.mask, lambda key: _list(replace(target, headers=target.headers | {KEY_HEADER: key}))
        )
    return _list(target)


def _list(target: Target) -> Listing:
    try:
        return list_tools(target, MAX_BYTES_IN_PROCESS)
    except Denial as denial:
        if denial.code != Code.TOO_LARGE:
            raise
    return _list_in_child(target)


def _list_in_child(target: Target) -> Listing:
    origin = target.policy.label
    try:
        listing = partial(list_tools_as_data, target)
        reply = run_in_child(
            listing, seconds=_CHILD_SECONDS, memory_bytes=_CHILD_MEMORY_BYTES, file_bytes=_CHILD_FILE_BYTES
        )
    except ChildFailed:
        raise Denial(Code.TOO_LARGE, f"The tool list of {origin} takes too much time or memory to read.") from None
    if "refused" in reply:
        raise CredentialRefused(origin, *reply["refused"], sent_any=target.sends_credentials)
    if "denial" in reply:
        raise Denial(Code(reply["denial"][0]), reply["denial"][1])
    versions, *rest = reply["listing"]
    return Listing([ToolVersion(*fields) for fields in versions], *rest)
