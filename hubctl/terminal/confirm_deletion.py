"""Asking before something is destroyed, and then destroying no more than was shown."""

from __future__ import annotations

from hubctl.client.api import Api
from hubctl.terminal import prompts
from hubctl.terminal.output import print_note


def confirm_losses(api: Api, path: str, question: str, *, yes: bool, **query: object) -> dict[str, str]:
    """Returns the field to send with the request, which the Hub refuses if the losses have changed since."""
    if yes:
        return {}
    shown = api.get(f"losses/{path}", **query)
    for line in ["This destroys:", *(f"  {loss}" for loss in shown["losses"])] if shown["losses"] else []:
        print_note(line)
    prompts.confirm(question, yes=False)
    return {"fingerprint": shown["fingerprint"]}


def remove(api: Api, path: str, question: str, *, yes: bool) -> None:
    api.request("DELETE", path, params=confirm_losses(api, path, question, yes=yes))
