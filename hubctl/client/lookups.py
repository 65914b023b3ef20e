"""Finds Installations, Sessions and Workspaces by the names that people type."""

from __future__ import annotations

from hubctl.client.api import Api
from hubctl.errors import Failure
from hubctl.terminal.output import Row


def describe_scope(installation: Row) -> str:
    if installation["scope"] == "repos":
        return ", ".join(installation["repos"]) or "no Repo"
    return "everywhere" if installation["scope"] == "global" else f"Workspace {installation['workspace']}"


def find_installation(api: Api, name: str) -> Row:
    if name.isascii() and name.isdigit() and (by_id := api.get_or_none(f"installations/{name}/")):
        return dict(by_id)
    rows = api.get_rows("installations/")
    found = [row for row in rows if row["qualifier"] == name]
    found = found or [row for row in rows if row["name"].casefold() == name.casefold()]
    if not found:
        raise Failure(f"No Installation that you can see is called {name}: see `hubctl installation list`.")
    if len(found) > 1:
        choices = "; ".join(f"{row['id']} ({describe_scope(row)})" for row in found)
        raise Failure(f"Several Installations are called {name}, so give an id: {choices}.")
    return found[0]


def open_sessions(api: Api, limit: int | None = None) -> list[Row]:
    rows = api.get_rows("sessions/", limit, state="running") + api.get_rows("sessions/", limit, state="asleep")
    return sorted(rows, key=lambda row: row["started_at"], reverse=True)[:limit]


def find_session(api: Api, name: str) -> Row:
    """Finds a running or Asleep Session by its name, its id, or the start of its id."""
    rows = open_sessions(api)
    found = [row for row in rows if name and row["name"] == name]
    found = found or [row for row in rows if len(name) >= 4 and row["id"].startswith(name.lower())]
    if not found:
        raise Failure(f"No Session that is running or Asleep is called {name}: see `hubctl session list`.")
    if len(found) > 1:
        choices = ", ".join(row["id"][:8] for row in found[:20])
        raise Failure(f"Several Sessions are called {name}, so give an id: {choices}.")
    return found[0]


def session_label(session: Row) -> str:
    return str(session["name"] or session["id"][:8])


def find_workspace(api: Api, name: str) -> Row:
    if workspace := api.get_or_none(f"workspaces/{name}/"):
        return dict(workspace)
    raise Failure(f"You are in no Workspace called {name}.")


def named_or_all_workspaces(api: Api, name: str) -> list[Row]:
    return [find_workspace(api, name)] if name else api.get_rows("workspaces/")


def default_workspace(api: Api, flag: str = "--workspace") -> str:
    """Returns the person's only Workspace. With several, the error asks for `flag`."""
    rows = api.get_rows("workspaces/")
    if len(rows) > 1:
        # An operator sees every Workspace, so prefer those that they are a member of.
        username = api.get("me/")["username"]
        rows = [row for row in rows if username in row["members"]] or rows
    if not rows:
        raise Failure("You are in no Workspace yet: ask a maintainer to add you.")
    if len(rows) > 1:
        raise Failure(f"Choose a Workspace with {flag}: {', '.join(row['name'] for row in rows[:20])}.")
    return str(rows[0]["name"])
