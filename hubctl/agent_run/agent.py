"""Starts a Session, gives a harness what it holds, and clears up afterwards."""

from __future__ import annotations

import os
import shutil
from contextlib import ExitStack
from dataclasses import dataclass

from pydantic import ValidationError

from formats.plugins.contents import Harness, Launch
from hubctl.agent_run import process
from hubctl.agent_run.confinement import Confinement, without_github_credentials
from hubctl.agent_run.downloads import unpacked_plugins
from hubctl.agent_run.environment import agent_environment
from hubctl.agent_run.heartbeat import Heartbeat, repeating
from hubctl.client.api import Api, logged_in
from hubctl.client.lookups import session_called
from hubctl.client.session_start import place
from hubctl.errors import Failure, NoHarness, as_invalid_argument
from hubctl.harnesses import claude, codex, opencode
from hubctl.harnesses.setup import Setup
from hubctl.local import session_tokens
from hubctl.local.files import cache_folder, scratch_folder
from hubctl.local.logins import StoredSession
from hubctl.terminal.output import note, warn

HARNESSES = {"claude": claude, "codex": codex, "opencode": opencode}
FAREWELL_SECONDS = 15


@dataclass(frozen=True)
class Run:
    harness: Harness
    arguments: list[str]
    # With one, the run is headless.
    prompt: str | None = None
    name: str = ""
    repo: str = ""
    workspace: str = ""
    confined: bool = False
    keep: bool = False
    resume: str = ""


def run_agent(run: Run) -> int:
    """Returns the harness's exit code."""
    # Found before any mounted secret can change PATH.
    if (program := shutil.which(run.harness)) is None:
        raise NoHarness(f"{run.harness} is not on PATH: install it first.")
    api, harness = logged_in(), HARNESSES[run.harness]
    with process.Supervisor() as supervisor, ExitStack() as cleanup:
        session_id, session = _resumed(api, run.resume) if run.resume else _started(api, run)
        # A run that never began must not end the Session that it was to resume.
        cleanup.callback(lambda: _leave(api, session_id, session, run, began=supervisor.began))
        launch = _launch(api, session_id)
        for warning in launch.warnings:
            warn(warning)
        # The harnesses carry on in silence when their token is refused, so it is tried here first.
        heartbeat = Heartbeat(launch.heartbeat_url, session.token)
        heartbeat.check()
        chores = [heartbeat.send]
        folder = cleanup.enter_context(scratch_folder(cache_folder() / "runs"))
        shell = without_github_credentials(os.environ) if session.confined else os.environ
        environment = agent_environment(shell, launch, session.token, api.token)
        if session.confined:
            confinement = Confinement(api, session_id, folder / "github")
            confinement.apply(environment)
            chores.append(confinement.renew_if_due)
        plugins = unpacked_plugins(launch.plugins, run.harness, session.token, folder / "plugins")
        # An Installation that stands in a plugin keeps its own name only if that plugin was left out.
        carried = {server.url for plugin, _ in plugins for server in plugin.gateway_servers}
        servers = [server for server in launch.gateway_servers if server.url not in carried]
        arguments = run.arguments if run.prompt is None else harness.headless(run.prompt, run.arguments)
        arguments = harness.prepare(Setup(servers, plugins, arguments, environment, folder, cleanup))
        cleanup.enter_context(repeating(chores))
        return supervisor.run([program, *arguments], environment)


def _started(api: Api, run: Run) -> tuple[str, StoredSession]:
    body = {**place(api, run.repo, run.workspace), "name": run.name, "confined": run.confined}
    with as_invalid_argument():
        session = api.post("sessions/", {field: value for field, value in body.items() if value})
    return session["id"], StoredSession(session["token"], run.confined)


def _resumed(api: Api, name: str) -> tuple[str, StoredSession]:
    session_id = session_called(api, name)["id"]
    if session := session_tokens.sessions(api).get(session_id):
        return session_id, session
    raise Failure(f"The token of {name} is not stored here: only a Session run here with --keep can be resumed.")


def _launch(api: Api, session_id: str) -> Launch:
    try:
        return Launch.model_validate(api.post(f"sessions/{session_id}/launch/"))
    except ValidationError:
        # Its message would quote the reply, which holds secrets.
        raise Failure(f"This hubctl can't read the Hub's reply: install the version at {api.url}/download/.") from None


def _leave(api: Api, session_id: str, session: StoredSession, run: Run, *, began: bool) -> None:
    """Whatever goes wrong here, the exit code stays the harness's."""
    stays = run.keep if began else bool(run.resume)
    try:
        if stays:
            session_tokens.keep(api, session_id, session)
        api.post(f"sessions/{session_id}/{'sleep' if stays else 'end'}/", seconds=FAREWELL_SECONDS)
        if stays:
            note(f"The Session is Asleep. Resume it with: hubctl run {run.harness} --resume {session_id[:8]}")
        else:
            session_tokens.forget(api, session_id)
    except (Failure, OSError) as failure:
        warn(f"The Session {session_id[:8]} could not be {'left Asleep' if stays else 'ended'}: {failure}")
