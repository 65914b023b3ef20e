"""The API for the git credentials of private marketplaces. Only operators may use it."""

from __future__ import annotations

from typing import Any

from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from api.common.base import EditableSerializer, OperatorResource, optional_text, text_list
from core.confirmations import DestroyedItem
from formats.refusal import Refusal
from plugins.deletion_previews import destroyed_with_git_credential
from plugins.git.credentials import delete_git_credential, git_credentials, save_git_credential
from plugins.models import GitCredential
from workspaces.permissions import Action
from workspaces.teams.workspaces import workspace_named


class GitCredentialSerializer(EditableSerializer):
    id = serializers.IntegerField(read_only=True)
    prefix = serializers.CharField(help_text="Such as https://github.com/your-org.")
    username = optional_text(help_text="For a host that wants a particular one with the token.")
    token = optional_text(write_only=True)
    app_id = optional_text(help_text="A GitHub App's, in place of a token.")
    private_key = optional_text(write_only=True, help_text="The App's .pem file.")
    api_url = optional_text(help_text="By default, that of the prefix's host.")
    workspaces = text_list(required=False, help_text="Those that may read plugins with it.")
    session_repos = serializers.DictField(
        child=text_list(),
        required=False,
        help_text="By Workspace, patterns over owner/name: the repos that its confined Sessions may write to.",
    )

    def fields_of(self, instance: GitCredential) -> dict[str, Any]:
        grants = {grant.workspace.name: grant.session_repos for grant in instance.grants.all()}
        session_repos = {name: repos for name, repos in grants.items() if repos}
        return {**super().fields_of(instance), "workspaces": sorted(grants), "session_repos": session_repos}

    def unshown_state(self, instance: GitCredential) -> object:
        return instance.set_at


class GitCredentials(OperatorResource):
    serializer_class = GitCredentialSerializer
    queryset = git_credentials()
    required_action = Action.MANAGE_GIT_CREDENTIALS

    def create(self, request: Request) -> Response:
        return self.object_response(self._saved(None), 201)

    def partial_update(self, request: Request, pk: int) -> Response:
        with self.change_unless_stale():
            return self.object_response(self._saved(self.get_object()))

    def destroyed(self) -> list[DestroyedItem]:
        return destroyed_with_git_credential(self.get_object())

    def destroy(self, request: Request, pk: int) -> Response:
        with self.confirmed_change():
            delete_git_credential(self.get_object(), actor=self.user)
        return Response(status=204)

    def _saved(self, credential: GitCredential | None) -> GitCredential:
        body = self.body()
        had = {grant.workspace.name: grant.session_repos for grant in credential.grants.all()} if credential else {}
        names, repos = body.pop("workspaces", list(had)), body.get("session_repos", had)
        if strays := body.pop("session_repos", {}).keys() - set(names):
            raise Refusal(f"session_repos names {min(strays)!r:.80}, which is not among workspaces.")
        grants = {workspace_named(name, viewer=self.user): repos.get(name, []) for name in names}
        return save_git_credential(credential, **body, grants=grants, actor=self.user)
