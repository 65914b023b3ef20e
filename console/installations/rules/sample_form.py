"""The form that describes a sample call to try against the rules in the editor."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from django import forms
from django.db.models import Q

from console.common.forms import LITERAL
from console.common.pages import Request
from console.common.pickers import PickOne
from formats.text import quoted_line
from formats.tool_schemas.samples import sample_arguments
from installations.models import Installation
from installations.rules.overview import RuledTool
from installations.rules.samples import Sample, try_sample
from workspaces.models import Repo, User
from workspaces.teams.repos import visible_repos


class SampleForm(forms.Form):
    tool = forms.ChoiceField(error_messages={"invalid_choice": "The server no longer offers that tool."})
    arguments = forms.CharField(
        label="Arguments, as JSON",
        required=False,
        widget=forms.Textarea(LITERAL | {"rows": 5, "class": "mono growing"}),
    )
    member = PickOne(User.objects.none(), searches=("username",))
    on = forms.ChoiceField(
        label="In a Session on",
        required=False,
        widget=forms.RadioSelect,
        choices=[("repo", "A Repo"), ("workspace", "A Workspace alone")],
    )
    repo = PickOne(Repo.objects.none(), required=False)

    def __init__(self, request: Request, data: Any, installation: Installation, tools: Mapping[str, RuledTool]) -> None:
        """Without `data` it is not checked, and only keeps what the request has of it."""
        super().__init__(data)
        self.installation, self.viewer = installation, request.user
        members, repos = User.objects.filter(is_active=True), visible_repos(request.user)
        if installation.workspace:
            in_workspace = installation.workspace.memberships.values("user")
            members = members.filter(Q(pk__in=in_workspace) | Q(pk=request.user.pk))
            repos = repos.filter(workspace=installation.workspace)
        fields: Any = self.fields
        fields["member"].queryset, fields["repo"].queryset = members, repos
        fields["tool"].choices = [(name, quoted_line(name)) for name in tools]

        repo = installation.reached_repos().values_list("pk", flat=True).first()
        self.initial = {"tool": next(iter(tools), ""), "member": request.user.pk, "repo": repo}
        self.initial["on"] = "repo" if repo else "workspace"
        sent = request.POST or request.GET
        for name, field in self.fields.items():
            if value := field.widget.value_from_datadict(sent, None, name):
                self.initial[name] = value
        if (tool := tools.get(self.initial["tool"])) and ("fill" in sent or "arguments" not in request.POST):
            schema = json.loads(tool.pin.definition).get("inputSchema")
            text = json.dumps(sample_arguments(schema), indent=2, ensure_ascii=False)
            self.initial["arguments"] = text.encode(errors="backslashreplace").decode()

    def tried(self, rules: list[dict[str, Any]]) -> Sample:
        typed = self.cleaned_data
        repo = None if typed["on"] == "workspace" else typed["repo"]
        return try_sample(
            self.installation, typed["tool"], typed["arguments"], typed["member"], repo, viewer=self.viewer, rules=rules
        )
