"""`make demo`: a throwaway Hub, with the Notes server installed on a Repo and a Session started."""

from __future__ import annotations

import json
import os
import secrets
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from examples.hub_api import WAIT_SECONDS, HubApi, Refused

EXAMPLES = Path(__file__).parent
HUBCTL = str(Path(sys.executable).with_name("hubctl"))
USER, REPO = "demo", "acme/web"
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

CALL = {
    "jsonrpc": "2.0",
    "id": 1,
    "method": "tools/call",
    "params": {"name": "search_notes", "arguments": {"query": "release"}},
}
WELCOME = """
The demo is ready. Sign in at {hub}/mcp/

    User name: {user}
    Password:  {password}

The Notes server is installed on the Repo {repo}, and a Session has started. Call one of its tools:

curl -sS --noproxy '*' {gateway} \\
  -H 'Authorization: Bearer {token}' \\
  -H 'Content-Type: application/json' -H 'Accept: application/json, text/event-stream' \\
  -d '{call}'

That token is the Session's. The server itself, at {server}, wants an API key, which the Gateway adds.
Ctrl-C stops everything and deletes {folder}
"""
# The API sets no passwords. This prints the operator's API token.
_MAKE_OPERATOR = f"""
import sys
from django.core.management import call_command
from workspaces.models import User
from workspaces.people.accounts import set_password
call_command("create_token", "{USER}", "--operator")
user = User.objects.get(username="{USER}")
set_password(user, sys.stdin.read(), actor=user)
"""


class Programs:
    """Runs programs in the demo's folder, where neither a .env file nor a real Hub's settings reach them."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._running: dict[str, subprocess.Popen[bytes]] = {}
        theirs = ("HUB_", "DJANGO_", "DATABASE_URL", "REDIS_URL")
        self._environment = {name: value for name, value in os.environ.items() if not name.startswith(theirs)}
        self._environment |= {"HUB_DATA_DIR": str(folder / "data"), "HUB_EGRESS_ALLOW": "127.0.0.1"}

    @contextmanager
    def serving(self, name: str, *command: str, **environment: str) -> Iterator[int]:
        """Starts the command on a free port, and yields the port."""
        with socket.create_server(("127.0.0.1", 0)) as listener:
            port = listener.getsockname()[1]
        with (self._folder / f"{name}.log").open("w") as log:
            process = self._running[name] = subprocess.Popen(  # noqa: S603
                [*command, "--port", str(port)],
                cwd=self._folder,
                env=self._environment | environment,
                stdout=log,
                stderr=log,
            )
        try:
            yield port
        finally:
            # The demo's data is about to be deleted, so the program has nothing to finish.
            process.kill()
            process.wait()

    def wait_for(self, port: int) -> None:
        give_up = time.monotonic() + WAIT_SECONDS
        while time.monotonic() < give_up:
            self.exit_if_one_stopped()
            with suppress(ConnectionRefusedError):
                return socket.create_connection(("127.0.0.1", port)).close()
            time.sleep(0.1)
        sys.exit(f"Nothing listens on port {port} after {WAIT_SECONDS} s.")

    def exit_if_one_stopped(self) -> None:
        for name, process in self._running.items():
            if process.poll() is not None:
                sys.exit(f"The {name} stopped:\n{(self._folder / f'{name}.log').read_text()}")

    def manage(self, *arguments: str, stdin: str) -> str:
        return subprocess.check_output(  # noqa: S603
            [HUBCTL, "manage", *arguments], cwd=self._folder, env=self._environment, input=stdin, text=True
        )


def set_up_hub(hub: HubApi, server_url: str, api_key: str) -> Any:
    """Does through the API what an operator does on the MCP page. Returns the Session."""
    package = EXAMPLES / "notes-mcp"
    manifest = json.loads((package / "kndl.json").read_bytes()) | {"mcp": {"url": server_url}}
    files = {"package_json": (package / "package.json").read_bytes(), "manifest": json.dumps(manifest)}
    server = hub.add_server(files=files)["id"]
    hub.post("endpoints/", {"origin": server_url, "tier": "first-party", "release": [f"server:{server}#apiKey"]})

    hub.request("PATCH", "workspaces/default/", {"members": [USER], "maintainers": [USER]})
    hub.post("repos/", {"name": REPO, "workspace": "default"})
    installation = hub.post("installations/", {"server": server, "repos": [REPO], "values": {"apiKey": api_key}})
    if problems := hub.wait_until_done(f"installations/{installation['id']}/")["problems"]:
        raise Refused("\n".join(problems))
    return hub.post("sessions/", {"repo": REPO, "name": "Demo"})


def stop(*_: object) -> None:
    # A second signal must not cut the cleaning up short.
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    sys.exit(0)


def main() -> None:
    for number in STOP_SIGNALS:
        signal.signal(number, stop)
    print("Starting a throwaway Hub and the Notes server...", flush=True)
    api_key, password = secrets.token_urlsafe(24), secrets.token_hex(8)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="hub-demo-")))
        programs = Programs(folder)
        notes = [sys.executable, str(EXAMPLES / "notes_server.py")]
        notes_port = stack.enter_context(programs.serving("Notes server", *notes, NOTES_API_KEY=api_key))
        hub_port = stack.enter_context(programs.serving("Hub", HUBCTL, "serve"))
        programs.wait_for(notes_port)
        programs.wait_for(hub_port)

        api_token = programs.manage("shell", "--command", _MAKE_OPERATOR, stdin=password).split()[-1]
        hub = HubApi(f"http://127.0.0.1:{hub_port}", api_token)
        server_url = f"http://127.0.0.1:{notes_port}/mcp"
        session = set_up_hub(hub, server_url, api_key)

        sign_in = {"hub": hub.url, "user": USER, "password": password}
        call = {"gateway": session["servers"][0]["url"], "token": session["token"], "call": json.dumps(CALL)}
        print(WELCOME.format(**sign_in, **call, repo=REPO, server=server_url, folder=folder), flush=True)
        while True:
            time.sleep(0.5)
            programs.exit_if_one_stopped()


if __name__ == "__main__":
    main()
