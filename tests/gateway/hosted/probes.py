"""Runs code in the hosted `probe` server, and finds its processes from outside the sandbox."""

import json
import secrets
from contextlib import suppress
from pathlib import Path

from tests.support.agent import Reply
from tests.support.hosted.hub import set_up_hosted
from tests.support.hub import SECRET
from tests.support.one_url import OneUrlClient, messages_of

KEY = {"key": "apiKey", "title": "API key", "env": "API_KEY"}
# Tells the client that the call has begun, and never answers.
HANG = """
server.send({method: "notifications/progress", params: {progressToken: params._meta.progressToken, progress: 1}});
await new Promise(() => {});
"""


def set_up_probe(hub, **fields):
    return set_up_hosted(hub, values={"apiKey": SECRET}, secrets=[KEY], **fields)


class ProbeClient(OneUrlClient):
    """A client of the server's own URL, or with `at=""` of the one URL."""

    def __init__(self, agent, at="probe", **options):
        self.at = at
        super().__init__(agent, **options)

    def request(self, method, body=None, headers=None, node=None, **options):
        agent = self.agent.through(node) if node else self.agent
        return agent.request(method, body, self.headers | (headers or {}), qualifier=self.at, **options)

    def run(self, code, **options):
        return self.call("run" if self.at else "probe__run", {"code": code}, **options)

    def value_of(self, code, **options):
        reply = self.run(code, **options)
        assert not reply.message["result"].get("isError"), reply.text
        return json.loads(reply.said)

    def process(self, **options):
        """The process that serves this client, which is started if need be."""
        title = f"p{secrets.token_hex(6)}"
        self.value_of(f"process.title = '{title}'", **options)
        assert pids_showing(title)
        return Process(title)

    def hanging_call(self, **options):
        """Returns once the call has begun. Calling what it returns waits for the words of the call's answer."""
        response = self.run(HANG, meta={"progressToken": 1}, stream=True, **options)
        if "event-stream" not in response.headers["Content-Type"]:
            raise AssertionError(Reply(response).text)
        messages = messages_of(response)
        assert next(messages)["method"] == "notifications/progress"
        return lambda: next(messages)["result"]["content"][0]["text"]


class Process:
    def __init__(self, title):
        self.title = title

    @property
    def is_running(self):
        return bool(pids_showing(self.title))


def pids_showing(text):
    """Those of the machine's processes that have it in their command line."""
    found = []
    for file in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            found += [int(file.parent.name)] if text.encode() in file.read_bytes() else []
    return found
