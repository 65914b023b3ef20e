"""Finds an MCP server's icon: the manifest's, else its website's favicon."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from egress.check import Egress
from formats.manifests.definition import Definition
from formats.refusal import Refusal
from formats.urls.origins import host_of, is_loopback, parse_url
from packages.child_process import ChildFailed, run_in_child
from packages.icons.downloads import favicon_of, image_at
from packages.icons.images import CheckedImage, checked_image

# Each of at most three sources has its own child process, so that a bad one leaves the next its turn.
SECONDS_FOR_EACH_SOURCE = 10
MEMORY_BYTES = 512 * 1024 * 1024

# The parent domain is taken for the same site only under these labels. The parent of acme.vercel.app is another site.
_SERVICE_LABELS = {"ai", "api", "app", "gateway", "mcp", "mcp-server", "remote", "server"}
_NEVER_RESOLVES = (".example", ".invalid")


@dataclass(frozen=True)
class Image:
    content: bytes
    content_type: str


def find_icon(definition: Definition, icon_file: bytes | None, egress: Egress) -> Image | None:
    for load in _icon_sources(definition, icon_file, egress):
        with suppress(ChildFailed):
            if found := run_in_child(load, seconds=SECONDS_FOR_EACH_SOURCE, memory_bytes=MEMORY_BYTES):
                return Image(*found)
    return None


def websites(server_url: str) -> list[str]:
    """The origins whose favicon may stand for a server."""
    url = parse_url(server_url)
    host = host_of(server_url).rstrip(".")
    if host.endswith(_NEVER_RESOLVES):
        return []
    own = url if url.scheme == "https" or is_loopback(host) else url.with_scheme("https").with_port(None)
    labels = host.split(".")
    while len(labels) > 2 and labels[0] in _SERVICE_LABELS:
        del labels[0]
    parent = ".".join(labels)
    return [str(own.origin()), *([f"https://{parent}"] if parent != host else [])]


def _icon_sources(
    definition: Definition, icon_file: bytes | None, egress: Egress
) -> Iterator[Callable[[], CheckedImage | None]]:
    if icon_file:
        yield partial(checked_image, icon_file)
    elif _is_fetchable(definition.icon):
        yield partial(image_at, definition.icon, egress)
    for website in websites(definition.url):
        yield partial(favicon_of, website, egress)


def _is_fetchable(icon: str) -> bool:
    try:
        url = parse_url(icon.partition("#")[0].replace(" ", "%20"))
    except Refusal:
        return False
    return url.scheme == "https" and not (url.raw_host or "").endswith(_NEVER_RESOLVES)
