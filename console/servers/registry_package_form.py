"""The form that asks for what the MCP Registry leaves open about a package."""

from __future__ import annotations

from typing import Any

from django import forms

from console.common.forms import literal, literal_lines
from console.servers.hosted_lines import read_hosts
from formats.registry.package_inputs import PackageInput


class PackageForm(forms.Form):
    hosts = literal_lines(
        "Hosts that it may reach",
        rows=2,
        required=False,
        placeholder="api.example.com",
        help_text="The Registry does not list them. One a line, with a port unless that is 443. "
        "With none here or in its settings, it has no network.",
    )

    def __init__(self, data: Any, inputs: list[PackageInput]) -> None:
        super().__init__(data)
        self.needed_secrets = [each for each in inputs if each.is_secret and each.is_required]
        # An input's name may be any text, so its field is numbered.
        asked = (each for each in inputs if each not in self.needed_secrets)
        self.inputs = {f"input_{number}": each for number, each in enumerate(asked)}
        self.fields |= {name: _field(each) for name, each in self.inputs.items()}

    def main_fields(self) -> list[forms.BoundField]:
        return [self[name] for name, each in self.inputs.items() if each.is_required or each.is_secret]

    def optional_fields(self) -> list[forms.BoundField]:
        return [self[name] for name, each in self.inputs.items() if not (each.is_required or each.is_secret)]

    def choices(self) -> dict[str, Any]:
        """The arguments of `draft_from_listing`."""
        given = [(each, self.cleaned_data[name]) for name, each in self.inputs.items() if self.cleaned_data[name]]
        return {
            "variables": {each.name: value for each, value in given if not each.is_secret},
            "secrets": [each.name for each, _ in given if each.is_secret],
            "hosts": read_hosts(self.cleaned_data["hosts"]),
        }


def _field(asked: PackageInput) -> forms.Field:
    options: dict[str, Any] = {"required": False, "help_text": asked.description}
    if asked.is_secret:
        return forms.BooleanField(label=f"Ask each Installation for the secret {asked.name}", **options)
    if asked.is_required and not asked.default:
        options["help_text"] = f"{asked.description} Left empty, it is asked of each Installation.".strip()
    if asked.choices:
        choices = [("", asked.default or "Not set"), *((each, each) for each in asked.choices if each != asked.default)]
        return forms.ChoiceField(label=asked.name, choices=choices, **options)
    return literal(asked.name, placeholder=asked.default, **options)
