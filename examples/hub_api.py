"""A small client of the Hub's API, to start a script from."""

from __future__ import annotations

import time
from typing import Any

import requests

WAIT_SECONDS = 120


class Refused(Exception):
    """The Hub refused a request. The message has its problems, one a line."""


class HubApi:
    def __init__(self, url: str, token: str) -> None:
        self.url, self.token = url, token
        self._http = requests.Session()
        # A .netrc entry would replace the token.
        self._http.trust_env = False
        self._http.headers["Authorization"] = f"Bearer {token}"

    def request(self, method: str, path: str, body: object = None, **options: Any) -> Any:
        """`path` is under /api/v1/, unless it starts with a slash."""
        url = self.url + (path if path.startswith("/") else f"/api/v1/{path}")
        response = self._http.request(method, url, json=body, timeout=WAIT_SECONDS, **options)
        if 400 <= response.status_code < 500:
            raise Refused("\n".join(response.json()["problems"]))
        response.raise_for_status()
        return response.json() if response.content else None

    def get(self, path: str) -> Any:
        return self.request("GET", path)

    def post(self, path: str, body: object = None, **options: Any) -> Any:
        return self.request("POST", path, body, **options)

    def wait_until_done(self, path: str) -> Any:
        """Returns a Draft once the Hub has read it, or an Installation once the Hub has checked it."""
        give_up = time.monotonic() + WAIT_SECONDS
        while (found := self.get(path))["state"] in ("reading", "checking"):
            if time.monotonic() > give_up:
                raise TimeoutError(f"{path} is still {found['state']} after {WAIT_SECONDS} s.")
            time.sleep(0.1)
        return found

    def add_server(self, source: object = None, **options: Any) -> Any:
        """Has the Hub read a Draft, from a JSON `source` or from `files`, and confirms it."""
        path = f"drafts/{self.post('drafts/', source, **options)['id']}/"
        if problems := self.wait_until_done(path)["problems"]:
            raise Refused("\n".join(problems))
        return self.post(f"{path}confirm/")
