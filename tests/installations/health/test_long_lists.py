"""A long tool list is read in a child process, with the same result as a short one."""

import subprocess
import sys

import pytest

from installations.health.probe import MAX_BYTES_IN_PROCESS
from installations.models import ToolPin
from tests.support.hub import SECRET
from tests.support.mcp_server import result, tool

pytestmark = pytest.mark.slow

LONG = [tool(f"get_{number}", f"{SECRET} " + "z" * (MAX_BYTES_IN_PROCESS // 9)) for number in range(10)]


def test_a_long_list_is_pinned_masked_and_its_tools_can_be_called(hub, server):
    server.tools = LONG

    hub.set_up(server)

    assert len(hub.start_session().tools()) == 10 and hub.start_session().call("get_9").said == "get_9 ran"
    assert [SECRET in pin.definition for pin in ToolPin.objects.all()] == [False] * 10


@pytest.mark.parametrize(("status", "words"), [(401, "refused the Hub's credentials"), (500, "answered HTTP 500")])
def test_a_failure_in_the_child_keeps_its_reason(hub, server, status, words):
    def list_once(visit, message):
        is_first = len(server.got("tools/list")) == 1
        visit.answer(*(200, result(message, {"tools": LONG})) if is_first else (status, f"Not {SECRET}".encode()))

    server.on["tools/list"] = list_once
    hub.stock(server.url)
    hub.approve(server.origin)

    [problem] = hub.wait_until(hub.install(values={"apiKey": SECRET}), "unreachable")["problems"]

    assert words in problem and "Not [masked]" in problem


def test_the_child_needs_no_django():
    script = "import sys; sys.modules['django'] = None; import installations.health.tool_listing"

    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
