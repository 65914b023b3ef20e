"""`hubctl config`, which configures the clients that hubctl does not launch."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from formats.text import counted
from hubctl.client.api import Api, current_hub_url, logged_in_api
from hubctl.client.session_limits import SessionLimits, print_limits, start_session
from hubctl.client.session_start import choose_repo_or_workspace
from hubctl.client.urls import hub_url
from hubctl.commands.options import SessionLifetime, SessionOnly, SessionReadOnly, SessionRepo, SessionWorkspace
from hubctl.errors import Failure, Unreachable
from hubctl.local import git, session_tokens
from hubctl.local.logins import StoredSession, read_logins
from hubctl.terminal.output import Row, print_line, print_note, warn

if TYPE_CHECKING:
    from formats.client_configs import ClientConfig

commands = typer.Typer()


@commands.command()
def config(
    client: Annotated[Literal["cursor", "vscode", "claude", "codex", "opencode"], typer.Argument()],
    write: Annotated[bool, typer.Option("--write", help="Merge it into the client's file.")] = False,
    file: Annotated[Path | None, typer.Option(help="Merge it into this file.", dir_okay=False)] = None,
    with_token: Annotated[
        bool, typer.Option("--with-token", help="Hold the Session's token itself, not HUB_SESSION_TOKEN.")
    ] = False,
    repo: SessionRepo = "",
    workspace: SessionWorkspace = "",
    only: SessionOnly = None,
    read_only: SessionReadOnly = False,
    lifetime: SessionLifetime = None,
    one_url: Annotated[
        bool, typer.Option("--one-url", help="One entry for all servers, with no token. The client signs in itself.")
    ] = False,
    hub: Annotated[str, typer.Option(help="With --one-url: the Hub's URL, if you are not logged in to it.")] = "",
    name: Annotated[str, typer.Option(help="With --one-url: the entry's name. By default, hub.")] = "",
) -> None:
    """Print an editor's MCP configuration, or write it.

    With --one-url this needs no login. Otherwise the editor gets an entry for each server and a Session of its own,
    which is restarted each time that you run this.
    """
    from formats.client_configs import client_configs
    from hubctl.local import editor_configs

    if one_url and (with_token or repo or workspace):
        raise typer.BadParameter("--one-url takes no --with-token, --repo or --workspace: you choose as you sign in.")
    limits = SessionLimits.from_flags(only, read_only, lifetime)
    if one_url and limits:
        raise typer.BadParameter("--one-url takes no --only, --read-only or --lifetime: you choose as you sign in.")
    if (hub or name) and not one_url:
        raise typer.BadParameter("--hub and --name go with --one-url.")
    if name and not re.fullmatch("[A-Za-z0-9][A-Za-z0-9_-]{0,39}", name):
        raise typer.BadParameter("--name takes up to 40 letters, digits, - and _, and starts with a letter or digit.")
    blank = next(each for each in client_configs({}) if each.slug == client)
    file = file or (editor_configs.default_file(blank) if write else None)
    if one_url:
        _configure_one_url(blank, file, hub, name)
    else:
        _configure_each_server(blank, file, repo, workspace, limits, with_token=with_token)


def _configure_one_url(blank: ClientConfig, file: Path | None, hub: str, name: str) -> None:
    from formats.client_configs import ONE_ENTRY_NAME, name_in_claude, one_url_configs
    from hubctl.local import editor_configs

    if not (hub or os.environ.get("HUB_URL", "").strip() or read_logins().current):
        raise Failure("No Hub is chosen: add --hub URL.")
    typed = hub_url(hub) if hub else current_hub_url()
    public = _public_url(typed)
    gateways = (f"{typed}/gateway/", f"{public}/gateway/")
    name = name or (file and editor_configs.name_of_one_entry(file, blank, gateways)) or ONE_ENTRY_NAME
    name = name_in_claude(name) if blank.slug == "claude" else name
    made = next(each for each in one_url_configs(f"{public}/gateway/", name) if each.slug == blank.slug)
    if file:
        editor_configs.merge_one_entry(file, made, gateways)
        print_line(f"{file} now has {name}, the one entry for all of the Hub's servers.")
    else:
        _print_config(made)
    print_note(made.sign_in)


def _public_url(url: str) -> str:
    """A client signs in only at the Hub's public URL, which need not be the one that hubctl uses."""
    from hubctl.client.issuer import NoIssuer, find_issuer

    try:
        public = find_issuer(url).url
    except NoIssuer as failure:
        raise Failure(f"{failure} Leave out --one-url.") from None
    except Unreachable as failure:
        warn(f"{url} was not checked. {failure}")
        return url
    if public != url:
        print_note(f"The entry names {public}, which is this Hub's public URL.")
    return public


