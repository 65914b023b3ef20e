"""What `hubctl run` is told, so that it can give a harness everything that a Session has."""

from __future__ import annotations

from django.utils import timezone

from core import links
from core.changes import change
from formats.plugins.contents import GatewayServer, Launch, LaunchPlugin
from formats.refusal import Conflict
from installations.health.readiness import Readiness
from plugins.git.confinement import Confinement, confine
from plugins.hosting.agent_secrets import hosted_away
from plugins.secret_usage import mount_limits
from sessions.lifecycle import own_session, wake_if_asleep
from sessions.models import Pin, PluginPin, Session
from sessions.overview import local_servers_of, overview, pins_of_servers
from workspaces.models import User, Workspace
from workspaces.secrets.agent_environment import give_environment
from workspaces.secrets.settings import settings_of


@change()
def launch(session: Session, *, actor: User) -> Launch:
    """Runs as a change, so that no plugin can come to name a secret after the plugins were read and before it is."""
    session = wake_if_asleep(own_session(session, actor))
    shown, workspace = overview(session), session.workspace
    environment = give_environment(workspace, mount_limits(workspace, [pinned.version for pinned in shown.plugins]))
    of_use = [pin for pin in shown.pins if pin.qualifier not in shown.of_no_use]
    readiness = Readiness(
        [pin.installation for pin in shown.pins], [pin.revision for pin in shown.pins], member_id=actor.pk
    )

    def through_gateway(name: str, pin: Pin, timeout_ms: int | None = None) -> GatewayServer:
        definition = pin.revision.definition
        missing = readiness.unset_variables(pin.installation, definition)
        return GatewayServer(
            name=name,
            url=links.gateway(pin.qualifier),
            transport="http" if definition.transport == "stdio" else definition.transport,
            missing=missing,
            timeout_ms=timeout_ms,
        )

    def as_launched(pinned: PluginPin) -> LaunchPlugin:
        version, contents = pinned.version, pinned.version.contents
        pins = pins_of_servers(pinned, of_use)
        return LaunchPlugin(
            name=pinned.plugin.name,
            version=version.version,
            commit=version.commit,
            sha256=version.sha256,
            bundle_url=links.bundle(version.sha256),
            gateway_servers=[through_gateway(name, pin, contents.timeouts[name]) for name, pin in pins.items()],
            # Their calls don't pass the Gateway, so they would stay wide. The overview warns that they are left out.
            local_servers=[] if session.narrowing else local_servers_of(pinned),
            skills=contents.skills,
            commands=contents.commands,
            unavailable=contents.unavailable,
        )

    plugins = [as_launched(pinned) for pinned in shown.plugins]
    prefixes = tuple(pinned.plugin.server_prefix for pinned in shown.plugins)
    standalone = [pin for pin in of_use if not pin.revision.server_id.startswith(prefixes)]
    values = _settings_for_options(workspace, shown.plugins) | environment.values
    running = [(pinned.version.contents, pinned.replace) for pinned in shown.plugins]
    hosted = hosted_away((pinned.plugin for pinned in shown.plugins), running) - values.keys()
    return Launch(
        gateway_servers=[through_gateway(pin.qualifier, pin) for pin in standalone],
        plugins=plugins,
        environment=values,
        withheld=sorted({*environment.withheld, *hosted}),
        warnings=list(dict.fromkeys([*map(str, shown.warnings), *environment.warnings])),
        heartbeat_url=links.heartbeat(),
        search_url=links.one_url() if session.has_search else "",
        seconds_left=(session.ends_at - timezone.now()).total_seconds() if session.ends_at else None,
    )


def _settings_for_options(workspace: Workspace, plugins: list[PluginPin]) -> dict[str, str]:
    """Members can read a setting anyway, so one that is named after a plugin's option needs no mount."""
    settings = settings_of(workspace.pk)
    found: dict[str, str] = {}
    for pinned in plugins:
        names = {option.variable for option in pinned.version.contents.options}
        found |= {name: value for name, value in pinned.plugin.settings_in_force(settings).items() if name in names}
    return found


def github_tokens(session: Session, *, actor: User) -> Confinement:
    session = own_session(session, actor)
    if not session.is_confined:
        raise Conflict("This Session is not confined, so it has no GitHub tokens.")
    return confine(session.workspace, session.repo)
