"""Shows the Hub's deletion preview and asks, so that no more is destroyed than was shown."""

from __future__ import annotations

from hubctl.client.api import Api
from hubctl.terminal import prompts
from hubctl.terminal.output import print_note


def confirm_destruction(api: Api, path: str, question: str, *, yes: bool, **query: object) -> dict[str, str]:
    """Returns the fingerprint to send with the deletion, which the Hub refuses if its preview has changed."""
    if yes:
        return {}
    shown = api.get(f"deletion-previews/{path}", **query)
    for line in ["This destroys:", *(f"  {item}" for item in shown["destroyed"])] if shown["destroyed"] else []:
        print_note(line)
    prompts.confirm(question, yes=False)
    return {"fingerprint": shown["fingerprint"]}


def confirm_and_delete(api: Api, path: str, question: str, *, yes: bool) -> None:
    api.request("DELETE", path, params=confirm_destruction(api, path, question, yes=yes))
