"""A harness whose calls wait for its member's yes or no, under the Hub's default hold of 50 seconds."""

import json
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from examples.hub_api import HubApi
from tests.harnesses.desk import RUN_SECONDS, Desk
from tests.harnesses.members import MEMBERS
from tests.harnesses.model import WAIT_IF_OFFERED, Model
from tests.harnesses.plugin_features import WORKSPACE
from tests.harnesses.team import REPO
from tests.support.loopback import eventually
from tests.support.marketplace import write_files
from tests.support.node import HUBCTL
from tests.support.rules import rule

REASON = "Not before the release."
# Long enough for a second progress notification.
_THINKING_SECONDS = 4


class Decider:
    """The member, with a token from `create_token`. Each call is told apart by its argument `case`."""

    def __init__(self, team, name):
        self.team, self.name, self.api = team, name, HubApi(team.node.url, team.member_token(name))

    def waiting(self, case):
        def found():
            rows = self.api.get("approvals/?state=waiting")["results"]
            return next((each for each in rows if each["arguments"] == self.arguments(case)), None)

        return eventually(found, RUN_SECONDS)

    def decide(self, case, decision, **body):
        """Returns whether the call had not reached a server before."""
        approval = self.waiting(case)
        time.sleep(_THINKING_SECONDS)
        was_held = self.times_run(case) == 0
        self.api.post(f"approvals/{approval['id']}/{decision}/", body)
        return was_held

    def arguments(self, case):
        return {"case": f"{self.name}-{case}"}

    def times_run(self, case):
        calls = (json.loads(seen.body) for server in self.team.servers.values() for seen in server.calls)
        return sum(each["params"].get("arguments") == self.arguments(case) for each in calls)


def check_approvals(harness, team):
    """Yields each fact, and whether it holds."""
    member, person = MEMBERS[harness], Decider(team, f"asked-by-{harness}")
    with tempfile.TemporaryDirectory() as root, Model() as model, _asking(team), ThreadPoolExecutor(1) as pool:
        desk = Desk(harness, Path(root), model, f"{harness}-approvals")
        write_files(desk.home, member.files(model))
        desk.run("git", "init", "--quiet").check_returncode()
        desk.run(HUBCTL, "login", team.node.url, stdin=team.member_token(person.name)).check_returncode()
        echo, recall = member.tool("", "linear", "echo"), member.tool("demo", "legacy", "recall")

        def start(label, calls, *flags):
            command = [HUBCTL, "run", harness, "--repo", REPO, *flags, "--", *member.headless, "Go."]
            return pool.submit(desk.agent, label, calls, *command)

        cases = [(echo, "yes"), (echo, "no"), (recall, "sse")]
        run = start("decided", [(tool, person.arguments(case)) for tool, case in cases])
        held = [person.decide("yes", "approve"), person.decide("no", "deny", reason=REASON)]
        held.append(person.decide("sse", "approve"))
        heard = run.result()[1]
        yield "A call waits for a yes, and runs once", held[0] and "echo ran" in heard and person.times_run("yes") == 1
        yield "A no reaches the model, with its reason", REASON in heard and person.times_run("no") == 0
        yield "A call to an sse server waits too", held[2] and "recall ran" in heard and person.times_run("sse") == 1

        run = start("resent", [(echo, person.arguments("late"))] * 2)
        link = f"/approvals/{person.waiting('late')['id']}/"
        was_told = eventually(lambda: run.done() or any(link.encode() in each.body for each in model.seen), RUN_SECONDS)
        was_held = was_told and not run.done() and person.decide("late", "approve")
        heard = run.result()[1]
        has_run = was_held and "echo ran" in heard and person.times_run("late") == 1
        yield (
            "After 50 s the model gets the link, and its resend takes the yes",
            has_run and "approval_pending" in heard,
        )

        searching = (
            member.tool("", "hub", "call_tool"),
            {"name": "linear__echo", "arguments": person.arguments("one")},
        )
        run = start("search", [searching], "--search")
        was_held = person.decide("one", "approve")
        yield "A call through call_tool waits for a yes", was_held and "echo ran" in run.result()[1]

        # That server's timeout is 2 s.
        command = [HUBCTL, "run", harness, "--workspace", WORKSPACE, "--", *member.headless, "Go."]
        heard = desk.agent("timeout", [(member.tool("fussy", "far", "stall"), {})], *command)[1]
        yield "The model gets the link before a server's own timeout", "approval_pending" in heard

        command = [HUBCTL, "run", harness, "--repo", REPO, "--", *member.interactive(desk)]
        calls = [WAIT_IF_OFFERED, (echo, person.arguments("terminal"))]
        run = pool.submit(desk.agent_in_terminal, calls, "echo ran", *command)
        link = f"/approvals/{person.waiting('terminal')['id']}/"
        yield "In a terminal, a call waits for a yes", person.decide("terminal", "approve") and run.result()
        is_shown = link.encode() in (desk.results / "screen.txt").read_bytes()
        yield "The terminal shows the link while it waits", is_shown if harness == "claude" else is_shown or None


@contextmanager
def _asking(team):
    paths = [f"installations/{each['id']}/" for each in team.api.get("installations/")["results"]]
    for path in paths:
        team.api.request("PATCH", path, {"rules": [rule("ask", "echo", "recall", "stall")]})
    yield
    for path in paths:
        team.api.request("PATCH", path, {"rules": []})
