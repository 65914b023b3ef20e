"""Has a Hub read a package, a URL, a snippet or a Registry name into Drafts, and prints Drafts and Upgrade previews."""

from __future__ import annotations

import os
import re
from pathlib import Path

from formats.registry.publishers import publisher_in_words
from formats.text import counted
from hubctl.client import hosted
from hubctl.client.api import Api, poll_until
from hubctl.errors import Failure
from hubctl.terminal import prompts
from hubctl.terminal.output import Row, print_note, print_table, warn

_WHO_FIXES = {"operator": "an operator", "maintainer": "a maintainer", "member": "each member"}
_LOOKS_LIKE_MCP = re.compile(r"://mcp\.|/(mcp|sse)/?($|\?)", re.IGNORECASE)


def create_draft(api: Api, source: str, ref: str, folder: str, **fields: str) -> Row:
    """Sends a git URL, folder or archive to the Hub, and returns the Draft once it is ready."""
    if "://" in source or source.startswith("git@"):
        draft = api.post("drafts/", {"git": {"url": source, "ref": ref, "folder": folder}, **fields})
    elif ref or folder:
        raise Failure("--ref and --folder go with a git URL.")
    else:
        draft = api.post("drafts/", data=fields, files=_files_to_upload(Path(source)))
    return wait_until_ready(api, draft)


def draft_from_source(api: Api, source: str, ref: str, folder: str) -> Row:
    """Like `create_draft`, but a URL may also be an MCP server's, which the Hub finds out."""
    from formats.snippets.kinds import kind_of

    if ref or folder or "://" not in source or kind_of(source) == "git":
        return create_draft(api, source, ref, folder)
    return wait_until_ready(api, api.post("drafts/paste/", {"text": source})["drafts"][0])


def may_be_a_repo(draft: Row) -> bool:
    """Whether neither the Hub's probe nor the URL itself says that it is an MCP server's."""
    return draft.get("finding") in ("unknown", "moved") and not _LOOKS_LIKE_MCP.search(draft["server"]["url"])


def names_a_listing(source: str) -> bool:
    from formats.snippets.addresses import is_whole_registry_name

    return is_whole_registry_name(source) and not Path(source).exists()


def draft_from_registry(api: Api, name: str, version: str, variables: list[str], **choices: object) -> Row:
    """`choices` are the API's fields for a package. An older Hub does not know them, so empty ones are not sent."""
    if not all("=" in each for each in variables):
        raise Failure("Write each --var as NAME=VALUE.")
    asked = {"name": name, "version": version, "variables": dict(each.split("=", 1) for each in variables)}
    chosen = {field: value for field, value in choices.items() if value}
    return wait_until_ready(api, api.post("drafts/", {"registry": asked | chosen}))


def is_a_snippet(source: str) -> bool:
    """Whether the argument is itself a command line, a client's entry or an install link."""
    from formats.snippets.kinds import kind_of

    return bool(re.search("[ :]", source)) and kind_of(source) == "snippet" and not os.path.lexists(source)


def drafts_from_snippet(api: Api, source: str, hosts: list[str]) -> list[Row]:
    """The source - is stdin."""
    if source == "-" and prompts.is_interactive():
        raise Failure("Name a URL, a package or a server of the MCP Registry, or pipe a snippet in.")
    text = prompts.piped_text() if source == "-" else source
    reply = api.post("drafts/paste/", {"text": text, "probe": True} | ({"hosts": hosts} if hosts else {}))
    for note in reply["left_out"]:
        warn(note)
    return [wait_until_ready(api, draft) for draft in reply["drafts"]]


def wait_until_ready(api: Api, draft: Row) -> Row:
    settled = poll_until(api, f"drafts/{draft['id']}/", lambda now: now["state"] != "reading")
    if settled["state"] != "ready":
        raise Failure(*settled["problems"], *settled.get("notes", []))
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


def draft_of_hosted(api: Api, data: Row, **fields: object) -> Row:
    return wait_until_ready(api, api.post("drafts/", {"hosted": data, **fields}))


def server_lines(server: Row) -> list[str]:
    facts = hosted.facts(server) if server.get("hosted") else _remote_facts(server)
    if publisher := server.get("publisher"):
        facts.append(("By", publisher_in_words(publisher)))
    width = max(len(label) for label, _ in facts) + 1
    return [
        f"{server['display_name']} ({server['id']}) {server['pin']}",
        *([f"  {server['description']}"] if server["description"] else []),
        *(f"  {label + ':':{width}} {text}" for label, text in facts),
    ]


def _remote_facts(server: Row) -> list[tuple[str, str]]:
    secrets = [f"{each['title']} in {each['header']}" for each in server["auth"].get("headers", [])]
    headers = [("With", f"{name}: {value}") for name, value in server.get("default_headers", {}).items()]
    return [("URL", server["url"]), ("Auth", ", ".join(secrets) or server["auth"]["type"]), *headers]


def show_server(server: Row) -> None:
    for line in server_lines(server):
        print_note(line)


def show(draft: Row) -> None:
    show_server(draft["server"])
    for note in draft.get("notes", []):
        print_note(note)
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
    if tree := preview.get("dependency_changes"):
        print_table(tree, {"dependency": "name", "change": "kind", "before": "before", "after": "after"}, stderr=True)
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
