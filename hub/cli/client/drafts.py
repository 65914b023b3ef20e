"""Having a Hub read a package, and showing the Draft."""

from __future__ import annotations

import time
from pathlib import Path
from typing import Any

from core.text import counted
from hub.cli.client.api import Api
from hub.cli.errors import Failure
from hub.cli.output import Row, note, table, warn

READ_SECONDS = 300


def begin(api: Api, source: str, ref: str, folder: str, **fields: str) -> Any:
    if "://" in source or source.startswith("git@"):
        return api.post("drafts/", {"git": {"url": source, "ref": ref, "folder": folder}, **fields})
    if ref or folder:
        raise Failure("--ref and --folder go with a git URL.")
    return api.post("drafts/", data=fields, files=_uploads(Path(source)))


def _uploads(path: Path) -> dict[str, bytes]:
    from packages.archives import MAX_ARCHIVE_BYTES
    from packages.folders import read_folder
    from packages.manifest import MANIFEST, PACKAGE_JSON

    if path.name in (PACKAGE_JSON, MANIFEST):
        path = path.parent
    if path.is_dir():
        # It refuses a link, whose target would otherwise be sent.
        read_folder(path)
        return {"package_json": (path / PACKAGE_JSON).read_bytes(), "manifest": (path / MANIFEST).read_bytes()}
    with path.open("rb") as file:
        # One byte past the limit is enough for the Hub to refuse it in its own words.
        return {"archive": file.read(MAX_ARCHIVE_BYTES + 1)}


def once_read(api: Api, draft: Row) -> Row:
    pause, give_up = 0.05, time.monotonic() + READ_SECONDS
    while draft["state"] == "reading":
        if time.monotonic() > give_up:
            raise Failure(f"The Hub has not read it after {READ_SECONDS // 60} minutes: is its worker running?")
        time.sleep(pause := min(pause * 1.5, 1))
        draft = api.get(f"drafts/{draft['id']}/")
    if draft["state"] != "ready":
        raise Failure(*draft["problems"])
    return draft


def show(draft: Row) -> None:
    server = draft["server"]
    note(f"{server['display_name']} ({server['id']}) {server['pin']}")
    if server["description"]:
        note(f"  {server['description']}")
    note(f"  URL:  {server['url']}")
    secrets = [f"{each['title']} in {each['header']}" for each in server["auth"].get("headers", [])]
    note(f"  Auth: {', '.join(secrets) or server['auth']['type']}")
    if draft["changes"]:
        table(draft["changes"], {"change": "field", "before": "before", "after": "after"}, stderr=True)
    elif draft["upgrades"]:
        note("Its definition stays the same.")
    for warning in draft["warnings"]:
        warn(warning)
    if draft["newly_needed"]:
        note(f"Newly needed: {', '.join(draft['newly_needed'])}")
    for clearing in draft["clears"]:
        note(f"Cleared for good in {clearing['name']}: {', '.join(clearing['titles'])}")
    if draft["clears_elsewhere"]:
        note(f"Credentials are also cleared in {counted(draft['clears_elsewhere'], 'Installation')} elsewhere.")
