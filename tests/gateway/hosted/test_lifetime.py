from tests.gateway.hosted.probes import ProbeClient, set_up_probe
from tests.support.hosted.sandbox import needs_sandbox
from tests.support.lifetimes import end_in_a_moment
from tests.support.loopback import eventually


@needs_sandbox
def test_a_process_ends_with_its_sessions_lifetime(hub):
    set_up_probe(hub)
    client = ProbeClient(hub.start_session())
    process = client.process()

    end_in_a_moment(client.agent)

    eventually(lambda: not process.is_running)
    assert hub.get(client.agent.path)["state"] == "ended"
