"""The runner's HTTP API, which formats/hosted/runner_api.py describes."""

from __future__ import annotations

import asyncio
import hmac
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar, get_args

import msgspec
from aiohttp import web

from formats.hosted import runner_api as api
from formats.hosted.program import Registry
from formats.refusal import Refusal
from runner.bridge.endpoint import Endpoint
from runner.bridge.messages import BadMessage
from runner.bridge.replies import json_response
from runner.faults import FaultError
from runner.leases.table import Leases
from runner.resources import Resources

HEALTH_PATH = "/healthz"
# The Gateway's own limit, with room for what the one URL adds to a request.
MAX_BODY_BYTES = 17 * 1024 * 1024
MAX_KEY_LENGTH = 256
_TIDY_EVERY_SECONDS = 1

Handler = Callable[[web.BaseRequest], Awaitable[web.StreamResponse]]
Body = TypeVar("Body")


class App:
    def __init__(self, resources: Resources) -> None:
        self._resources = resources
        self._authorization = f"Bearer {resources.settings.token}".encode()
        self._leases = Leases(resources)
        self._endpoint = Endpoint(self._leases)
        self._routes: dict[tuple[str, str], Handler] = {
            ("POST", api.MCP_PATH): self._post_mcp,
            ("GET", api.MCP_PATH): self._get_mcp,
            ("DELETE", api.MCP_PATH): self._delete_mcp,
            ("POST", api.LEASE_PATH): self._lease,
            ("GET", api.STATUS_PATH): self._status,
            ("POST", api.RESOLVE_PATH): self._resolve,
            ("POST", api.LATEST_PATH): self._latest,
        }

    async def handle(self, request: web.BaseRequest) -> web.StreamResponse:
        path = request.path
        if path == HEALTH_PATH and request.method in ("GET", "HEAD"):
            return web.Response(text="ok\n")
        given = request.headers.get("Authorization", "").encode(errors="replace")
        if not hmac.compare_digest(given, self._authorization):
            refusal = web.Response(status=401, text="This needs the runner's HUB_RUNNER_TOKEN.")
            refusal.force_close()
            return refusal
        if (handler := self._routes.get((request.method, path))) is None:
            return web.Response(status=404, text="The runner has no such route.")
        try:
            return await handler(request)
        except FaultError as error:
            return error.as_response()
        except BadMessage as error:
            return json_response(error.status, error.body)
        except Refusal as refusal:
            return json_response(422, msgspec.json.encode(refusal.as_data()))
        except ConnectionError:
            # The Hub has hung up. As an error, aiohttp would log it.
            raise asyncio.CancelledError from None

    async def keep_tidy(self) -> None:
        """One timer for all processes and leases, so that a call sets none."""
        while True:
            await asyncio.sleep(_TIDY_EVERY_SECONDS)
            now = time.monotonic()
            self._resources.capacity.stop_idle(now)
            self._leases.end_unused(now)
            self._endpoint.forget_unused(now)

    def close(self) -> None:
        """Kills every process, and ends every lease and stream."""
        self._leases.close()
        self._endpoint.close()

    async def _post_mcp(self, request: web.BaseRequest) -> web.StreamResponse:
        return await self._endpoint.post(request, _key(request), await request.read())

    async def _get_mcp(self, request: web.BaseRequest) -> web.StreamResponse:
        return await self._endpoint.get(request, _key(request))

    async def _delete_mcp(self, request: web.BaseRequest) -> web.StreamResponse:
        return self._endpoint.delete(request, _key(request))

    async def _lease(self, request: web.BaseRequest) -> web.StreamResponse:
        key, launch = _key(request), await _body(request, api.Launch)
        self._resources.own_addresses.add_node(launch.hub_addresses, request.remote)
        return await self._leases.serve(request, key, launch)

    async def _status(self, _: web.BaseRequest) -> web.StreamResponse:
        sandbox = self._resources.sandbox
        problems = (
            {} if sandbox.problem else {each: self._resources.builds.problem(each) for each in get_args(Registry)}
        )
        status = api.Status(
            sandbox_problem=sandbox.problem,
            registry_problems={name: problem for name, problem in problems.items() if problem},
            node_version=sandbox.node.version,
            python_version=sandbox.python.version,
            running=len(self._resources.capacity.processes),
            max_running=self._resources.settings.max_running,
        )
        return json_response(200, msgspec.json.encode(status))

    async def _resolve(self, request: web.BaseRequest) -> web.StreamResponse:
        resolution = await self._resources.builds.resolve(await _body(request, api.Wanted))
        return json_response(200, msgspec.json.encode(resolution))

    async def _latest(self, request: web.BaseRequest) -> web.StreamResponse:
        latest = await self._resources.builds.latest(await _body(request, api.Wanted))
        return json_response(200, msgspec.json.encode(latest))


def _key(request: web.BaseRequest) -> str:
    if not 0 < len(key := request.headers.get(api.KEY_HEADER, "")) <= MAX_KEY_LENGTH:
        raise web.HTTPBadRequest(text=f"The {api.KEY_HEADER} header must hold 1 to {MAX_KEY_LENGTH} characters.")
    return key


async def _body(request: web.BaseRequest, kind: type[Body]) -> Body:
    try:
        return msgspec.json.decode(await request.read(), type=kind)
    except (ValueError, RecursionError):
        # msgspec's own message may quote a value.
        text = f"The body is not a {kind.__name__}. The Hub and the runner must be of the same release."
        raise web.HTTPBadRequest(text=text) from None
