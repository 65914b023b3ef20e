"""The `hosted` object of the API. formats.hosted.reader checks it, so these classes only show and describe it."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from api.common.base import StrictSerializer, optional_text, text_list
from formats.hosted.reader import hosted_data
from formats.manifests.definition import Definition
from packages.hosted.locks import lock_of


class HostedSecretSerializer(StrictSerializer):
    key = serializers.CharField(help_text="Values are kept by it. An argument may hold it as {key}.")
    title = optional_text()
    env = optional_text(help_text="The variable that holds it.")


class DependencySerializer(StrictSerializer):
    name = serializers.CharField()
    version = serializers.CharField()
    hashes = text_list()


class DependencyChangeSerializer(StrictSerializer):
    name = serializers.CharField()
    kind = serializers.CharField(help_text="added, removed, new_version; at one version, more_files or other_hashes.")
    before = serializers.CharField(help_text="Its versions, with commas between them.")
    after = serializers.CharField()


class HostedSerializer(StrictSerializer):
    name = serializers.CharField()
    description = optional_text(help_text="By default the package's.")
    registry = serializers.ChoiceField(["npm", "pypi"])
    package = serializers.CharField()
    version = optional_text(help_text="A version, a range or an npm tag. By default the latest.")
    extras = text_list(required=False, help_text="For PyPI.")
    requirements = text_list(required=False, help_text="For PyPI: other packages, as uvx --with takes them.")
    command = optional_text(help_text="Which of the package's commands to run.")
    args = serializers.ListField(child=serializers.CharField(allow_blank=True), required=False)
    env = serializers.DictField(child=serializers.CharField(allow_blank=True), required=False)
    secrets = HostedSecretSerializer(many=True, required=False)
    hosts = text_list(required=False, help_text="All that it may reach, each as name or name:port.")
    publisher = serializers.CharField(read_only=True, help_text="Empty unless the registry says.")
    notes = text_list(read_only=True)
    dependencies = DependencySerializer(
        many=True, read_only=True, allow_null=True, help_text="The whole tree, with the package itself. Null in lists."
    )


@extend_schema_field(HostedSerializer)
class HostedField(serializers.JSONField):
    pass


def shown_hosted(definition: Definition, *, with_dependencies: bool) -> dict[str, Any] | None:
    if definition.program is None:
        return None
    tree = [asdict(each) for each in lock_of(definition.program).packages] if with_dependencies else None
    about = definition.about
    return hosted_data(definition) | {"publisher": about.publisher, "notes": about.notes, "dependencies": tree}
