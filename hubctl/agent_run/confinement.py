"""Gives git and gh the Session's GitHub tokens in place of the member's credentials.

This is no sandbox: the agent runs as the member, and can read whatever they can.
"""

from __future__ import annotations

import json
import os
import re
import shlex
import shutil
import sys
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from hubctl.client.api import Api
from hubctl.client.transport import fetch
from hubctl.errors import Failure, as_invalid_argument
from hubctl.local.files import write_atomically
from hubctl.terminal.output import warn

RENEW_WITH_LEFT = timedelta(minutes=15)
REVOKE_SECONDS = 10

_CREDENTIAL_HELPER = Path(__file__).with_name("git_credential.py")
_CREDENTIAL_VARIABLE = re.compile(
    r"(GH|GITHUB)_(\w+_)?(TOKEN|PAT)|SSH_(AUTH_SOCK|AGENT_PID|ASKPASS)|GIT_(ASKPASS|SSH)|GH_HOST"
)
_GITHUB_TOKEN = re.compile(r"gh[pousr]_[A-Za-z0-9]{20}|github_pat_\w{20}")
_SSH_WITHOUT_KEYS = f"ssh -F {os.devnull} -o IdentityAgent=none -o IdentitiesOnly=yes -o IdentityFile={os.devnull}"


def without_github_credentials(shell: Mapping[str, str]) -> dict[str, str]:
    # GIT_CONFIG_* may hold a header or a URL. All of them go, because git refuses a numbered set with a gap.
    return {
        name: value
        for name, value in shell.items()
        if not (
            _CREDENTIAL_VARIABLE.fullmatch(name) or _GITHUB_TOKEN.search(value) or re.match("GIT_CONFIG_[CKPV]", name)
        )
    }


class Confinement:
    """The tokens last an hour and an environment can't be changed, so git and gh read them from files."""

    def __init__(self, api: Api, session_id: str, folder: Path) -> None:
        self._api, self._path, self._folder = api, f"sessions/{session_id}/github-tokens/", folder
        self._expires_at = datetime.now(UTC)
        # The tokens that may still work. One that has been renewed does, until it expires.
        self._live: list[Any] = []
        self._revoking = threading.Lock()

    def apply(self, environment: dict[str, str]) -> None:
        with as_invalid_argument():
            minted = self._renew()
        if gh := shutil.which("gh"):
            # gh prefers the variables to its file.
            script = f'#!/bin/sh\nunset GH_TOKEN GITHUB_TOKEN\nexec {shlex.quote(gh)} "$@"\n'
            write_atomically(self._folder / "bin" / "gh", script.encode(), 0o700)
            environment["PATH"] = f"{self._folder / 'bin'}{os.pathsep}{environment.get('PATH', os.defpath)}"
        environment |= dict.fromkeys(["GH_TOKEN", "GITHUB_TOKEN"], minted["tokens"][0]["token"]) | {
            "GH_CONFIG_DIR": str(self._folder / "gh"),
            # `git -c` passes settings on in this variable, which outranks every file, the repo's own too.
            "GIT_CONFIG_PARAMETERS": " ".join(map(_quoted, self._git_settings(minted))),
            "GIT_SSH_COMMAND": _SSH_WITHOUT_KEYS,
            "GIT_TERMINAL_PROMPT": "0",
        }

    def renew_if_due(self) -> None:
        if datetime.now(UTC) > self._expires_at - RENEW_WITH_LEFT:
            self._renew()

    @contextmanager
    def revoking_at(self, monotonic_time: float) -> Iterator[None]:
        """Revokes the tokens then, or on leaving if that is sooner, as GitHub makes none for less than an hour."""
        timer = threading.Timer(monotonic_time - time.monotonic(), self._revoke)
        timer.daemon = True
        timer.start()
        try:
            yield
        finally:
            timer.cancel()
            self._revoke()
            if self._live:
                warn("GitHub did not revoke the Session's tokens, so they work for up to an hour more.")

    def _revoke(self) -> None:
        with self._revoking:
            for each in list(self._live):
                with suppress(Failure):
                    reply, _ = fetch("DELETE", each["revoke_url"], each["token"], seconds=REVOKE_SECONDS)
                    # 401 is for a token that has expired.
                    if reply.status_code in (204, 401):
                        self._live.remove(each)

    def _renew(self) -> Any:
        minted = self._api.post(self._path)
        with self._revoking:
            now = datetime.now(UTC)
            self._live = [each for each in self._live if datetime.fromisoformat(each["expires_at"]) > now]
            self._live += minted["tokens"]
        write_atomically(self._folder / "tokens.json", json.dumps(minted).encode())
        account = {"oauth_token": minted["tokens"][0]["token"]}
        host = {**account, "git_protocol": "https", "user": "x-access-token", "users": {"x-access-token": account}}
        # JSON is YAML. With a version, gh doesn't set out to migrate the files.
        write_atomically(self._folder / "gh" / "hosts.yml", json.dumps({minted["host"]: host}).encode())
        write_atomically(self._folder / "gh" / "config.yml", b'version: "1"\n')
        self._expires_at = min(datetime.fromisoformat(each["expires_at"]) for each in minted["tokens"])
        return minted

    def _git_settings(self, minted: Any) -> list[str]:
        # SSH has a port of its own.
        origin, host = f"https://{minted['host']}", minted["host"].partition(":")[0]
        helper = shlex.join([sys.executable, "-I", "-S", str(_CREDENTIAL_HELPER), str(self._folder / "tokens.json")])
        repos = [f"{origin}/{repo}" for each in minted["tokens"] for repo in each["repos"]]
        return [
            # An empty value drops the helpers that were configured earlier.
            f"credential.{origin}.helper=",
            f"credential.{origin}.helper=!{helper}",
            f"credential.{origin}.useHttpPath=true",
            f"http.{origin}/.extraHeader=",
            "core.askPass=",
            f"url.{origin}/.insteadOf=git@{host}:",
            f"url.{origin}/.insteadOf=ssh://git@{host}/",
            # The longest match wins, so these undo a rule of the member's that turns https into ssh.
            *(f"url.{repo}.insteadOf={repo}" for repo in repos),
        ]


def _quoted(setting: str) -> str:
    return "'" + setting.replace("'", r"'\''") + "'"
