"""`hubctl run` and `spawn`, which start agents."""

from __future__ import annotations

from typing import Annotated, Literal

import typer

from hubctl.client.session_limits import SessionLimits
from hubctl.commands import completion
from hubctl.commands.options import SessionLifetime, SessionOnly, SessionReadOnly, SessionRepo, SessionWorkspace

commands = typer.Typer()

# This repeats the type Harness, because importing formats.plugins.contents would slow every command down.
_Harness = Literal["claude", "codex", "opencode"]
_Arguments = Annotated[list[str] | None, typer.Argument(metavar="[-- ARGS]", help="Passed on to the harness.")]
_Confined = Annotated[
    bool,
    typer.Option("--confined", help="Give it GitHub tokens for just its Repo and plugin repos, in place of yours."),
]
_Search = Annotated[
    bool, typer.Option("--search", help="Give it two tools that find and call the others, to save its context.")
]
_Keep = Annotated[bool, typer.Option("--keep", help="Leave the Session Asleep afterwards, to resume.")]


@commands.command()
def run(
    harness: Annotated[_Harness, typer.Argument(help="It must be on PATH.")],
    arguments: _Arguments = None,
    repo: SessionRepo = "",
    workspace: SessionWorkspace = "",
    name: Annotated[str, typer.Option(help="The Session's name.")] = "",
    confined: _Confined = False,
    search: _Search = False,
    only: SessionOnly = None,
    read_only: SessionReadOnly = False,
    lifetime: SessionLifetime = None,
    keep: _Keep = False,
    resume: Annotated[
        str,
        typer.Option(help="The name or id of a Session that --keep left Asleep.", autocompletion=completion.sessions),
    ] = "",
) -> None:
    """Start an agent with your team's MCP servers and plugins."""
    from hubctl.agent_run.agent import RunOptions, run_agent

    limits = SessionLimits.from_flags(only, read_only, lifetime)
    if resume and (repo or workspace or name or confined or search or limits):
        raise typer.BadParameter(
            "A resumed Session keeps its Repo, Workspace, name, confinement, tool search and limits."
        )
    options = RunOptions(harness, arguments or [], limits, None, name, repo, workspace, confined, keep, resume, search)
    raise typer.Exit(run_agent(options))


@commands.command()
def spawn(
    name: Annotated[str, typer.Argument(help="The Session's name.")],
    prompt: Annotated[str, typer.Argument(help="What the agent is to do.")],
    arguments: _Arguments = None,
    harness: Annotated[_Harness, typer.Option(help="It must be on PATH.")] = "claude",
    repo: SessionRepo = "",
    workspace: SessionWorkspace = "",
    confined: _Confined = False,
    search: _Search = False,
    only: SessionOnly = None,
    read_only: SessionReadOnly = False,
    lifetime: SessionLifetime = None,
    keep: _Keep = False,
) -> None:
    """Run an agent on one prompt, headless, and print its answer."""
    from hubctl.agent_run.agent import RunOptions, run_agent

    if not prompt.strip():
        raise typer.BadParameter("The prompt is empty.")
    limits = SessionLimits.from_flags(only, read_only, lifetime)
    options = RunOptions(harness, arguments or [], limits, prompt, name, repo, workspace, confined, keep, search=search)
    raise typer.Exit(run_agent(options))
