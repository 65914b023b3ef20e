"""Pins from before the Hub kept their annotations count as new ones do."""

import json
from importlib import import_module

import pytest
from django.apps import apps

from installations.models import ToolPin
from installations.tools.versions import hints_of
from tests.support.mcp_server import tool

MIGRATION = import_module("installations.migrations.0015_hints_of_stored_pins")


@pytest.mark.both_databases
def test_stored_pins_get_the_hints_that_new_ones_would(hub, server):
    installation = hub.set_up(server)
    values = [True, False, "true", 1, None]
    hints = [{"readOnlyHint": reads, "destructiveHint": destroys} for reads in values for destroys in values]
    tools = [tool(f"old_{n}", annotations=each) for n, each in enumerate([*hints, ["readOnlyHint"], None])]
    ToolPin.objects.bulk_create(
        ToolPin(installation_id=installation["id"], kind="tool", name=name, sha256=name, definition=json.dumps(each))
        for each in tools
        for name in [each["name"]]
    )

    MIGRATION.read_hints(apps, None)

    stored = ToolPin.objects.filter(name__startswith="old_").order_by("pk").values_list("read_only", "destructive")
    assert list(stored) == list(map(hints_of, tools))
    assert set(stored) == {(True, False), (False, False), (False, True)}
