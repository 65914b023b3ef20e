"""One yes runs one call, however many nodes hold copies of it, and whatever happens to them."""

import threading
from collections import Counter
from functools import partial

import pytest
import requests

from sessions.models import Approval
from tests.gateway.rules.held import NOW, ONE_URL, OWN_URL, Caller, in_background
from tests.support.approvals import approve, deny
from tests.support.node import Node

pytestmark = [pytest.mark.both_databases, pytest.mark.slow]


def test_twenty_copies_on_two_nodes_with_one_yes_reach_the_server_once(hub, second_node, server, agent):
    callers, nodes = [Caller(agent, OWN_URL), Caller(agent, ONE_URL)], [hub.node, second_node]
    sending = [in_background(partial(callers[n // 10].held, node=nodes[n % 2])) for n in range(20)]
    copies = [each.result() for each in sending]
    assert {copy.id for copy in copies} == {str(Approval.objects.get().pk)}

    approve(hub, copies[0].approval)

    said = Counter(copy.said().partition(" at http")[0] for copy in copies)
    assert said == {"push ran": 1, "approval_pending: Another copy of this call took the yes": 19}
    assert (len(server.calls), Approval.objects.count()) == (1, 1)


def test_a_node_that_is_killed_or_stopped_loses_no_decision_and_runs_nothing_twice(hub, server, agent):
    caller = Caller(agent)
    has_arrived = threading.Event()

    def never_answer(visit, _):
        has_arrived.set()
        visit.wait_until_the_caller_leaves()

    with Node(HUB_PUBLIC_URL=hub.url, HUB_HOLD_SECONDS="900") as doomed:
        approved, denied, running = (caller.held({"depth": n}, node=doomed) for n in range(3))
        server.on["tools/call"] = never_answer
        approve(hub, running.approval)
        assert has_arrived.wait(20)
        del server.on["tools/call"]

        doomed.kill()
        with pytest.raises(requests.RequestException):
            approved.answer()
        approve(hub, approved.approval)
        deny(hub, denied.approval, "Not today")

        assert caller.push({"depth": 0}).said == "push ran"
        assert "Not today" in caller.push({"depth": 1}).said
        assert [caller.push({"depth": n}, headers=NOW).error for n in (0, 2)] == ["approval_pending"] * 2
        assert len(server.calls) == 2

        doomed.start()
        held = [Caller(agent, at).held(node=doomed) for at in (OWN_URL, ONE_URL)]
        doomed.process.terminate()
        assert all("send the same call again" in each.said() for each in held)
        assert held[0].progress[0]["progress"] < -800
        doomed.process.wait(60)
        assert not doomed.errors

    approve(hub, held[0].approval)
    assert caller.push().said == "push ran"
    assert len(server.calls) == 3
