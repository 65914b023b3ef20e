"""Parses a git repo's URL, ref and folder into one spelling, however they were pasted."""

from __future__ import annotations

import re
from dataclasses import dataclass
from urllib.parse import unquote

from formats.paths import inner_path, joined
from formats.refusal import Refusal
from formats.text import is_one_line
from formats.urls.origins import MAX_URL_LENGTH, parse_url

MAX_REF_LENGTH = 255
MAX_FOLDER_LENGTH = 512
COMMIT_ID = re.compile("[0-9a-fA-F]{40}")

# A page of the repo: GitLab's follow "/-/", and GitHub's follow the owner and the repo.
_PAGE = re.compile(r"(?P<repo>.+?(?=/-/)|/[^/]+/[^/]+)(/-)?/(?P<kind>tree|blob|commit|releases/tag)/(?P<rest>.+)")
_NOT_IN_A_REF = re.compile(r"[ ~^:?*\[\\]|\.\.|@\{|//|(^|/)\.|^/|[/.]$|\.lock(/|$)")


@dataclass(frozen=True)
class GitSource:
    """Equal `url` and `folder` mean the same source. An empty `ref` is the default branch."""

    url: str
    ref: str = ""
    folder: str = ""


def parse_git_source(url: str, ref: str = "", folder: str = "") -> GitSource:
    """In a web page's URL, `/tree/a/b/c` is taken for the ref `a`. The fetch later asks the repo if it is `a/b`."""
    repo, in_url = _split_url(url.strip())
    ref, folder = ref.strip(), _folder(folder.strip())
    if ref and f"{in_url}/".startswith(f"{ref}/"):
        shown = in_url.removeprefix(ref).lstrip("/")
    else:
        first, _, shown = in_url.partition("/")
        ref = ref or first
    if shown:
        # A folder given beside a page's URL repeats the page's folder, or lies under it.
        repeats = not folder or f"/{shown}".endswith(f"/{folder}")
        folder = _folder(shown if repeats else folder if folder.startswith(f"{shown}/") else joined(shown, folder))
    return GitSource(repo, _ref(ref), folder)


def _split_url(text: str) -> tuple[str, str]:
    """The repo's URL, and the ref and folder that the URL names after it, as one path."""
    address, _, fragment = text.removeprefix("git+").partition("#")
    if not address.lower().startswith("https://"):
        raise Refusal("The repo's URL must start with https://.", field="url")
    try:
        url = parse_url(address.replace(" ", "%20"))
    except Refusal as refusal:
        raise Refusal(f"The repo's URL {refusal}", field="url") from None
    path = re.sub("/+", "/", url.raw_path).rstrip("/")
    # npm writes a ref as repo.git#ref. On a page, a fragment is only a heading.
    ref_and_folder = unquote(fragment) if path.endswith(".git") else ""
    if page := _PAGE.fullmatch(path):
        path, ref_and_folder = page["repo"], unquote(page["rest"])
        if page["kind"] == "blob":
            ref_and_folder = ref_and_folder.rpartition("/")[0]
    origin = str(url.origin())
    if origin in ("https://github.com", "https://www.github.com"):
        origin, path = "https://github.com", path.lower()
    path = path.removesuffix(".git").rstrip("/")
    if not path:
        raise Refusal("The URL names a host but no repo, such as /acme/linear-mcp.", field="url")
    if len(origin + path) > MAX_URL_LENGTH:
        raise Refusal(f"The repo's URL must be at most {MAX_URL_LENGTH} characters.", field="url")
    return origin + path, ref_and_folder


def _ref(ref: str) -> str:
    if len(ref) > MAX_REF_LENGTH or not is_one_line(ref) or _NOT_IN_A_REF.search(ref):
        problem = f"The ref must be a branch, a tag or a full commit id, of at most {MAX_REF_LENGTH} characters."
        raise Refusal(problem, field="ref")
    return "" if ref == "HEAD" else ref.lower() if COMMIT_ID.fullmatch(ref) else ref


def _folder(text: str) -> str:
    if len(text) > MAX_FOLDER_LENGTH or not is_one_line(text):
        raise Refusal(f"The folder must be one line of at most {MAX_FOLDER_LENGTH} characters.", field="folder")
    folder = inner_path(text)
    if folder is None:
        raise Refusal("The folder must be inside the repo: no .. or absolute path.", field="folder")
    return folder
