"""Measures hosted servers: a warm call against supergateway's, a start against one by hand, and an idle Session."""

from __future__ import annotations

import os
import sys
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from statistics import median

from benchmarks.gateway.client import Call, Client, Target, http_session, initialize
from benchmarks.gateway.hub import REPO, Hub, hosting_hub
from benchmarks.gateway.load import calling
from benchmarks.gateway.options import Options
from benchmarks.gateway.processes import LOAD_CORE, own_cpu_seconds
from benchmarks.gateway.report import Findings, Goal, table
from benchmarks.gateway.stdio_servers import EVERYTHING, SERVERS, StdioServer, seconds_to_start_by_hand, supergateway
from benchmarks.gateway.upstream import Upstream

_MOST_ADDED_SECONDS = 0.5
_IDLE_SECONDS = 20
_SMALL = Call(b'{"name":"echo","arguments":{"message":"Is anyone there?"}}', b"Echo: Is anyone there?")
_LONG_TEXT = b"Is anyone there? " * 3000
CALLS = {
    "Small, one at a time": replace(_SMALL, connections=1),
    "Small, 16 at once": replace(_SMALL, connections=16),
    "50 KB each way, 4 at once": Call(b'{"name":"echo","arguments":{"message":"%s"}}' % _LONG_TEXT, _LONG_TEXT, 4),
}


def measure(_: Upstream, options: Options) -> Findings:
    with hosting_hub(HUB_RUNNER_IDLE_SECONDS=str(_IDLE_SECONDS)) as hub:
        for server in SERVERS:
            hub.host(server.name, server.registry, server.package, server.version)
        parts = [_starts(hub, options), _warm_calls(hub, options), _idle_session(hub)]
    sections = {name: text for part in parts for name, text in part.sections.items()}
    return Findings([goal for part in parts for goal in part.goals], sections)


def _starts(hub: Hub, options: Options) -> Findings:
    rows, added = [], []
    for server in SERVERS:
        # This fills the page cache.
        seconds_to_start_by_hand(server)
        pairs = [(seconds_to_start_by_hand(server), _seconds_to_start(hub, server)) for _ in range(2 * options.rounds)]
        differences = [hosted - by_hand for by_hand, hosted in pairs]
        added.append(median(differences))
        figures = [*(f"{median(each):.2f}" for each in zip(*pairs, strict=True)), f"{added[-1]:.2f}"]
        rows.append([f"`{server.package}`", *figures, f"{min(differences):.2f} to {max(differences):.2f}"])
    head = ["Seconds to the first answer", "By hand", "Hosted", "Added", f"Range of {len(pairs)} starts"]
    goal = Goal("A hosted server's cached start, added at most", max(added), _MOST_ADDED_SECONDS, "{:.2f} s", True)
    return Findings([goal], {"hosted-starts": table(head, *rows)})


def _seconds_to_start(hub: Hub, server: StdioServer) -> float:
    session = hub.api("POST", "sessions/", {"repo": REPO})
    hub.server.wait_until_idle()
    began = time.monotonic()
    initialize(Target("Hub", hub.server, f"/gateway/{server.name}", [session["token"]]))
    seconds = time.monotonic() - began
    hub.api("POST", f"sessions/{session['id']}/end/")
    hub.server.wait_until_idle()
    return seconds


def _warm_calls(hub: Hub, options: Options) -> Findings:
    rows, ratios = [], []
    with supergateway(EVERYTHING) as peer:
        ours, theirs = _in_an_mcp_session(_new_session(hub)), _in_an_mcp_session(peer)
        for name, call in CALLS.items():
            sides = [(replace(ours, call=call), _hub_and_runner(hub)), (replace(theirs, call=call), [peer.server.pid])]
            for target, proxies in sides:
                _move_server_to_the_load_core(target, proxies)
                # Node needs a few thousand calls to compile its hot code.
                _cpu_us_a_call(target, proxies, 5)
            rounds = []
            for number in range(options.rounds):
                order = -1 if number % 2 else 1
                rounds.append([_cpu_us_a_call(*side, options.seconds) for side in sides[::order]][::order])
            by_round = [sum(own) / sum(other) for own, other in rounds]
            ratios.append(median(by_round))
            columns = zip(*([*own, *other] for own, other in rounds), strict=True)
            spread = f"{min(by_round):.0%} to {max(by_round):.0%}"
            rows.append([name, *(f"{median(each):,.0f}" for each in columns), f"{ratios[-1]:.0%}", spread])
    head = ["CPU µs a call", "Hub", "Runner", "supergateway", "Hub and runner against it"]
    goal = Goal("A hosted call's CPU against supergateway's, highest", max(ratios), 1, "{:.0%}", is_ceiling=True)
    return Findings([goal], {"hosted-calls": table([*head, f"Range of {options.rounds} rounds"], *rows)})


def _cpu_us_a_call(target: Target, proxies: list[int], seconds: int) -> list[float]:
    """For each of these processes, without its children."""
    before = list(map(own_cpu_seconds, proxies))
    with calling(target, seconds) as measured:
        pass
    # The Hub writes its last call records up to 0.6 s later.
    time.sleep(0.7)
    return [(own_cpu_seconds(pid) - then) / measured.replies * 1e6 for pid, then in zip(proxies, before, strict=True)]


def _idle_session(hub: Hub) -> Findings:
    target = _in_an_mcp_session(_new_session(hub))
    # Real clients keep this stream open for as long as they run.
    with http_session().get(target.url, headers=target.headers(), stream=True, timeout=60) as stream:
        stream.raise_for_status()
        _echo(target, 1)
        if not _server_processes(hub):
            sys.exit("The benchmark can't find a running server's processes.")
        time.sleep(_IDLE_SECONDS + 5)
        left = len(_server_processes(hub))
        _echo(target, 2)
    sentence = f"Processes that were left after the idle time, with a client's stream still open: {left}."
    goal = Goal("Processes that an idle Session holds", left, 0, "{:.0f}", is_ceiling=True)
    return Findings([goal], {"hosted-idle": sentence})


def _echo(target: Target, number: int) -> None:
    client = Client(target)
    reply = client.post(b'{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":%s}' % (number, _SMALL.params))
    client.close()
    if _SMALL.expected not in reply.body:
        sys.exit(f"{target.name} answered HTTP {reply.status}: {reply.body[:500]!r}")


def _new_session(hub: Hub) -> Target:
    return Target("Hub", hub.server, f"/gateway/{EVERYTHING.name}", [hub.start_session()])


def _in_an_mcp_session(target: Target) -> Target:
    target = replace(target, more_headers=initialize(target))
    client = Client(target)
    client.post(b'{"jsonrpc":"2.0","method":"notifications/initialized"}')
    client.close()
    return target


def _hub_and_runner(hub: Hub) -> list[int]:
    (runner,) = (pid for pid in hub.server.descendants() if b"\0-m\0runner\0" in _command_line(pid))
    return [hub.server.pid, runner]


def _command_line(pid: int) -> bytes:
    with suppress(OSError):
        return Path(f"/proc/{pid}/cmdline").read_bytes()
    return b""


def _server_processes(hub: Hub) -> set[int]:
    return set(hub.server.descendants()) - set(_hub_and_runner(hub))


def _move_server_to_the_load_core(target: Target, proxies: list[int]) -> None:
    for pid in set(target.server.descendants()) - set(proxies):
        for thread in Path(f"/proc/{pid}/task").iterdir():
            os.sched_setaffinity(int(thread.name), {LOAD_CORE})
