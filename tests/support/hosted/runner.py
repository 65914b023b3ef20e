"""A real `hubctl runner`, and the Hub's side of its API."""

import json
import secrets
import tempfile
import threading
from contextlib import suppress
from functools import cache
from http.client import HTTPConnection, HTTPException
from socket import SHUT_RDWR

import msgspec
import requests

from formats.hosted import runner_api as api
from formats.hosted.program import Program
from tests.support.agent import MCP_HEADERS, Reply
from tests.support.hosted.registry import shared_registry
from tests.support.loopback import eventually
from tests.support.node import HUBCTL, _Process, web
from tests.support.ports import free_port

TOKEN = secrets.token_hex(32)
CLIENT = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "a test", "version": "1"}}
_resolutions = {}


@cache
def _shared_cache():
    return tempfile.TemporaryDirectory()


class Runner(_Process):
    """Keywords in capitals are settings. The runners of one test process share their builds."""

    def __init__(self, *flags, wait=True, under=(), **environment):
        self.port = free_port()
        self.url = f"{'https' if '--tls-cert' in flags else 'http'}://127.0.0.1:{self.port}"
        usual = {"HUB_RUNNER_TOKEN": TOKEN, "HUB_RUNNER_CACHE_DIR": _shared_cache().name, **shared_registry().settings}
        super().__init__([*under, HUBCTL, "runner", "--port", str(self.port), *flags], usual | environment, wait)

    @property
    def settings(self):
        """For a Hub that uses it."""
        return {"HUB_RUNNER_URL": self.url, "HUB_RUNNER_TOKEN": TOKEN}

    def request(self, method, path, body=None, headers=None, **options):
        data = body if body is None or isinstance(body, bytes) else msgspec.json.encode(body)
        headers = {"Authorization": f"Bearer {TOKEN}"} | (headers or {})
        return web().request(method, self.url + path, data=data, headers=headers, timeout=120, **options)

    @property
    def running(self):
        return self.request("GET", api.STATUS_PATH).json()["running"]

    def resolution(self, package="probe", registry="npm"):
        if (package, registry) not in _resolutions:
            reply = self.request("POST", api.RESOLVE_PATH, api.Wanted(Program(registry, package)))
            assert reply.ok, reply.text
            _resolutions[package, registry] = msgspec.json.decode(reply.content, type=api.Resolution)
        return _resolutions[package, registry]

    def _is_up(self):
        return b"The runner listens" in self._log.read_bytes()[self._logged_before :]


class Lease:
    """An open lease, whose Events gather in `events`. By default it is a new Session's, on a new Installation."""

    def __init__(self, runner, program=None, lock=None, *, key=None, wait=True, **fields):
        probe = None if program and lock else runner.resolution()
        usual = {"values": {}, "session": secrets.token_hex(8), "installation": secrets.token_hex(8)}
        self.launch = api.Launch(program or probe.program, lock or probe.lock, **usual | fields)
        self.runner, self.key, self.events = runner, key or secrets.token_hex(8), []
        self._connection = HTTPConnection("127.0.0.1", runner.port)
        headers = {"Authorization": f"Bearer {TOKEN}", api.KEY_HEADER: self.key}
        self._connection.request("POST", api.LEASE_PATH, msgspec.json.encode(self.launch), headers)
        self._socket = self._connection.sock
        self._reader = threading.Thread(target=self._read, args=[self._connection.getresponse()], daemon=True)
        self._reader.start()
        if wait:
            eventually(lambda: self.events, 120)
            assert self.events[0].kind == "ready", self.events[0].text

    @property
    def has_ended(self):
        return not self._reader.is_alive()

    def told(self, kind):
        return "\n".join(event.text for event in self.events if event.kind == kind)

    def client(self, **params):
        """A legacy client that has made its handshake."""
        client = McpClient(self.runner, self.key)
        reply = client.initialize(**params)
        assert client.session_id, reply.text
        return client

    def plain_client(self):
        return McpClient(self.runner, self.key)

    def close(self):
        with suppress(OSError):
            self._socket.shutdown(SHUT_RDWR)
        self._reader.join()
        self._connection.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def _read(self, response):
        with suppress(OSError, HTTPException), response:
            for line in response:
                if (event := msgspec.json.decode(line, type=api.Event)).kind != "heartbeat":
                    self.events.append(event)


class McpClient:
    """Talks to /mcp as the Gateway does."""

    def __init__(self, runner, key, session_id=None, version="2025-11-25"):
        self.runner, self.key, self.session_id, self.version = runner, key, session_id, version

    def request(self, method, body=None, headers=None, **options):
        own = {api.KEY_HEADER: self.key, "Mcp-Session-Id": self.session_id, "MCP-Protocol-Version": self.version}
        return self.runner.request(method, api.MCP_PATH, body, MCP_HEADERS | own | (headers or {}), **options)

    def post(self, body, **options):
        reply = Reply(self.request("POST", body, **options))
        reply.fault = reply.headers.get(api.FAULT_HEADER)
        return reply

    def rpc(self, method, params=None, request_id=1, **options):
        return self.post({"jsonrpc": "2.0", "id": request_id, "method": method, "params": params or {}}, **options)

    def initialize(self, **params):
        reply = self.rpc("initialize", CLIENT | params)
        self.session_id = reply.headers.get("Mcp-Session-Id")
        return reply

    def run(self, code, **options):
        """The reply to the probe's tool `run`."""
        return self.post(run_request(code), **options)

    def value(self, code):
        return json.loads(self.run(code).said)

    def stream(self, body=None):
        """A GET, or a POST whose reply is a stream. Returns once that has begun."""
        return Stream(self.request("POST" if body else "GET", body, stream=True))


def run_request(code, request_id=1, **meta):
    params = {"name": "run", "arguments": {"code": code}} | ({"_meta": meta} if meta else {})
    return {"jsonrpc": "2.0", "id": request_id, "method": "tools/call", "params": params}


class Stream:
    """`next` gives its next message, and the loop ends when the stream does."""

    def __init__(self, response: requests.Response):
        assert response.headers["Content-Type"] == "text/event-stream", response.text
        self._response, self._lines = response, response.iter_lines(None)

    def __iter__(self):
        return self

    def __next__(self):
        while not (line := next(self._lines)).startswith(b"data:"):
            pass
        return json.loads(line[5:])

    def close(self):
        self._response.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()
