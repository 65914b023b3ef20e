"""Random plugin versions, mounts, restrictions and Sessions, against a model that knows what each version holds."""

import json
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import count

import pytest
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from installations.models import Installation
from plugins import workspace_plugins
from plugins.servers import server_ids
from tests.plugins.offline import URLS, offline_team
from tests.support.marketplace import local, plugin, remote

pytestmark = pytest.mark.slow

PLUGINS = ["kit", "other"]
NAMES = ["a", "A", "b", "c", "d"]
VARIABLES = [f"KEY_{number}" for number in range(6)]
# The ways to declare a remote server that names a variable. Only the first gives one that the Hub can use.
FORMS = {
    "usable": lambda url, variable: remote(url, variable),
    "no url": lambda url, variable: remote("", variable),
    "in the url": lambda url, variable: remote(f"{url}?key=${{{variable}}}"),
    "unknown type": lambda url, variable: remote(url, variable, type="ws"),
}
EDITS = [*["rename", "leave out"] * 2, "move", "drop", "add", "new variable", "refused", "unparsable"]


@dataclass(frozen=True)
class Server:
    url: str
    variable: str
    form: str = "usable"


@dataclass(frozen=True)
class Version:
    servers: dict[str, Server]
    local_variable: str = VARIABLES[-1]
    fault: str = ""

    @property
    def remote_variables(self):
        return {server.variable for server in self.servers.values()}

    def files(self):
        declared = {name: FORMS[each.form](each.url, each.variable) for name, each in self.servers.items()}
        variable = "HUB_TOKEN" if self.fault == "refused" else self.local_variable
        text = json.dumps(declared | {"files": local(KEY=f"${{{variable}}}")})
        return plugin(files={".mcp.json": text + ("," if self.fault == "unparsable" else "")})

    def edited(self, edit, dice):
        servers = dict(self.servers)
        name, free = dice.choice(sorted(servers) or ["a"]), [each for each in NAMES if each not in servers]
        if free and (edit == "add" or not servers):
            servers[dice.choice(free)] = Server(dice.choice(URLS), dice.choice(VARIABLES))
        elif free and edit == "rename":
            servers[dice.choice(free)] = servers.pop(name)
        elif edit == "move":
            servers[name] = replace(servers[name], url=dice.choice(URLS))
        elif edit == "drop":
            del servers[name]
        elif edit != "rename":
            form = dice.choice(sorted(FORMS)) if edit == "leave out" else servers[name].form
            servers[name] = replace(servers[name], variable=dice.choice(VARIABLES), form=form)
        return Version(servers, fault=edit if edit in ("refused", "unparsable") else "")


@dataclass(frozen=True)
class Served:
    """One remote server of a version in use, and what limits it: a unique allowed tool, or a replacement."""

    name: str
    url: str
    installation: int | None
    limit: str


