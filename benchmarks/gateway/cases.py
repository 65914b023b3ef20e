"""Builds the requests that the benchmark sends, each with the reply that it must get."""

from __future__ import annotations

import re
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import msgspec

from benchmarks.gateway import payloads
from benchmarks.gateway.client import PROTOCOL_VERSION, Reply, WrongReply
from benchmarks.gateway.mcp_server import Download
from benchmarks.gateway.sites import PLAIN, Site

_EVENT_DATA = re.compile(rb"^data: ?(\S.*)", re.MULTILINE)
_MAX_ERROR_LENGTH = 100
_BATCH_VERSION = "2025-03-26"


@dataclass(frozen=True)
class Expected:
    """The body of a request, and what must come back."""

    body: bytes
    # The JSON of each result, in order.
    results: list[bytes]
    notifications: int = 0


@dataclass(frozen=True)
class Case:
    """One kind of request to one site."""

    # Called at first use, as large data takes a while to make.
    build: Callable[[], Expected]
    site: Site = PLAIN
    version: str = PROTOCOL_VERSION

    @cached_property
    def _expected(self) -> Expected:
        return self.build()

    @property
    def body(self) -> bytes:
        return self._expected.body

    def check(self, reply: Reply) -> None:
        """Raises WrongReply unless the reply has every notification and result. A proxy may change the framing."""
        if reply.refusal or reply.status != 200:
            raise WrongReply(f"refused with {reply.refusal or f'HTTP {reply.status}'}")
        messages = _messages_in(reply)
        if errors := [message.error for message in messages if message.error]:
            raise WrongReply(str(errors[0].get("message"))[:_MAX_ERROR_LENGTH])
        results = [bytes(message.result) for message in messages if not message.method]
        wanted = self._expected
        if len(results) != len(wanted.results):
            raise WrongReply(f"{len(results)} results for {len(wanted.results)} requests")
        for got, wanted_result in zip(results, wanted.results, strict=True):
            _check_result(got, wanted_result)
        if (notifications := len(messages) - len(results)) != wanted.notifications:
            raise WrongReply(f"passed {notifications:,} of {wanted.notifications:,} notifications")


class _Message(msgspec.Struct):
    method: str = ""
    result: msgspec.Raw = msgspec.Raw(b"{}")
    error: dict[str, Any] | None = None


def _messages_in(reply: Reply) -> list[_Message]:
    try:
        if reply.is_events:
            return [msgspec.json.decode(data, type=_Message) for data in _EVENT_DATA.findall(reply.body)]
        if reply.body.startswith(b"["):
            return msgspec.json.decode(reply.body, type=list[_Message])
        return [msgspec.json.decode(reply.body, type=_Message)]
    except msgspec.DecodeError:
        raise WrongReply("not JSON-RPC") from None


def _check_result(got: bytes, wanted: bytes) -> None:
    if got == wanted:
        return
    result = msgspec.json.decode(got)
    if result.get("isError"):
        raise WrongReply(
            result["content"][0]["text"].removeprefix("Error calling tool 'download': ")[:_MAX_ERROR_LENGTH]
        )
    if _essentials(result) != _essentials(msgspec.json.decode(wanted)):
        raise WrongReply("wrong result")


def _essentials(result: dict[str, Any]) -> object:
    """A result without the titles and metadata that a proxy may add."""
    keys = ("name", "description", "inputSchema", "outputSchema")
    tools = [[tool.get(key) for key in keys] for tool in result.get("tools", [])]
    return tools, result.get("content"), result.get("structuredContent")


def tool_call(name: str, arguments: object, message_id: int = 1, **more_params: object) -> bytes:
    params = {"name": name, "arguments": arguments, **more_params}
    return msgspec.json.encode({"jsonrpc": "2.0", "id": message_id, "method": "tools/call", "params": params})


def download(kind: str = "echo", size: int = 0, framing: str = "json", site: Site = PLAIN, **more: Any) -> Case:
    """A call that gets the reply which these fields of `Download` describe."""
    asked = Download(kind, size, framing, **more)

    def build() -> Expected:
        meta: dict[str, Any] = {"_meta": {"progressToken": 1}} if asked.progress_events else {}
        result = payloads.result("echo", 0) if asked.as_log else payloads.result(kind, size)
        masked = result.replace(site.secret.encode(), b"[masked]")
        return Expected(tool_call("download", asked, **meta), [masked], asked.progress_events + asked.as_log)

    return Case(build, site)


def upload(make_value: Callable[[], object]) -> Case:
    """A call with a large argument. The server answers with the checksum of what it got."""

    def build() -> Expected:
        arguments = msgspec.json.encode({"value": make_value()})
        return Expected(tool_call("upload", msgspec.Raw(arguments)), [_checksum_result(arguments)])

    return Case(build)


def many_params(count: int) -> Case:
    """A call with this many keys beside the tool's name, among which the Gateway must look for repeats."""

    def build() -> Expected:
        keys: dict[str, Any] = {f"k{n}": 0 for n in range(count)}
        return Expected(tool_call("upload", {}, **keys), [_checksum_result(b"{}")])

    return Case(build)


def batch(count: int, size_of_each: int) -> Case:
    def build() -> Expected:
        arguments = msgspec.json.encode({"value": payloads.rows(size_of_each)})
        calls = b",".join(tool_call("upload", msgspec.Raw(arguments), n) for n in range(count))
        return Expected(b"[%s]" % calls, [_checksum_result(arguments)] * count)

    return Case(build, version=_BATCH_VERSION)


def tool_list(site: Site) -> Case:
    return Case(lambda: Expected(b'{"jsonrpc":"2.0","id":1,"method":"tools/list"}', [site.tool_list]), site)


def _checksum_result(arguments: bytes) -> bytes:
    return msgspec.json.encode(payloads.text_result(str(zlib.crc32(arguments))))


SMALL_CALL = Case(lambda: Expected(tool_call("echo", {"text": "Is anyone there?"}), [payloads.result("echo", 0)]))