def _configure_each_server(
    blank: ClientConfig, file: Path | None, repo: str, workspace: str, limits: SessionLimits, *, with_token: bool
) -> None:
    from formats.client_configs import TOKEN_VARIABLE, client_configs
    from hubctl.local import editor_configs

    api, client = logged_in_api(), blank.slug
    if file:
        # An unreadable file is refused before a Session is started.
        editor_configs.read_servers(file, blank)
    session, token = _editor_session(
        api, f"{blank.client} on {os.uname().nodename}"[:80], choose_repo_or_workspace(api, repo, workspace), limits
    )
    print_limits(session)
    urls = {server["qualifier"]: server["url"] for server in session["servers"]}
    sse = [server["qualifier"] for server in session["servers"] if server["transport"] == "sse"]
    made = next(each for each in client_configs(urls, token if with_token else None, sse) if each.slug == client)
    for warning in session["warnings"]:
        warn(warning)
    if session["plugins"]:
        print_note("Of a plugin this has only the remote servers. The rest comes with `hubctl run`.")
    for name in sorted(sse) if client == "codex" else ():
        warn(f"{name} was left out: {made.client} can't speak sse.")
    if file:
        gateways = (f"{api.url}/gateway/", *(url.rpartition("/gateway/")[0] + "/gateway/" for url in urls.values()))
        written = editor_configs.merge(file, made, gateways, private=with_token)
        print_line(f"{file} now has {counted(len(written), 'MCP server')} of the Hub's.")
        if with_token and git.may_be_committed(file):
            warn(f"{file} now holds your Session's token, and git does not ignore it: don't commit it.")
    else:
        _print_config(made, " It holds your Session's token: don't commit it." if with_token else "")
    if not with_token:
        print_note(f"Start {made.client} with {TOKEN_VARIABLE}={token} in its environment.")


def _print_config(made: ClientConfig, caution: str = "") -> None:
    for line in made.text.splitlines():
        print_line(line)
    print_note(f"This goes in {made.file}.{caution}")


def _editor_session(api: Api, name: str, where: dict[str, str], limits: SessionLimits) -> tuple[Row, str]:
    """Returns a Session and its token. An earlier Session is reused, so that the editor's token stays the same.

    It keeps its limits. To get other limits it is replaced and ended, or the editor could go on using its token.
    """
    replaced = []
    for session_id, stored in session_tokens.stored_sessions(api).items():
        found = api.get_or_none(f"sessions/{session_id}/")
        if not found or found["state"] == "ended":
            session_tokens.forget(api, session_id)
        elif found["name"] == name and _runs_on(found, where):
            if not limits or (limits.narrow_like(found) and not limits.lifetime_seconds):
                return api.post(f"sessions/{session_id}/restart/"), stored.token
            replaced.append(session_id)
    session = start_session(api, {**where, "name": name}, limits)
    session_tokens.store(api, session["id"], StoredSession(session["token"]))
    for session_id in replaced:
        api.post(f"sessions/{session_id}/end/")
        session_tokens.forget(api, session_id)
        print_note(f"Ended the editor's earlier Session {session_id[:8]}. The new one has another token.")
    return session, session["token"]


def _runs_on(session: Row, where: dict[str, str]) -> bool:
    same_repo = (session["repo"] or "").lower() == where.get("repo", "").lower()
    return same_repo and where.get("workspace") in (None, session["workspace"])
