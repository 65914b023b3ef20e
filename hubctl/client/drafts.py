"""Has a Hub read a package into a Draft, and prints Drafts and Upgrade previews."""

from __future__ import annotations

from pathlib import Path

from formats.text import counted
from hubctl.client.api import Api, poll_until
from hubctl.errors import Failure
from hubctl.terminal.output import Row, print_note, print_table, warn

_WHO_FIXES = {"operator": "an operator", "maintainer": "a maintainer", "member": "each member"}


def create_draft(api: Api, source: str, ref: str, folder: str, **fields: str) -> Row:
    """Sends a git URL, folder or archive to the Hub, and returns the Draft once it is ready."""
    if "://" in source or source.startswith("git@"):
        draft = api.post("drafts/", {"git": {"url": source, "ref": ref, "folder": folder}, **fields})
    elif ref or folder:
        raise Failure("--ref and --folder go with a git URL.")
    else:
        draft = api.post("drafts/", data=fields, files=_files_to_upload(Path(source)))
    settled = poll_until(api, f"drafts/{draft['id']}/", lambda now: now["state"] != "reading")
    if settled["state"] != "ready":
        raise Failure(*settled["problems"])
    return settled


def _files_to_upload(path: Path) -> dict[str, bytes]:
    from formats.archives.reader import MAX_ARCHIVE_BYTES
    from formats.manifests.folders import read_folder
    from formats.manifests.reader import MANIFEST, PACKAGE_JSON

    if path.name in (PACKAGE_JSON, MANIFEST):
        path = path.parent
    if path.is_dir():
        # read_folder refuses a symbolic link, whose target would otherwise be sent.
        read_folder(path)
        return {"package_json": (path / PACKAGE_JSON).read_bytes(), "manifest": (path / MANIFEST).read_bytes()}
    with path.open("rb") as file:
        # One byte past the limit is enough for the Hub to refuse it in its own words.
        return {"archive": file.read(MAX_ARCHIVE_BYTES + 1)}


def show(draft: Row) -> None:
    server = draft["server"]
    print_note(f"{server['display_name']} ({server['id']}) {server['pin']}")
    if server["description"]:
        print_note(f"  {server['description']}")
    print_note(f"  URL:  {server['url']}")
    secrets = [f"{each['title']} in {each['header']}" for each in server["auth"].get("headers", [])]
    print_note(f"  Auth: {', '.join(secrets) or server['auth']['type']}")
    if draft["upgrades"] and not draft["changes"]:
        print_note("Its definition stays the same.")
    show_changes(draft)
    if draft["clears_elsewhere"]:
        print_note(f"Credentials are also cleared in {counted(draft['clears_elsewhere'], 'Installation')} elsewhere.")
    if elsewhere := draft.get("stops_elsewhere"):
        warn(f"This also stops {counted(elsewhere, 'Installation')} elsewhere.")


def show_changes(preview: Row) -> None:
    """Prints what the Upgrade of a server or a plugin changes, clears and stops."""
    if preview["changes"]:
        print_table(preview["changes"], {"change": "field", "before": "before", "after": "after"}, stderr=True)
    for warning in preview["warnings"]:
        warn(warning)
    if preview["newly_needed"]:
        print_note(f"Newly needed: {', '.join(preview['newly_needed'])}")
    for clearing in preview["clears"]:
        print_note(f"Cleared for good in {clearing['name']}: {', '.join(clearing['titles'])}")
    # An older Hub does not say what would stop.
    for stop in preview.get("stops", []):
        for cause in stop["causes"]:
            warn(f"{stop['name']} stops working until {_WHO_FIXES[cause['mended_by']]} acts. {cause['problem']}")
