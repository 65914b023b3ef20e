"""The Workspace acme with a marketplace in memory: the real reader and services, with no git and no worker."""

import hashlib
from contextlib import contextmanager
from types import SimpleNamespace
from unittest.mock import patch

from django.db import transaction

from core.models import Job
from formats.git_source import GitSource
from formats.refusal import Refusal
from installations.editing.install import change_installation
from installations.models import Installation
from packages.git.fetch import Fetched
from plugins import tasks, workspace_plugins
from plugins.git import reader
from plugins.secret_changes import set_secret
from plugins.versions import upgrades
from sessions.launches import launch
from sessions.lifecycle import start_session
from tests.formats.plugins.trees import tree
from tests.support.marketplace import marketplace
from workspaces.models import Repo

# Nothing dials these: the jobs that would are never committed.
REPO_URL = "https://127.0.0.2/acme/marketplace"
URLS = [f"https://127.0.0.2/{name}/mcp" for name in ("one", "two", "three", "four")]


@contextmanager
def offline_team(operator):
    """All that it does is rolled back, so the running Hub's worker sees none of its jobs."""
    team = OfflineTeam(operator)
    with (
        patch.multiple(reader, fetch_commit=team.fetch_commit, list_refs=team.list_refs),
        transaction.atomic(),
    ):
        yield team
        transaction.set_rollback(True)


class OfflineTeam:
    def __init__(self, operator):
        self.actor, self.repo = operator, Repo.objects.get(name="acme/web")
        self.workspace = self.repo.workspace
        self.commits, self.branches, self.is_down = {}, {}, False

    def publish(self, branch="main", **plugins):
        commit = hashlib.sha256(str(len(self.commits)).encode()).hexdigest()[:40]
        self.commits[commit], self.branches[branch] = marketplace(plugins), commit
        return commit

    def fetch_commit(self, remote, ref, folder, read):
        self._answer()
        commit = ref if ref in self.commits else self.branches[ref or "main"]
        fetched = SimpleNamespace(files=tree(self.commits[commit]), commit=commit)
        return Fetched(GitSource(remote.url, ref, folder), commit, read(fetched, folder))

    def list_refs(self, remote, prefixes):
        self._answer()
        return {f"refs/heads/{name}": at for name, at in self.branches.items()} | {"HEAD": self.branches["main"]}

    def _answer(self):
        if self.is_down:
            raise Refusal("The git host is down.")

    def run_jobs(self):
        work = {"plugins.read": tasks.read, "plugins.read_names": tasks.read_names}
        while job := Job.objects.filter(name__in=work).order_by("pk").first():
            job.delete()
            work[job.name](**job.arguments)

    def plugin(self, name="kit"):
        return workspace_plugins.plugin_named(self.workspace, name)

    def put(self, name="kit", **fields):
        """Adds the plugin or changes these fields of it, as its Settings do, and has the Hub read it."""
        had = workspace_plugins.plugins().filter(name=name).first()
        entry = workspace_plugins.PluginSettings.of(had) if had else workspace_plugins.PluginSettings(name, REPO_URL)
        workspace_plugins.put_plugin(
            self.workspace, workspace_plugins.PluginSettings(**vars(entry) | fields), actor=self.actor
        )
        self.run_jobs()
        return self.plugin(name)

    def check(self, name="kit"):
        workspace_plugins.check_plugin(self.plugin(name), actor=self.actor)
        self.run_jobs()
        return self.plugin(name)

    def preview(self, name="kit"):
        return upgrades.preview_upgrade(self.plugin(name))

    def confirm(self, name="kit"):
        return upgrades.confirm_upgrade(self.plugin(name), self.preview(name).fingerprint, actor=self.actor)

    def decline(self, name="kit"):
        upgrades.decline_upgrade(self.plugin(name), self.preview(name).fingerprint, actor=self.actor)

    def restrict(self, qualifier, /, **fields):
        return change_installation(Installation.objects.get(qualifier=qualifier), **fields, actor=self.actor)

    def mount(self, name, value=None):
        return set_secret(self.workspace, name, value or f"value-of-{name}", mount=True, actor=self.actor)

    def start_session(self):
        return start_session(self.repo, actor=self.actor)[0]

    def launch(self, session=None):
        return launch(session or self.start_session(), actor=self.actor)
