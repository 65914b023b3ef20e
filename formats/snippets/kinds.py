"""Works out what was typed or pasted into the one box of "Add a server"."""

from __future__ import annotations

import re
from typing import Literal

from formats.snippets.addresses import address_in, is_whole_registry_name, unwrapped
from formats.snippets.clients.install_links import is_install_link
from formats.urls.embedded_keys import has_a_random_key

Kind = Literal["url", "git", "snippet", "search"]

MAX_SEARCH_LENGTH = 200

_GIT_SCHEMES = ("git@", "git://", "git+", "ssh://")
_WEB_ADDRESS = re.compile(r"https?://([^/?#]*@)?(www\.)?(?P<host>[^/?#:]*)[^/?#]*(?P<path>[^?#]*)")
_GIT_HOSTS = ("github.com", "gitlab.com", "bitbucket.org", "codeberg.org", "gitea.com", "git.sr.ht")
# Paths that mean a repo on any host: a clone URL, a page of GitLab, Gitea or GitHub Enterprise, and Azure's repos.
_REPO_PATH = re.compile(
    r"\.git/*$|/-/(tree|blob|commit|tags)/|/_git/|^/[^/]+/[^/]+/(tree/|blob/|src/(branch|tag|commit)/)"
)
# Any letter or mark that is not ASCII may be part of a word.
_WORDS = re.compile(r"[\w .,&+#@/()!?'\x80-\U0010ffff-]*")
_COMMAND = re.compile(
    r"(^| )(--?[a-z]|mcp add\b|bearer \S)"
    r"|^(\S*/|cmd /c |sudo )?(npx|uvx|bunx|pnpx|pipx|(docker|uv|uv tool|deno) run|(pnpm|yarn) dlx|npm (exec|x)|bun x) "
)


def kind_of(text: str) -> Kind:
    """For "url" and "git", `address_in` gives the address. `read_snippet` reads both "url" and "snippet".

    A search is sent to the Registry, so whatever may hold a credential counts as a snippet.
    """
    bare = unwrapped(text)
    if is_install_link(bare):
        return "snippet"
    if address := address_in(text):
        return "git" if _is_a_repo(address.lower()) else "url"
    if len(bare) > MAX_SEARCH_LENGTH:
        return "snippet"
    is_words = _WORDS.fullmatch(" ".join(bare.split())) and "\n" not in bare and not _COMMAND.search(bare.lower())
    return "search" if is_whole_registry_name(bare) or (is_words and not has_a_random_key(bare)) else "snippet"


def _is_a_repo(address: str) -> bool:
    if not (web := _WEB_ADDRESS.match(address)):
        return address.startswith(_GIT_SCHEMES)
    steps = web["path"].strip("/").split("/")
    # GitLab serves MCP itself, at /api/v4/mcp.
    is_on_a_git_host = web["host"] in _GIT_HOSTS and len(steps) > 1 and steps[0] != "api"
    return is_on_a_git_host or bool(_REPO_PATH.search(web["path"]))
