"""Patterns in an Installation's allowed tools that would have no effect are refused, or pointed out."""

from installations.models import Installation
from tests.operators.conftest import Operator
from tests.support.visitor import Visitor


def test_a_pattern_that_matches_no_tool_is_pointed_out_everywhere(hub, server):
    path = hub.set_up(server)["path"]
    warning = "ecko matches no tool. The nearest is echo."

    settings = Visitor(hub).open(f"/mcp/{path}settings/")
    assert warning in settings.press("Save", allows="some", allowed_tools="delete_*\r\necko").words
    assert warning in settings.open(f"/mcp/{path}settings/").words
    assert hub.get(path)["warnings"] == [warning]
    admin = Operator(hub).view(Installation.objects.get())
    assert warning in admin.words and warning in admin.press("Save").response.text

    assert hub.patch(path, {"allowed_tools": ["echo"]})["warnings"] == []


def test_several_names_on_one_line_are_refused(hub, server):
    path = hub.set_up(server)["path"]

    form = (
        Visitor(hub).open(f"/mcp/{path}settings/").press("Save", allows="some", allowed_tools="*\r\n!a, delete_issue")
    )

    assert form.error_beside("allowed_tools")
    assert "several patterns" in hub.refused("PATCH", path, {"allowed_tools": ["echo delete_issue"]})
    assert hub.get(path)["allowed_tools"] is None


def test_a_stored_entry_that_is_refused_today_stays_as_it_is_and_blocks_nothing(hub, server):
    path = hub.set_up(server)["path"]
    Installation.objects.update(allowed_tools=(stored := ["echo, delete_issue"]))

    Visitor(hub).open(f"/mcp/{path}settings/").press("Save", name="Renamed")
    Operator(hub).change(Installation.objects.get(), qualifier="renamed")
    saved = hub.patch(path, {"tools_only": True, "allowed_tools": stored})

    assert (saved["name"], saved["qualifier"], saved["allowed_tools"]) == ("Renamed", "renamed", stored)
    [warning] = saved["warnings"]
    assert "matches no tool" in warning and "Give each its own line" in warning
