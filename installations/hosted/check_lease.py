"""The lease that a check holds while it lists a hosted server's tools. The Gateway's leases are its own."""

from __future__ import annotations

from collections import deque
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing
from typing import TypeVar

import anyio
import httpx2
import msgspec

from egress.check import CONNECT_SECONDS, AddressForbidden
from egress.sdk_client import SdkTransport, sdk_client
from formats.hosted.runner_api import FAULT_HEADER, HEARTBEAT_SECONDS, KEY_HEADER, LEASE_PATH, Event, Launch, events_in
from packages.hosted.runner_address import RunnerAddress
from packages.hosted.runner_client import BUILD_SECONDS
from packages.hosted.runner_failures import unexpected, unreachable
from policy.failures.denial import Code, Denial
from policy.failures.error_bodies import read_start
from policy.failures.runner_faults import runner_fault
from policy.masking import Mask

# More than are stored, so a server that floods loses nothing that would have been shown.
MAX_HELD_EVENTS = 500
# A dying server's last lines come on another connection than the failure of its request.
LAST_WORDS_SECONDS = 0.5

_Result = TypeVar("_Result")


class CheckLease:
    def __init__(self, runner: RunnerAddress, key: str, launch: Launch, label: str, mask: Mask) -> None:
        self._runner, self._key, self._launch, self._label, self._mask = runner, key, launch, label, mask
        self._events: deque[Event] = deque(maxlen=MAX_HELD_EVENTS)
        # How the last of its processes ended, if one ended by itself.
        self.last_exit = ""

    def take_events(self) -> list[Event]:
        """Those that came since the last time. Any thread may ask."""
        return [self._events.popleft() for _ in range(len(self._events))]

    async def hold_during(self, work: Callable[[], _Result]) -> _Result:
        """Runs `work` in a thread once the build is ready. However this ends, the server's processes end with it."""
        headers = self._runner.headers | {KEY_HEADER: self._key, "Content-Type": "application/json"}
        url, body = self._runner.url + LEASE_PATH, msgspec.json.encode(self._launch)
        timeout = httpx2.Timeout(3 * HEARTBEAT_SECONDS, connect=CONNECT_SECONDS)
        try:
            async with (
                aclosing(sdk_client(SdkTransport(lambda _: self._runner.egress), headers)) as http,
                http.stream("POST", url, content=body, timeout=timeout) as response,
            ):
                if response.status_code != 200:
                    await self._raise_for(response)
                events = _events_in(response)
                await self._wait_until_ready(events)
                return await self._work_and_listen(work, events)
        except (httpx2.HTTPError, OSError, AddressForbidden) as error:
            raise Denial(Code.UNREACHABLE, str(unreachable(error))) from None

    async def _raise_for(self, response: httpx2.Response) -> None:
        if FAULT_HEADER not in response.headers:
            raise Denial(Code.UNREACHABLE, str(unexpected(response.status_code)))
        sentence = (await read_start(response.aiter_bytes())).decode(errors="replace")
        raise runner_fault(self._label, sentence, self._mask, response.headers[FAULT_HEADER])

    async def _wait_until_ready(self, events: AsyncIterator[Event]) -> None:
        with anyio.move_on_after(BUILD_SECONDS):
            async for event in events:
                if event.kind == "failed":
                    raise runner_fault(self._label, event.text, self._mask, event.fault)
                if event.kind == "ready":
                    return
            raise ConnectionResetError
        raise Denial(Code.UNREACHABLE, f"The runner did not build {self._label} in {BUILD_SECONDS // 60} minutes.")

    async def _work_and_listen(self, work: Callable[[], _Result], events: AsyncIterator[Event]) -> _Result:
        outcome: _Result | Exception
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._listen, events)
            try:
                outcome = await anyio.to_thread.run_sync(work, abandon_on_cancel=True)
            except Exception as error:
                # Raised outside the task group, which would wrap it.
                outcome = error
                await anyio.sleep(LAST_WORDS_SECONDS)
            tasks.cancel_scope.cancel()
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    async def _listen(self, events: AsyncIterator[Event]) -> None:
        try:
            async for event in events:
                self._events.append(event)
                if event.kind == "exited":
                    self.last_exit = event.text
        except (httpx2.HTTPError, Denial):
            # The work's own requests will fail too, and say why.
            return


async def _events_in(response: httpx2.Response) -> AsyncIterator[Event]:
    try:
        async for event in events_in(response.aiter_bytes()):
            yield event
    except msgspec.DecodeError:
        raise Denial(Code.UNREACHABLE, str(unexpected(response.status_code))) from None
