from tests.gateway.rules.held import Caller, at_either_url
from tests.support.lifetimes import end_in_a_moment


@at_either_url
def test_a_held_call_is_refused_when_its_sessions_time_is_up(hub, server, agent, at):
    held = Caller(agent, at).held()

    end_in_a_moment(agent)

    assert "not the token of a live Session" in held.said()
    assert (hub.all("approvals/?state=waiting"), server.calls) == ([], [])
