"""Calls that are held for a person's yes, at either URL."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.gateway.hosted.probes import ProbeClient
from tests.support.approvals import decider
from tests.support.one_url import messages_of
from tests.support.rules import rule

NOW = {"Prefer": "wait=0"}
OWN_URL, ONE_URL = "linear", ""
MAIN = {"branch": "main"}

at_either_url = pytest.mark.parametrize("at", [OWN_URL, ONE_URL], ids=["own", "one"])


def ask_about(hub, installation, *tools, **fields):
    """Has a rule ask about the tools, and lets the operator decide."""
    decider(hub).patch(installation["path"], {"rules": [rule("ask", *tools, **fields)]})


class Caller(ProbeClient):
    """A client of the server's own URL or of the one URL, which calls `push`."""

    def __init__(self, agent, at=OWN_URL, **options):
        super().__init__(agent, at, **options)

    def push(self, arguments=MAIN, params=None, **options):
        name = "push" if self.at else "linear__push"
        return self.rpc("tools/call", {"name": name, "arguments": arguments} | (params or {}), **options)

    def held(self, arguments=MAIN, **options):
        return Held(self.push(arguments, meta={"progressToken": "mine"}, stream=True, **options))


class Held:
    """A call whose first progress has come."""

    def __init__(self, response):
        self.response, self._messages = response, messages_of(response)
        assert response.headers["Content-Type"] == "text/event-stream", response.text
        self.progress = [next(self._messages)["params"]]
        self.id = self.progress[0]["message"].split("/")[-2]
        self.approval = {"id": self.id}

    def next_progress(self):
        return next(self._messages)["params"]

    def answer(self):
        """Waits for the end of the stream. None if that has no answer."""
        messages = list(self._messages)
        self.progress += [each["params"] for each in messages if each.get("method") == "notifications/progress"]
        answers = [each for each in messages if "method" not in each]
        assert len(answers) <= 1
        return answers[0] if answers else None

    def said(self):
        answer = self.answer()
        return answer["error"]["message"] if "error" in answer else answer["result"]["content"][0]["text"]


def in_background(work):
    pool = ThreadPoolExecutor(1)
    try:
        return pool.submit(work)
    finally:
        pool.shutdown(wait=False)
