"""Notices when an account's calls begin to fail or recover, and has that stored. A call never waits for it."""

from __future__ import annotations

import asyncio
import time
from dataclasses import dataclass, field
from functools import partial

from gateway.threads import SharedWork, Threads
from installations.health.results import note_calls_failing, note_calls_working
from installations.permits import AccountKey, Permit
from policy.failures.denial import Code

FAILURES_IN_A_ROW = 3
# Calls have recovered once one works and none fails for this long.
RECOVERY_SECONDS = 1
# While calls go on failing, the stored time of that is renewed this often.
_STORE_EVERY_SECONDS = 60
_FORGET_AFTER_SECONDS = 3600


@dataclass(frozen=True)
class Failure:
    code: Code
    # The Hub's own words. The server's may repeat a call's arguments, which are not for the whole Workspace to read.
    sentence: str
    # Set if the failure may concern this tool alone. Then it counts once, however often the tool is called.
    tool: str | None = None


@dataclass
class _Streak:
    permit: Permit
    failures: set[object] = field(default_factory=set)
    last_at: float = 0
    stored_at: float = float("-inf")


class HealthTracker:
    def __init__(self) -> None:
        self._streaks: dict[AccountKey, _Streak] = {}
        self._thread, self._recoveries, self._writes = Threads("health", 1), SharedWork(), SharedWork()

    def note_success(self, permit: Permit) -> None:
        if (self._streaks or permit.calls_fail) and not permit.tools.is_superseded:
            account = permit.account
            streak = self._streaks.pop(account, None)
            if permit.calls_fail or (streak and streak.stored_at > float("-inf")):
                self._recoveries.start(account, partial(self._recover, account, permit))

    def note_failure(self, permit: Permit, failure: Failure) -> None:
        if permit.tools.is_superseded:
            return
        account, now = permit.account, time.monotonic()
        streak = self._streaks.get(account)
        if streak is None or streak.permit.set_at != permit.set_at:
            streak = self._streaks[account] = _Streak(permit)
        streak.failures.add(failure.tool or object())
        streak.last_at = now
        forbids_every_tool = len(names := permit.tools.approved_names) > 1 and names <= streak.failures
        if len(streak.failures) < FAILURES_IN_A_ROW and not forbids_every_tool:
            return
        streak.failures.clear()
        if not permit.calls_fail or now - streak.stored_at > _STORE_EVERY_SECONDS:
            streak.stored_at = now
            problem = f"Calls to {permit.tools.installation} are failing. {failure.sentence}"
            self._writes.start(account, partial(self._thread.run, note_calls_failing, permit, failure.code, problem))

    def forget_idle(self) -> None:
        long_ago = time.monotonic() - _FORGET_AFTER_SECONDS
        self._streaks = {account: streak for account, streak in self._streaks.items() if streak.last_at > long_ago}

    async def _recover(self, account: AccountKey, permit: Permit) -> None:
        await asyncio.sleep(RECOVERY_SECONDS)
        if account not in self._streaks:
            await self._thread.run(note_calls_working, permit)
