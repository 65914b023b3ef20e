"""An Upgrade, what it clears and its log entries are one transaction."""

import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from subprocess import PIPE, Popen
from threading import Barrier

import pytest

from changelog.models import Entry
from installations.models import Value
from packages.models import Draft, Revision, Server
from tests.installations.upgrades import dying_confirmer
from tests.support.hub import Person
from tests.support.packages import package
from workspaces.models import User

pytestmark = [pytest.mark.slow, pytest.mark.both_databases]

MOVED = "https://moved.example/mcp"


@pytest.fixture(autouse=True)
def _two_installations(hub):
    hub.stock("https://mcp.linear.example/mcp")
    for name in ["One", "Two"]:
        hub.install(name=name, values={"apiKey": "the-key"})


def state():
    logged = Entry.objects.filter(text__regex="^(upgraded|cleared)").count()
    return Server.objects.get().revision.version, Revision.objects.count(), Value.objects.count(), logged


UNTOUCHED = ("1.0.0", 1, 2, 0)


def whole(version):
    return version, 2, 0, 5


@pytest.mark.parametrize("same_draft", [False, True], ids=["two Drafts", "one request"])
def test_two_people_confirming_at_once_make_one_upgrade(hub, second_node, same_draft):
    people = [hub, Person(second_node.url, User.objects.create(username="other", is_operator=True))]
    if same_draft:
        mia = hub.person("mia")
        path = f"drafts/{mia.upload(package(MOVED, '2.0.0'))['id']}/"
        mia.refused("POST", path + "confirm/", status=403)
        drafts = [person.get(path) for person in people]
    else:
        drafts = [person.upload(package(MOVED, f"{major}.0.0")) for major, person in enumerate(people, 2)]
    together = Barrier(2)

    def confirm(person, draft):
        together.wait()
        return person.request("POST", f"drafts/{draft['id']}/confirm/")

    with ThreadPoolExecutor() as pool:
        winner, loser = sorted(pool.map(confirm, people, drafts), key=lambda reply: reply.status_code)

    assert (winner.status_code, loser.status_code) == (200, 404 if same_draft else 409)
    assert state() == whole(winner.json()["version"])


def test_a_process_killed_after_any_write_of_an_upgrade_leaves_none_of_it(hub):
    draft = hub.upload(package(MOVED, "2.0.0"))
    command = [sys.executable, dying_confirmer.__file__, draft["id"]]

    with Popen(command, stdin=PIPE, stdout=PIPE, text=True, env=hub.node.environment) as confirmer:
        for writes in count(1):
            print(writes, file=confirmer.stdin, flush=True)
            if (status := int(confirmer.stdout.readline())) != -signal.SIGKILL:
                break
            assert state() == UNTOUCHED and Draft.objects.exists(), f"killed after {writes} writes"

    assert status == 0 and writes > 10
    assert state() == whole("2.0.0") and not Draft.objects.exists()
