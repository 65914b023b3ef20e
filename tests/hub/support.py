import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import mechanicalsoup
from prometheus_client.parser import text_string_to_metric_families

from tests.settings import ENVIRONMENT
from tests.support.hub import REPO, Hub
from tests.support.loopback import eventually
from tests.support.mcp_server import text_result
from tests.support.node import web

KEY, OTHER_KEY = "first-vault-key-" * 3, "other-vault-key-" * 3
SECRET_KEY = "the secret key that every node of this Hub shares, of a good length"
_PASSWORD = "a long way from here"


class OwnHub(Hub):
    """The operator of a Hub whose database the tests' ORM can't reach."""

    def __init__(self, node, under=(), token=None):
        """With a token, it is taken to have its Workspace already."""
        self.node, self.url, self.token = node, node.url, token
        if token:
            return
        self.token = node.hubctl("manage", "create_token", "operator", "--operator", under=under).stdout.split()[-1]
        self.post("workspaces/", {"name": "acme", "members": ["operator"]})
        self.post("repos/", {"name": REPO, "workspace": "acme"})

    stock = Hub.add


def join(node):
    """The browser of a new Hub's first operator."""
    return _submitted(node.first_operator_link, username="ada", password=_PASSWORD, repeated=_PASSWORD)


def sign_in(node):
    return _submitted(f"{node.url}/accounts/login/", login="ada", password=_PASSWORD)


def _submitted(url, **fields):
    browser = mechanicalsoup.StatefulBrowser(web(), {"features": "html.parser"})
    browser.open(url)
    browser.select_form("main form").set_input(fields)
    browser.submit_selected()
    return browser


def ask(person, node, path):
    return person.get(f"{node.url}/api/v1/{path}")


def status_of(node, path):
    return web().get(node.url + path, timeout=20).status_code


def scrape(node):
    """Each sample, as (name, labels, value)."""
    response = web().get(f"{node.url}/metrics", headers={"Authorization": f"Bearer {ENVIRONMENT['HUB_METRICS_TOKEN']}"})
    assert response.status_code == 200, response.text
    return [sample[:3] for family in text_string_to_metric_families(response.text) for sample in family.samples]


def total(samples, name, **labels):
    return sum(value for each, its, value in samples if each == name and labels.items() <= its.items())


def hold_open(visit, _):
    visit.begin_stream()
    visit.wait_until_the_caller_leaves()


@contextmanager
def call_under_way(server, call):
    """Yields a future of the reply, and the function that lets the server answer."""
    may_answer, before = threading.Event(), len(server.calls)

    def when_allowed(visit, message):
        may_answer.wait(60)
        visit.answer(200, text_result(message, "done"))

    server.on["tools/call"] = when_allowed
    with ThreadPoolExecutor() as threads:
        try:
            reply = threads.submit(call)
            eventually(lambda: len(server.calls) > before)
            del server.on["tools/call"]
            yield reply, may_answer.set
        finally:
            may_answer.set()


@contextmanager
def repeatedly(action, threads=2):
    """Yields the growing list of its results. An exception of it is raised at the end."""
    results, is_over = [], threading.Event()

    def repeat():
        while not is_over.is_set():
            results.append(action())

    with ThreadPoolExecutor(threads) as pool:
        runs = [pool.submit(repeat) for _ in range(threads)]
        try:
            eventually(lambda: results or any(run.done() for run in runs))
            yield results
        finally:
            is_over.set()
    for run in runs:
        run.result()