class Team(RuleBasedStateMachine):
    def __init__(self, operator, reached):
        super().__init__()
        self.stack, self.reached, self.numbers = ExitStack(), reached, count()
        self.team = self.stack.enter_context(offline_team(operator))
        self.versions, self.last_fetched, self.unread = {}, {}, set()
        # By plugin, the remote variables of the last version that was read whole, and of those refused since.
        self.fetched_names = {}
        self.values, self.credentials, self.given = {}, set(), set()
        # By plugin, as of the last step. And what that step showed a maintainer, or had them choose.
        self.served, self.in_use, self.previewed, self.chosen = {}, {}, {}, set()
        self.running = None

    def teardown(self):
        self.stack.close()

    # What people do

    @initialize(dice=st.randoms(use_true_random=True))
    def begin(self, dice):
        self.dice = dice
        first = Version({"a": Server(URLS[0], VARIABLES[0]), "b": Server(URLS[1], VARIABLES[0])})
        self.publish("main", dict.fromkeys(PLUGINS, first))
        self.team.branches["next"] = self.team.branches["main"]
        self.put("kit", follow=dice.random() < 0.5)
        self.team.restrict("kit-a", qualifier="stand-in", allowed_tools=["first_tool"])
        self.put("kit", replace={"b": "stand-in"})

    @rule(roll=st.integers(0, 2**32))
    def act(self, roll):
        """One rule, because Hypothesis turns some rules off in each run, and the faults need all of them."""
        self.dice.seed(roll + self.dice.getrandbits(32))
        steps = {self.push: 7, self.mount: 4, self.decide: 1, self.set_up: 3, self.restrict: 2, self.start: 1}
        [step] = self.dice.choices(list(steps), list(steps.values()))
        step(self.dice.choice([each.name for each in workspace_plugins.plugins()]))

    def push(self, name):
        branch = self.team.plugin(name).ref or "main"
        # Renames matter most early on, while the first restrictions stand.
        edit = "rename" if len(self.versions) < 4 and self.dice.random() < 0.6 else self.dice.choice(EDITS)
        heads = self.versions[self.team.branches[branch]]
        self.publish(branch, heads | {name: heads[name].edited(edit, self.dice)})
        self.team.check(name)
        self.note_fetch(name)
        if self.dice.random() < 0.5:
            self.decide(name)

    def mount(self, _):
        variable = self.dice.choice(VARIABLES)
        self.values[variable] = f"value number {next(self.numbers)}"
        self.team.mount(variable, self.values[variable])
        self.note_credentials()
        self.start(_)

    def decide(self, _):
        for waiting in workspace_plugins.plugins().exclude(waiting=None):
            if self.dice.random() < 0.3:
                self.team.decline(waiting.name)
                self.reached["a version is declined"] += 1
                continue
            shown = self.team.preview(waiting.name)
            self.previewed[waiting.name] = str([shown.all_warnings, [each.titles for each in shown.clears]])
            self.team.confirm(waiting.name)

    def restrict(self, name):
        unlimited = [each.installation for each in self.served.get(name, []) if not each.limit]
        for installation in Installation.objects.filter(pk__in=unlimited):
            self.team.restrict(installation.qualifier, allowed_tools=[f"tool_{next(self.numbers)}_"])

    def set_up(self, name):
        if not workspace_plugins.plugins().filter(name="other").exists():
            self.team.is_down = self.dice.random() < 0.6
            self.put("other", ref=self.team.plugin().ref)
            self.team.is_down = False
        elif self.dice.random() < 0.3:
            self.put(name, follow=not self.team.plugin(name).follow)
        else:
            self.chosen.add(name)
            self.put(name, ref="" if self.team.plugin(name).ref else "next")

    def start(self, _):
        session = self.team.start_session()
        launch = self.launch(session)
        self.running = session, self.gateway_servers(launch)
        self.check_environment(launch)

    # The model

    def launch(self, session):
        launch = self.team.launch(session)
        assert self.credentials.isdisjoint(launch.environment.values())
        self.had, self.given = self.given, self.given | set(launch.environment.values())
        return launch

    def publish(self, branch, versions):
        self.versions[self.team.publish(branch, **{name: each.files() for name, each in versions.items()})] = versions

    def put(self, name, **fields):
        before = {each.name: (each.ref, each.reads_done) for each in workspace_plugins.plugins()}
        self.team.put(name, **fields)
        for each in workspace_plugins.plugins():
            ref, reads = before.get(each.name, (None, 0))
            self.unread |= {each.name} if ref != each.ref else set()
            if each.reads_done > reads and not self.team.is_down:
                self.note_fetch(each.name)

    def note_fetch(self, name):
        fetched = self.versions[self.team.branches[self.team.plugin(name).ref or "main"]][name]
        self.last_fetched[name] = fetched
        earlier = self.fetched_names.get(name, set()) if fetched.fault else set()
        self.fetched_names[name] = earlier | (set() if fetched.fault == "unparsable" else fetched.remote_variables)
        self.unread -= set() if fetched.fault else {name}
        self.note_credentials()

    def versions_in_use(self):
        return [self.versions[each.current.commit][each.name] for each in workspace_plugins.plugins() if each.current]

    def named(self):
        return set().union(*(each.remote_variables for each in self.versions_in_use()), *self.fetched_names.values())

    def note_credentials(self):
        self.credentials |= {self.values[variable] for variable in self.named() & self.values.keys()}

    def serving(self, row):
        own = {each.server_id: each for each in Installation.objects.all()}
        ids = server_ids(row, row.current)
        for name, server in self.versions[row.current.commit][row.name].servers.items():
            if server.form == "usable" and name in row.replace:
                yield Served(name, server.url, None, f"replacement by {row.replace[name]}")
            elif server.form == "usable" and (installed := own.get(ids[name])):
                yield Served(name, server.url, installed.pk, "".join(installed.allowed_tools or ()))

    @staticmethod
    def gateway_servers(launch):
        return {(each.name, server.name, server.url) for each in launch.plugins for server in each.gateway_servers}

    # What must hold

    def check_environment(self, launch):
        named, in_use = self.named(), self.versions_in_use()
        assert named <= set(launch.withheld)
        unparsed = {name for each in self.last_fetched.values() if each.fault for name in each.remote_variables}
        for variable, value in self.values.items():
            is_vouched_for = value in self.had or any(variable == each.local_variable for each in in_use)
            if value in self.credentials:
                is_listed = any(f"had the value of the secret {variable}" in each for each in launch.warnings)
                assert is_listed == (value in self.given)
                servers = [server for each in in_use for server in each.servers.values() if server.variable == variable]
                self.reached["a credential that agents had is listed"] += is_listed
                self.reached["a credential of a version not in use is withheld"] += not servers
                is_left_out = bool(servers) and all(each.form != "usable" for each in servers)
                self.reached["a credential of a left-out server is withheld"] += is_left_out
            elif (self.unread or variable in unparsed) and not is_vouched_for:
                assert variable not in launch.environment
                self.reached["an unread plugin holds a mount back"] += 1
            elif not any(each.fault for each in self.last_fetched.values()):
                assert launch.environment[variable] == value
                self.reached["a mount is given"] += 1

    @invariant()
    def nothing_is_lost_unseen(self):
        in_use_before = dict(self.in_use)
        for row in workspace_plugins.plugins().exclude(current=None):
            before, after = self.served.get(row.name, []), list(self.serving(row))
            declared = self.in_use[row.name].servers if row.name in self.in_use else {}
            self.check_restrictions(before, after, self.previewed.get(row.name, ""), declared)
            now = self.versions[row.current.commit][row.name]
            if self.in_use.get(row.name, now) != now and self.served[row.name] != after:
                assert row.follow or row.name in self.previewed or row.name in self.chosen
            self.reached["a follow waits"] += bool(row.follow and row.waiting)
            self.reached["a sibling's version waits"] += bool(self.chosen - {row.name} and row.waiting)
            self.served[row.name], self.in_use[row.name] = after, now
        if any("the Installation itself" in each for each in self.previewed.values()):
            self.running = None
        elif self.running and self.in_use != in_use_before:
            session, had = self.running
            assert self.gateway_servers(self.launch(session)) == had
        self.previewed, self.chosen = {}, set()

    def check_restrictions(self, before, after, previewed, declared):
        for old in before:
            if old.installation and old.installation not in [each.installation for each in after]:
                assert "the Installation itself" in previewed
                # A server that was declared before carries itself on, even if it had no Installation then.
                made = [each for each in after if each.name not in declared]
                made = [each for each in made if each.installation not in [None, *(was.installation for was in before)]]
                assert not any(each.url == old.url or each.name.lower() == old.name.lower() for each in made)
            if not old.limit:
                continue
            was_beside = [(each.name.lower(), each.url) for each in before if each is not old]
            alike = [each for each in after if each.url == old.url and (each.name.lower(), each.url) not in was_beside]
            heirs = [each for each in after if each.limit == old.limit]
            if not heirs or any(each.limit != old.limit for each in alike):
                assert old.limit in previewed
                self.reached["a lost restriction is previewed"] += 1
            elif old.name not in [each.name for each in heirs]:
                self.reached["a renamed server keeps its " + ("limit" if old.installation else "replacement")] += 1


def test_no_remote_credential_reaches_an_agent_and_no_restriction_is_lost_unseen(hub):
    reached = Counter()
    quick = settings(
        max_examples=12,
        stateful_step_count=30,
        deadline=None,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )

    run_state_machine_as_test(seed(1)(lambda: Team(hub.user, reached)), settings=quick)

    # Each of the states that `reached` counts has come up.
    assert len(+reached) == 11, reached
