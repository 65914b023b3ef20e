"""`hubctl connect` and `disconnect`, for an Installation's OAuth account. This machine needs no browser."""

from __future__ import annotations

import time
from typing import Annotated

import typer

from hubctl.client.api import Api, logged_in_api
from hubctl.client.lookups import find_installation
from hubctl.commands.options import InstallationName, Yes
from hubctl.errors import Failure, Unreachable
from hubctl.terminal import confirm_deletion, prompts
from hubctl.terminal.output import Row, print_line, print_note

# A sign-in expires on the Hub after this long.
WAIT_SECONDS = 600
BROWSER_POLL_SECONDS = 2.0

commands = typer.Typer()


@commands.command()
def connect(installation: InstallationName) -> None:
    """Connect an Installation to an account, from any browser."""
    api = logged_in_api(manage=True)
    found = find_installation(api, installation)
    path = f"installations/{found['id']}/"
    try:
        sign_in = api.post(f"{path}connect/device/")
    except Failure as failure:
        if failure.status != 409:
            raise
        print_note(str(failure))
        _wait_for_browser(api, found, path)
    else:
        _wait_for_device(api, sign_in, path)
    print_line(f"{found['name']} is connected.")


@commands.command()
def disconnect(
    installation: InstallationName,
    member: Annotated[str, typer.Option(help="Whose personal account. By default yours, or the shared one.")] = "",
    yes: Yes = False,
) -> None:
    """Disconnect an Installation's account, and revoke its grant."""
    api = logged_in_api(manage=True)
    found = find_installation(api, installation)
    path, body = f"installations/{found['id']}/disconnect/", {"member": member} if member else {}
    if (member or found["accounts"] == "shared") and prompts.is_interactive():
        whose = f"the account of {member}" if member else "the account that everyone shares"
        body |= confirm_deletion.confirm_destruction(
            api, path, f"Disconnect {whose} for {found['name']}?", yes=yes, member=member
        )
    answer = api.post(path, body)
    grant = "The issuer revoked the grant." if answer["revoked"] else "No grant was revoked at the issuer."
    print_line(f"{found['name']} is disconnected. {grant}")


def _wait_for_device(api: Api, sign_in: Row, path: str) -> None:
    print_line(f"Open {sign_in['verification_uri']} and enter the code {sign_in['user_code']}")
    interval, give_up = sign_in["interval"], time.monotonic() + WAIT_SECONDS
    while interval is not None:
        _pause(interval, give_up)
        try:
            interval = api.post(f"{path}connect/device/poll/", {"sign_in": sign_in["sign_in"]})["interval"]
        except Unreachable as failure:
            print_note(f"{failure} Still waiting.")


def _wait_for_browser(api: Api, installation: Row, path: str) -> None:
    owner = api.get("me/")["username"] if installation["accounts"] == "personal" else None

    def connected_at() -> set[str]:
        rows = api.get(f"{path}connections/")["results"]
        return {row["connected_at"] for row in rows if row["member"] == owner and not row["lost"]}

    # On a Reconnect, the account that is there already doesn't count.
    before, give_up = connected_at(), time.monotonic() + WAIT_SECONDS
    print_line(f"Open {api.url}/mcp/installations/{installation['id']}/ in any browser and connect it there.")
    while True:
        _pause(BROWSER_POLL_SECONDS, give_up)
        try:
            if connected_at() - before:
                return
        except Unreachable as failure:
            print_note(f"{failure} Still waiting.")


def _pause(seconds: float, give_up: float) -> None:
    if time.monotonic() > give_up:
        raise Failure(f"Nobody connected it within {WAIT_SECONDS // 60} minutes: run this again.")
    time.sleep(seconds)
