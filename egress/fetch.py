"""The client for tasks: requests, with the egress check on every connection and so at every hop."""

from __future__ import annotations

from typing import Any

import requests
from requests.adapters import HTTPAdapter

from egress.check import Egress
from egress.pool import MAX_REDIRECTS, USER_AGENT, pool_manager


class _CheckedAdapter(HTTPAdapter):
    def __init__(self, egress: Egress) -> None:
        super().__init__()
        self.poolmanager = pool_manager(egress)

    def cert_verify(self, *_: Any, **__: Any) -> None:
        """The pool's connections bring their own roots."""


def fetch_session(egress: Egress) -> requests.Session:
    session = requests.Session()
    # Ambient proxies and .netrc would send traffic, or credentials, that nobody asked for.
    session.trust_env = False
    session.max_redirects = MAX_REDIRECTS
    session.headers["User-Agent"] = USER_AGENT
    adapter = _CheckedAdapter(egress)
    session.mount("http://", adapter)
    session.mount("https://", adapter)
    return session
