"""Plugins' bundles, cached by hash. Each run unpacks its own copy, so no agent can change the next one's."""

from __future__ import annotations

import hashlib
import re
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from formats.plugins.bundles import unpack
from formats.plugins.contents import RESERVED_VARIABLES, Harness, LaunchPlugin, environment_variables
from formats.refusal import Refusal
from hubctl.client.transport import send
from hubctl.harnesses.setup import Names, installing
from hubctl.local.files import cache_folder, write_whole

AT_ONCE = 4
KEPT_UNUSED_SECONDS = 30 * 24 * 3600


def unpacked_plugins(
    plugins: list[LaunchPlugin], harness: Harness, token: str, folder: Path
) -> list[tuple[LaunchPlugin, Path]]:
    """Those that this harness can have. Each of the others is a warning."""

    def install(plugin: LaunchPlugin, root: Path) -> None:
        if reason := plugin.unavailable.get(harness):
            raise Refusal(reason)
        if reserved := sorted(RESERVED_VARIABLES.intersection(environment_variables(plugin.local_servers))):
            raise Refusal(f"It refers to {', '.join(reserved)}, which no plugin may read.")
        unpack(_bundle(plugin, token), plugin.sha256, root)

    names, ready = Names(), []
    roots = [folder / names.take(plugin.name) for plugin in plugins]
    pool = ThreadPoolExecutor(AT_ONCE)
    try:
        jobs = [pool.submit(install, plugin, root) for plugin, root in zip(plugins, roots, strict=True)]
        for plugin, root, job in zip(plugins, roots, jobs, strict=True):
            with installing(plugin):
                job.result()
                ready.append((plugin, root))
    finally:
        pool.shutdown(cancel_futures=True)
    _forget_unused()
    return ready


def _bundle(plugin: LaunchPlugin, token: str) -> bytes:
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
            write_whole(file, bundle)
    return bundle


def _forget_unused() -> None:
    for file in (cache_folder() / "plugins").glob("*.zip"):
        with suppress(OSError):
            if file.stat().st_mtime < time.time() - KEPT_UNUSED_SECONDS:
                file.unlink()
