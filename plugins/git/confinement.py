"""The GitHub tokens of a confined Session: for just its Repo and, to read, its plugins' repos."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass

from core.outbound import default_egress
from formats.refusal import Refusal
from formats.text import quoted_line
from formats.urls.origins import origin_of
from plugins.git.credentials import GITHUB, covers, git_grants_of, github_app_of, github_name
from plugins.git.github import NotCovered, Token, mint_token
from plugins.models import GitCredential, GitGrant
from plugins.workspace_plugins import plugins
from policy.release_rules.patterns import first_match
from workspaces.models import Repo, Workspace

TO_WRITE = {"contents": "write", "pull_requests": "write"}
TO_READ = {"contents": "read"}


@dataclass(frozen=True)
class Confinement:
    # GitHub's host, with its port if it has one.
    host: str
    # The Repo's token comes first.
    tokens: list[Token]


def confine(workspace: Workspace, repo: Repo | None) -> Confinement:
    """Has GitHub mint the tokens, or raises a Refusal that names the repo which no granted App covers."""
    grants = [grant for grant in git_grants_of(workspace.pk) if grant.credential.app_id]
    own = _app_to_write(grants, repo) if repo else None
    origin = origin_of((own or grants[0].credential).prefix) if grants else GITHUB
    to_read: dict[tuple[GitCredential, str], list[str]] = defaultdict(list)
    for url in _plugin_repos(workspace):
        if origin_of(url) != origin:
            raise NotCovered(f'"{url}"', f"a plugin's repo must be a {origin.removeprefix('https://')} git remote")
        name = github_name(url)
        app = next((grant.credential for grant in grants if covers(grant.credential, url)), None)
        if app is None:
            raise NotCovered(name)
        if not (repo and name.lower() == repo.name.lower()):
            to_read[app, name.partition("/")[0].lower()].append(name)

    wanted = [(own, [repo.name], TO_WRITE)] if own and repo else []
    wanted += [(app, names, TO_READ) for (app, _), names in to_read.items()]
    if not wanted:
        raise Refusal("A confined Session needs a Repo, or a plugin, to be confined to.")
    tokens = [
        mint_token(github_app_of(app), names, permissions, default_egress()) for app, names, permissions in wanted
    ]
    return Confinement(origin.removeprefix("https://"), tokens)


def _app_to_write(grants: list[GitGrant], repo: Repo) -> GitCredential:
    """Any maintainer can type a Repo's name, so it proves nothing without an operator's grant."""
    name = repo.name.lower()
    for grant in grants:
        url = f"{origin_of(grant.credential.prefix)}/{name}"
        if first_match(grant.session_repos, name) and covers(grant.credential, url):
            return grant.credential
    workspace = quoted_line(repo.workspace.name)
    raise NotCovered(repo.name, f"no operator has granted it to {workspace}, among a GitHub App's session_repos")


def _plugin_repos(workspace: Workspace) -> list[str]:
    found = plugins().filter(workspace=workspace)
    urls = (url for each in found for url in (each.source.url, each.current.url if each.current else ""))
    return list(dict.fromkeys(filter(None, urls)))
