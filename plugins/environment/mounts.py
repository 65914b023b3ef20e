from __future__ import annotations

from collections.abc import Sequence

from plugins.models import PluginVersion
from plugins.secret_usage import mount_limits
from workspaces.models import Workspace
from workspaces.secrets import agent_environment


def give_environment(workspace: Workspace, pinned: Sequence[PluginVersion]) -> agent_environment.AgentEnvironment:
    return agent_environment.give_environment(workspace, mount_limits(workspace, pinned))
