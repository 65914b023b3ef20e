"""A real `hubctl serve` on its defaults, but for the rate limit."""

from __future__ import annotations

import json
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import requests

from benchmarks.gateway import installing
from benchmarks.gateway.load import Target, web
from benchmarks.gateway.processes import PROXY_CORE, Server, clean_environment, free_port, serving
from benchmarks.workload import PASSWORD, QUALIFIER


@dataclass(frozen=True)
class Hub:
    server: Server
    api_token: str
    session_tokens: list[str]

    def target(self, name: str = "Hub") -> Target:
        return Target(name, self.server, f"/gateway/{QUALIFIER}", self.session_tokens)

    def api(self, method: str, path: str, body: object = None) -> Any:
        headers = {"Authorization": f"Bearer {self.api_token}"}
        response = web().request(method, f"{self.server.origin}/api/v1/{path}", json=body, headers=headers, timeout=120)
        response.raise_for_status()
        return response.json()

    def sign_in(self) -> requests.Session:
        """A browser in which the operator has typed their password."""
        browser, url = web(), f"{self.server.origin}/accounts/login/"
        browser.get(url, timeout=120)
        form = {"login": "operator", "password": PASSWORD, "csrfmiddlewaretoken": browser.cookies["csrftoken"]}
        response = browser.post(url, form, allow_redirects=False, timeout=120)
        if not response.is_redirect:
            raise requests.HTTPError(f"Signing in got HTTP {response.status_code}.")
        return browser


@contextmanager
def running_hub(scale: float, origin: str, **settings: str) -> Iterator[Hub]:
    """Filled by `benchmarks.population`, with its MCP server at `origin`."""
    with tempfile.TemporaryDirectory() as folder:
        settings |= {"HUB_DATA_DIR": folder, "HUB_EGRESS_ALLOW": "127.0.0.1"}
        fill = [str(installing.hub()), "-m", "benchmarks.population", str(scale), origin]
        tokens = json.loads(subprocess.check_output(fill, env=clean_environment(settings), cwd=folder))
        port = free_port()
        serve = [str(installing.hub().with_name("hubctl")), "serve", "--port", str(port)]
        with serving(serve, port, PROXY_CORE, settings) as server:
            hub = Hub(server, **tokens)
            hub.api("PATCH", "tiers/third-party/", {"calls_per_minute": 1_000_000_000})
            yield hub
