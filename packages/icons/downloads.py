"""Downloads an icon, or finds a website's. Runs in the child process."""

from __future__ import annotations

from html.parser import HTMLParser

from egress.check import AddressForbidden, Egress
from egress.fetch import fetch, linked_url
from formats.paths import MAX_ICON_BYTES
from formats.refusal import Refusal
from packages.icons.images import CheckedImage, checked_image

MAX_PAGE_BYTES = 256 * 1024
MAX_LINKS = 3
DOWNLOAD_SECONDS = 4


def image_at(url: str, egress: Egress) -> CheckedImage | None:
    return _image(egress, url, url)


def favicon_of(origin: str, egress: Egress) -> CheckedImage | None:
    page, page_url = _download(egress, origin, "/", "text/html", MAX_PAGE_BYTES)
    links = _IconLinks()
    links.feed(page.decode(errors="replace"))
    for link in links.found[:MAX_LINKS]:
        if image := _image(egress, page_url, link):
            return image
    return _image(egress, origin, "/favicon.ico")


def _image(egress: Egress, base: str, link: str) -> CheckedImage | None:
    accepted = "image/png, image/svg+xml, image/webp, image/jpeg, image/x-icon, */*;q=0.1"
    return checked_image(_download(egress, base, link, accepted, MAX_ICON_BYTES + 1)[0])


def _download(egress: Egress, base: str, link: str, accept: str, max_bytes: int) -> tuple[bytes, str]:
    """Returns the start of the body, which is empty after any failure, and the URL that gave it."""
    try:
        reply = fetch(
            linked_url(base, link),
            egress,
            purpose="icon",
            seconds=DOWNLOAD_SECONDS,
            max_bytes=max_bytes,
            headers={"Accept": accept},
            follow_redirects=True,
            truncate=True,
        )
    except (Refusal, AddressForbidden, ValueError):
        return b"", base
    return reply.body if reply.status == 200 else b"", reply.url


class _IconLinks(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.found: list[str] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        attributes = dict(attrs)
        relations = (attributes.get("rel") or "").lower().split()
        if tag == "link" and {"icon", "apple-touch-icon"} & {*relations} and (link := attributes.get("href")):
            self.found.append(link)

    def parse_marked_section(self, i: int, report: int = 1) -> int:
        """Older Pythons raise on a `<![` that they don't know. Browsers take it for a comment."""
        return self.parse_bogus_comment(i)
