"""Asking for a plugin's repo to be read, and waiting for that. plugins.versions.reading does the reading."""

from __future__ import annotations

import threading
import time
from collections import defaultdict
from contextlib import suppress

from django.db import connection
from django.db.models import Q, QuerySet

from core.changes import change
from core.jobs import enqueue
from core.network_waits import TooManyWaiting, waiting_for
from formats.git_source import COMMIT_ID
from plugins.models import Plugin

# A Session's start waits this long for its plugins at most.
WAIT_SECONDS = 10
_POLL_EVERY_SECONDS = 0.1

# By Workspace. Of the requests that wait for its plugins, only one at a time polls and so holds a database connection.
_polling: defaultdict[int, threading.Lock] = defaultdict(threading.Lock)


def ask_for_read(plugin: Plugin, *, afresh: bool = False) -> int:
    """One step of a change. Returns the number of the read that will serve.

    `afresh` fetches even if no ref has moved, and does not queue behind a read that is under way.
    """
    plugin.refresh_from_db(fields=["reads_asked", "reads_begun", "reads_done"])
    if afresh or plugin.reads_asked == plugin.reads_done:
        enqueue("plugins.read", plugin_id=plugin.pk)
    plugin.reads_asked = plugin.reads_begun + 1
    if afresh:
        plugin.heads, plugin.read_problems = {}, []
    plugin.save(update_fields=["reads_asked", *(["heads", "read_problems"] if afresh else [])])
    return plugin.reads_asked


def can_change(plugin: Plugin) -> bool:
    """Whether a later read may find other contents: the plugin, or a repo that it names, is not at a commit id."""
    return not plugin.heads or not all(COMMIT_ID.fullmatch(ref) for ref, _ in plugin.heads.values())


def catch_up(workspace_id: int) -> None:
    """Before a Session pins: gives new plugins, and those that follow a branch, a moment to be read."""
    # Inside a transaction, no read could end while we waited.
    if connection.in_atomic_block or not any(map(can_change, _plugins_to_catch_up(workspace_id))):
        return
    awaited = Q(pk=None)
    with change():
        for plugin in filter(can_change, _plugins_to_catch_up(workspace_id)):
            is_reading = plugin.state == Plugin.State.READING
            number = plugin.reads_asked if is_reading else ask_for_read(plugin)
            # A host that failed last time is tried again, but holds nobody up.
            if not plugin.read_problems:
                awaited |= Q(pk=plugin.pk, reads_done__lt=number)
    unread = Plugin.objects.filter(awaited)
    # A Session that finds too many waiting starts with the versions that are in use.
    with suppress(TooManyWaiting):
        if unread.exists():
            _wait_until_read(unread, workspace_id)


def _wait_until_read(unread: QuerySet[Plugin], workspace_id: int) -> None:
    give_up, polling = time.monotonic() + WAIT_SECONDS, _polling[workspace_id]
    with waiting_for(f"the git hosts of Workspace {workspace_id}"):
        if polling.acquire(timeout=WAIT_SECONDS):
            try:
                while unread.exists() and time.monotonic() < give_up:
                    time.sleep(_POLL_EVERY_SECONDS)
            finally:
                connection.close_if_unusable_or_obsolete()
                polling.release()


def _plugins_to_catch_up(workspace_id: int) -> QuerySet[Plugin]:
    return Plugin.objects.filter(Q(follow=True) | ~Q(chosen_by=""), workspace=workspace_id)
