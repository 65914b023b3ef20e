"""Measures how much memory one Session can make a process hold, with requests that it leaves open."""

from __future__ import annotations

import socket
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from urllib.parse import urlsplit

from benchmarks.gateway import payloads
from benchmarks.gateway.cases import SMALL_CALL, download, tool_call, tool_list
from benchmarks.gateway.client import Client, Target
from benchmarks.gateway.hub import hub_with_sites
from benchmarks.gateway.options import Options
from benchmarks.gateway.payloads import KB, MB
from benchmarks.gateway.report import Findings, Goal, table
from benchmarks.gateway.sites import LIST_OF_15_MB, LIST_OF_527, PLAIN, Site
from benchmarks.gateway.upstream import Upstream

_TARGET_BYTES = 256 * MB
# A case stops here, so that a Hub with no budget can't use up the machine's memory.
_GIVE_UP_BYTES = 2 * _TARGET_BYTES
# A case ends when the Hub has been idle for half a second, or after this many times `--seconds`.
_MOST_PERIODS = 5
_IDLE_SECONDS = 0.5


@dataclass(frozen=True)
class OpenRequests:
    """Many copies of one request, whose replies are never read."""

    count: int
    make_body: Callable[[], bytes]
    site: Site = PLAIN
    # Whether the last byte of each body is kept back.
    is_unfinished: bool = False


def _unanswered_call(size: int) -> Callable[[], bytes]:
    return lambda: tool_call("create", {"rows": payloads.rows(size)})


# A Session may have 1,000 requests open.
CASES = {
    "100 unfinished uploads of 16 MB": OpenRequests(100, _unanswered_call(16 * MB), is_unfinished=True),
    "1,000 unfinished uploads of 1 MB": OpenRequests(1000, _unanswered_call(MB), is_unfinished=True),
    "100 unanswered calls of 16 MB of rows": OpenRequests(100, _unanswered_call(16 * MB)),
    "8 unanswered calls of 15 MB of nested values": OpenRequests(
        8, lambda: tool_call("create", {"value": payloads.nested_values(15 * MB)})
    ),
    "100 unread results of 1 MB of nested values": OpenRequests(100, lambda: download("nested values", MB).body),
    "8 unread notifications of 15 MB of nested values": OpenRequests(
        8, lambda: download("nested values", 15 * MB, "event", as_log=True).body
    ),
    "1,000 unread results of 900 KB": OpenRequests(1000, lambda: download("text", 900 * KB).body),
    "1,000 unread events of 10 MB": OpenRequests(1000, lambda: download("text", 10 * MB, "event").body),
    "1,000 unread events of 100 MB, gzipped": OpenRequests(1000, lambda: download("one letter", 100 * MB, "gzip").body),
    "1,000 unread lists of 527 tools": OpenRequests(1000, lambda: tool_list(LIST_OF_527).body, LIST_OF_527),
    "100 unread lists of 15 MB": OpenRequests(100, lambda: tool_list(LIST_OF_15_MB).body, LIST_OF_15_MB),
}


@dataclass(frozen=True)
class Held:
    peak_growth: int
    refused: int
    # Whether the Hub had done all that it would with the requests. If not, the true peak may be higher.
    is_settled: bool


class Caller:
    """A connection that sends one request as fast as the Hub takes it, and reads nothing."""

    def __init__(self, target: Target, request: bytes) -> None:
        self._socket, self._unsent = socket.socket(), memoryview(request)
        # With loopback's large buffers and segments, the kernel would hold the data in the Hub's place.
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 16 * 1024)
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 128 * 1024)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, 1460)
        self._socket.connect(("127.0.0.1", urlsplit(target.url).port))
        self._socket.setblocking(False)

    def send_more(self) -> None:
        with suppress(BlockingIOError, ConnectionError):
            while self._unsent:
                self._unsent = self._unsent[self._socket.send(self._unsent) :]

    def was_refused(self) -> bool:
        try:
            head = self._socket.recv(2000, socket.MSG_PEEK).lower()
        except BlockingIOError:
            return False
        except ConnectionError:
            return True
        return not head.startswith(b"http/1.1 200") or b"\r\nhub-error:" in head

    def close(self) -> None:
        self._socket.close()


def measure(upstream: Upstream, options: Options) -> Findings:
    cases = {name: case for name, case in CASES.items() if options.selects(name)}
    rows, worst = [], 0
    with hub_with_sites(upstream, [PLAIN, *(case.site for case in cases.values())]) as hub:
        for name, case in cases.items():
            # A process that has freed memory would grow into it unseen.
            hub.start()
            with closing(Client(hub.target())) as client:
                SMALL_CALL.check(client.post(SMALL_CALL.body))
            hub.server.wait_until_idle()
            held = _hold_open(hub.target(case.site), case, options.seconds * _MOST_PERIODS)
            if held.refused == case.count:
                sys.exit(f"The Hub refused every one of {name}, so nothing was measured.")
            outcome = "Idle" if held.is_settled else "Still at work"
            rows.append([name, f"{held.peak_growth / MB:,.0f}", f"{held.refused:,}", outcome])
            worst = max(worst, held.peak_growth)
    head = ["One Session leaves open", "Peak growth, MB", "Refused at once", "The Hub at the end"]
    goal = Goal(
        "Memory that one Session makes a process hold", worst / MB, _TARGET_BYTES / MB, "{:,.0f} MB", is_ceiling=True
    )
    return Findings([goal], {"memory": table(head, *rows)})


def _hold_open(target: Target, case: OpenRequests, at_most_seconds: int) -> Held:
    body = case.make_body()
    headers = target.headers() | {"Host": "127.0.0.1", "Content-Length": str(len(body))}
    head = "".join([f"POST {target.path} HTTP/1.1\r\n", *(f"{name}: {text}\r\n" for name, text in headers.items())])
    request = f"{head}\r\n".encode() + (body[:-1] if case.is_unfinished else body)
    before, growth = target.server.resident_bytes(), 0
    with ExitStack() as opened:
        callers = [opened.enter_context(closing(Caller(target, request))) for _ in range(case.count)]
        began = last_busy = time.monotonic()
        cpu, is_settled = target.server.cpu_seconds(), False
        while not is_settled and growth <= _GIVE_UP_BYTES and time.monotonic() < began + at_most_seconds:
            for caller in callers:
                caller.send_more()
            time.sleep(0.01)
            growth = max(growth, target.server.resident_bytes() - before)
            # An idle Hub's timers take far less CPU than this in the time.
            if (now := target.server.cpu_seconds()) > cpu + 0.03:
                cpu, last_busy = now, time.monotonic()
            is_settled = time.monotonic() > last_busy + _IDLE_SECONDS
        return Held(growth, sum(caller.was_refused() for caller in callers), is_settled)
