"""Starts a Session, runs a harness with its servers and plugins, and cleans up afterwards."""

from __future__ import annotations

import os
import shutil
import time
from contextlib import ExitStack
from dataclasses import dataclass

from pydantic import ValidationError

from formats.plugins.contents import Harness, Launch
from hubctl.agent_run import process
from hubctl.agent_run.confinement import Confinement, without_github_credentials
from hubctl.agent_run.downloads import unpack_plugins
from hubctl.agent_run.environment import agent_environment
from hubctl.agent_run.heartbeat import Heartbeat, repeat_in_background
from hubctl.client.api import Api, logged_in_api
from hubctl.client.lookups import find_session
from hubctl.client.session_limits import SessionLimits, print_limits, start_session
from hubctl.client.session_start import choose_repo_or_workspace
from hubctl.errors import Failure, HarnessNotFound
from hubctl.harnesses import claude, codex, opencode
from hubctl.harnesses.setup import HarnessSetup
from hubctl.harnesses.tool_search import search_entry
from hubctl.local import session_tokens
from hubctl.local.files import cache_folder, scratch_folder
from hubctl.local.logins import StoredSession
from hubctl.terminal.output import print_note, warn

HARNESSES = {"claude": claude, "codex": codex, "opencode": opencode}
END_SESSION_SECONDS = 15


@dataclass(frozen=True)
class RunOptions:
    harness: Harness
    arguments: list[str]
    limits: SessionLimits
    # A run with a prompt is headless.
    prompt: str | None = None
    name: str = ""
    repo: str = ""
    workspace: str = ""
    confined: bool = False
    keep: bool = False
    resume: str = ""
    search: bool = False


def run_agent(run: RunOptions) -> int:
    """Returns the harness's exit code."""
    # The harness is looked up before any mounted secret can change PATH.
    if (program := shutil.which(run.harness)) is None:
        raise HarnessNotFound(f"{run.harness} is not on PATH: install it first.")
    api, harness = logged_in_api(), HARNESSES[run.harness]
    with process.Supervisor() as supervisor, ExitStack() as cleanup:
        session_id, session = _find_stored_session(api, run.resume) if run.resume else _start_session(api, run)
        # A run that never began must not end the Session that it was to resume.
        cleanup.callback(
            lambda: _end_or_sleep_session(api, session_id, session, run, harness_started=supervisor.harness_started)
        )
        launch, launched_at = _fetch_launch(api, session_id), time.monotonic()
        for warning in launch.warnings:
            warn(warning)
        # The harnesses carry on in silence when their token is refused, so the token is tried here first.
        heartbeat = Heartbeat(launch.heartbeat_url, session.token)
        heartbeat.check()
        tasks = [heartbeat.send]
        folder = cleanup.enter_context(scratch_folder(cache_folder() / "runs"))
        shell = without_github_credentials(os.environ) if session.confined else os.environ
        environment = agent_environment(shell, launch, session.token, api.token)
        if session.confined:
            confinement = Confinement(api, session_id, folder / "github")
            confinement.apply(environment)
            if launch.seconds_left is not None:
                cleanup.enter_context(confinement.revoking_at(launched_at + launch.seconds_left))
            tasks.append(confinement.renew_if_due)
        plugins = unpack_plugins(launch.plugins, run.harness, session.token, folder / "plugins")
        # An Installation that replaces a plugin's server is listed under its own name only if the plugin was left out.
        carried = {server.url for plugin, _ in plugins for server in plugin.gateway_servers}
        servers = [server for server in launch.gateway_servers if server.url not in carried]
        arguments = run.arguments if run.prompt is None else harness.headless_arguments(run.prompt, run.arguments)
        if launch.search_url:
            # A plugin's servers keep their own URLs too, since its skills name their tools.
            servers = [search_entry(launch, run.harness, arguments, environment)]
        setup = HarnessSetup(servers, plugins, arguments, environment, folder, cleanup, launch.withheld)
        arguments = harness.prepare(setup)
        cleanup.enter_context(repeat_in_background(tasks))
        return supervisor.run([program, *arguments], environment)


def _start_session(api: Api, run: RunOptions) -> tuple[str, StoredSession]:
    body: dict[str, object] = {**choose_repo_or_workspace(api, run.repo, run.workspace), "name": run.name}
    body |= {"confined": run.confined, "search": run.search}
    session = start_session(api, {field: value for field, value in body.items() if value}, run.limits)
    print_limits(session)
    return session["id"], StoredSession(session["token"], run.confined)


def _find_stored_session(api: Api, name: str) -> tuple[str, StoredSession]:
    found = find_session(api, name)
    if session := session_tokens.stored_sessions(api).get(found["id"]):
        print_limits(found)
        return found["id"], session
    raise Failure(f"The token of {name} is not stored here: only a Session run here with --keep can be resumed.")


def _fetch_launch(api: Api, session_id: str) -> Launch:
    try:
        return Launch.model_validate(api.post(f"sessions/{session_id}/launch/"))
    except ValidationError:
        # pydantic's message would quote the reply, which holds secrets.
        raise Failure(f"This hubctl can't read the Hub's reply: install the version at {api.url}/download/.") from None


def _end_or_sleep_session(
    api: Api, session_id: str, session: StoredSession, run: RunOptions, *, harness_started: bool
) -> None:
    """A failure here is only a warning, so that hubctl still exits with the harness's code."""
    stays = run.keep if harness_started else bool(run.resume)
    try:
        if stays:
            session_tokens.store(api, session_id, session)
        api.post(f"sessions/{session_id}/{'sleep' if stays else 'end'}/", seconds=END_SESSION_SECONDS)
        if stays:
            print_note(f"The Session is Asleep. Resume it with: hubctl run {run.harness} --resume {session_id[:8]}")
        else:
            session_tokens.forget(api, session_id)
    except (Failure, OSError) as failure:
        warn(f"The Session {session_id[:8]} could not be {'left Asleep' if stays else 'ended'}: {failure}")
