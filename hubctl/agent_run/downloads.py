"""Downloads plugins' bundles into a cache. Each run unpacks its own copy, so no agent can change another run's."""

from __future__ import annotations

import hashlib
import re
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from formats.plugins.bundles.packing import unpack
from formats.plugins.contents import RESERVED_VARIABLES, Harness, LaunchPlugin, environment_variables
from formats.refusal import Refusal
from hubctl.client.transport import send
from hubctl.harnesses.setup import UniqueNames, skip_plugin_on_error
from hubctl.local.files import cache_folder, write_atomically

PARALLEL_DOWNLOADS = 4
UNUSED_BUNDLE_SECONDS = 30 * 24 * 3600


def unpack_plugins(
    plugins: list[LaunchPlugin], harness: Harness, token: str, folder: Path
) -> list[tuple[LaunchPlugin, Path]]:
    """Returns each plugin that this harness can use, with its folder, and warns of the others."""

    def install(plugin: LaunchPlugin, root: Path) -> None:
        if reason := plugin.unavailable.get(harness):
            raise Refusal(reason)
        if reserved := sorted(RESERVED_VARIABLES.intersection(environment_variables(plugin.local_servers))):
            raise Refusal(f"It refers to {', '.join(reserved)}, which no plugin may read.")
        unpack(_cached_or_downloaded_bundle(plugin, token), plugin.sha256, root)

    names, ready = UniqueNames(), []
    roots = [folder / names.take(plugin.name) for plugin in plugins]
    pool = ThreadPoolExecutor(PARALLEL_DOWNLOADS)
    try:
        jobs = [pool.submit(install, plugin, root) for plugin, root in zip(plugins, roots, strict=True)]
        for plugin, root, job in zip(plugins, roots, jobs, strict=True):
            with skip_plugin_on_error(plugin):
                job.result()
                ready.append((plugin, root))
    finally:
        pool.shutdown(cancel_futures=True)
    _delete_unused_bundles()
    return ready


def _cached_or_downloaded_bundle(plugin: LaunchPlugin, token: str) -> bytes:
    if not re.fullmatch("[0-9a-f]{64}", plugin.sha256):
        raise Refusal("The Hub gave no SHA-256 for it.")
    file = cache_folder() / "plugins" / f"{plugin.sha256}.zip"
    with suppress(OSError):
        if hashlib.sha256(cached := file.read_bytes()).hexdigest() == plugin.sha256:
            file.touch()
            return cached
    bundle = send("GET", plugin.bundle_url, token)
    if hashlib.sha256(bundle).hexdigest() == plugin.sha256:
        with suppress(OSError):
            write_atomically(file, bundle)
    return bundle


def _delete_unused_bundles() -> None:
    for file in (cache_folder() / "plugins").glob("*.zip"):
        with suppress(OSError):
            if file.stat().st_mtime < time.time() - UNUSED_BUNDLE_SECONDS:
                file.unlink()
