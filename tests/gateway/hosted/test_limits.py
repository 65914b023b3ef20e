"""The default limits, met through the Gateway. Each load is bounded, in case its guard fails."""

import pytest

from tests.gateway.hosted.probes import ProbeClient, set_up_probe
from tests.support.hosted.sandbox import needs_sandbox

pytestmark = [needs_sandbox, pytest.mark.slow]

FILL_SCRATCH = "for (let n = 0; n < 30; n++) require('fs').writeFileSync(`/tmp/${n}`, Buffer.alloc(10e6))"
# Node's pipes to a child are sockets, which have a limit of their own.
START_PROCESSES = """
const start = () => require('child_process').spawn('sleep', ['60'], {stdio: 'ignore'}).on('error', () => {});
const children = Array.from({length: 300}, start);
children.forEach((child) => child.pid && child.kill());
return children.filter((child) => child.pid).length"""
HOLD_MEMORY = """
const held = Array.from({length: 13}, () => Buffer.alloc(100e6, 1));
await new Promise((resolve) => setTimeout(resolve, 20000));
return held.length"""
FLOOD = "return 'x'.repeat(40e6)"


def test_a_server_cannot_exhaust_the_machine_and_another_sessions_process_goes_on(hub):
    set_up_probe(hub)
    greedy, other = ProbeClient(hub.start_session()), ProbeClient(hub.start_session())
    title = other.process().title

    assert greedy.run(FILL_SCRATCH).said == "ENOSPC"
    assert 200 < greedy.value_of(START_PROCESSES) < 256
    for code, cause in [(HOLD_MEMORY, "1024 MB of memory"), (FLOOD, "over 32 MiB")]:
        reply = greedy.run(code)
        assert reply.error == "outcome_unknown" and cause in reply.said

    assert greedy.value_of("return require('fs').readdirSync('/tmp')") == []
    assert other.value_of("return process.title") == title
