"""Random Upgrades, value changes, Restarts, sleeps and calls, against a real Hub and three origins."""

import re
from collections import Counter
from itertools import count

import pytest
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from tests.support.loopback import eventually
from tests.support.mcp_server import McpServer
from tests.support.packages import SERVER_ID, header_secrets

pytestmark = pytest.mark.slow

QUALIFIERS = ["one", "two"]
ORIGINS = st.integers(0, 2)
# Each key's header. These drop, rename, swap and recase them.
SECRETS = st.sampled_from(
    [
        {"a": "X-First"},
        {"a": "x-first"},
        {"a": "X-Second"},
        {"b": "X-First"},
        {"a": "X-First", "b": "X-Second"},
        {"a": "X-Second", "b": "X-First"},
    ]
)
AGENTS = st.integers(0, 1)


class Team(RuleBasedStateMachine):
    """A definition is modelled as its set of places: (origin, key, header)."""

    def __init__(self, hub, servers, entered_for, outcomes):
        super().__init__()
        self.hub, self.servers, self.outcomes = hub, servers, outcomes
        self.numbers = count(1)
        # Shared by all runs: a check that one run asked for may arrive during the next.
        self.entered_for = entered_for
        self.held = {qualifier: {} for qualifier in QUALIFIERS}

    @initialize(origin=ORIGINS, secrets=SECRETS)
    def set_up(self, origin, secrets):
        for server in self.servers:
            server.seen.clear()
        self.upgrade(origin, secrets)
        self.paths = {qualifier: self.hub.install(name=qualifier)["path"] for qualifier in QUALIFIERS}
        self.agents = [self.hub.start_session() for _ in range(2)]
        # None while it is Asleep.
        self.pinned = [self.current] * 2
        for qualifier in QUALIFIERS:
            self.enter_values(qualifier)

    def teardown(self):
        self.hub.request("DELETE", f"servers/{SERVER_ID}/")

    def upgrade(self, origin, secrets):
        headers = [{"key": key, "title": key, "header": header} for key, header in secrets.items()]
        # From this process, so that the Gateway hears of it late, as it would from another node.
        self.hub.stock(self.servers[origin].url, f"{next(self.numbers)}.0.0", auth=header_secrets(*headers))
        self.origin, self.secrets = origin, secrets
        self.current = {(origin, key, header.lower()) for key, header in secrets.items()}
        for qualifier, values in self.held.items():
            self.held[qualifier] = {place: value for place, value in values.items() if place in self.current}

    @rule(origin=ORIGINS, refilled=st.sampled_from(QUALIFIERS))
    def move(self, origin, refilled):
        self.upgrade(origin, self.secrets)
        self.enter_values(refilled)

    @rule(secrets=SECRETS)
    def change_secrets(self, secrets):
        self.upgrade(self.origin, secrets)

    @rule(qualifier=st.sampled_from(QUALIFIERS))
    def enter_values(self, qualifier):
        values = {place: f"value-{n}-end" for n, place in enumerate(sorted(self.current), len(self.entered_for))}
        self.entered_for |= {value: (origin, header) for (origin, _, header), value in values.items()}
        self.held[qualifier] = values
        self.hub.patch(self.paths[qualifier], {"values": {key: value for (_, key, _), value in values.items()}})

    @rule(qualifier=st.sampled_from(QUALIFIERS))
    def clear_a_value(self, qualifier):
        place = min(self.current)
        self.held[qualifier].pop(place, None)
        self.hub.patch(self.paths[qualifier], {"values": {place[1]: None}})

    @rule(agent=AGENTS)
    def restart(self, agent):
        self.hub.post(self.agents[agent].path + "restart/")
        self.pinned[agent] = self.current

    @rule(agent=AGENTS)
    def sleep(self, agent):
        self.hub.post(self.agents[agent].path + "sleep/")
        self.pinned[agent] = None

    @rule(agent=AGENTS, qualifier=st.sampled_from(QUALIFIERS))
    def call(self, agent, qualifier):
        places = self.pinned[agent] = self.pinned[agent] or self.current
        held = self.held[qualifier]
        missing = places - held.keys()
        expected = {None} if not missing else {"restart_needed"}
        if missing and missing <= self.current:
            # Which of the two depends on whether some Upgrade in between had dropped it.
            expected.add("needs_value")

        def answers_as_modelled():
            error = self.agents[agent].call(qualifier=qualifier).error
            self.outcomes[error or min(places)[0]] += 1
            self.no_value_has_strayed()
            return error in expected

        eventually(answers_as_modelled)
        for place in () if missing else places:
            assert self.servers[place[0]].calls[-1].headers[place[2]] == held[place]

    @invariant()
    def running_sessions_get_their_own_values_or_a_refusal(self):
        for agent, qualifier in enumerate(QUALIFIERS):
            if self.pinned[agent]:
                self.call(agent, qualifier)

    @invariant()
    def no_value_has_strayed(self):
        for origin, server in enumerate(self.servers):
            for seen in list(server.seen):
                for header, text in [*seen.headers.items(), ("the URL or body", f"{seen.path}{seen.body}")]:
                    for value in re.findall(r"value-\d+-end", text):
                        assert self.entered_for[value] == (origin, header.lower()), f"{value} strayed"


def test_no_value_arrives_at_an_origin_or_under_a_header_that_it_was_not_entered_for(hub, closing):
    servers, entered_for, outcomes = [closing(McpServer()) for _ in range(3)], {}, Counter()
    for server in servers:
        hub.approve(server.origin)
    quick = settings(
        max_examples=3,
        stateful_step_count=25,
        phases=[Phase.generate],
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )

    run_state_machine_as_test(seed(3)(lambda: Team(hub, servers, entered_for, outcomes)), settings=quick)

    assert outcomes.keys() == {0, 1, 2, "restart_needed", "needs_value"}, "each origin answered, and both refusals came"
