"""A call that takes several requests, because its server answers `input_required`, needs one yes and runs once."""

import asyncio

import pytest

from sessions.models import Approval
from tests.gateway.one_url.servers import ModernServer, set_up
from tests.gateway.rules.held import MAIN, NOW, ONE_URL, Caller, ask_about, at_either_url
from tests.interop import sdk_server
from tests.interop.sdk_agent import said, talk
from tests.support.approvals import approve
from tests.support.mcp_server import result, text_result
from tests.support.one_url import MODERN
from tests.support.rules import annotated_tools


@pytest.fixture
def server(closing):
    def in_three_rounds(visit, call):
        state = call["params"].get("requestState", "")
        more = result(call, {"resultType": "input_required", "requestState": state + "é"})
        visit.answer(200, text_result(call, "push ran") if len(state) == 2 else more)

    server = closing(ModernServer())
    server.tools, server.on["tools/call"] = annotated_tools(), in_three_rounds
    return server


@at_either_url
def test_each_state_that_the_server_hands_out_is_good_for_one_request(hub, second_node, server, agent, at):
    caller = Caller(agent, at, version=MODERN)

    def carry_on(state, arguments=MAIN, **options):
        return caller.push(arguments, {"requestState": state}, headers=NOW, **options)

    held = caller.held()
    approve(hub, held.approval)
    assert held.answer()["result"]["requestState"] == "é"

    assert carry_on("éé").error == carry_on("é", {"branch": "dev"}).error == "tool_denied"
    assert carry_on("é", node=second_node).message["result"]["requestState"] == "éé"
    assert carry_on("é").error == "tool_denied"
    assert carry_on("éé").said == "push ran"
    assert carry_on("éé").error == "tool_denied"
    assert (len(server.calls), Approval.objects.count()) == (3, 1)
    assert caller.push(headers=NOW).error == "approval_pending"


def test_the_rounds_that_the_one_url_makes_for_a_legacy_client_need_no_second_yes(hub, server, agent):
    held = Caller(agent, ONE_URL).held()
    approve(hub, held.approval)
    assert held.said() == "push ran"
    assert (len(server.calls), Approval.objects.count()) == (3, 1)


@pytest.mark.parametrize("mode", ["legacy", MODERN])
def test_the_official_client_gets_progress_and_the_result(hub, mode):
    def calls_by(name_and_arguments):
        async def call(client, tool, arguments):
            heard = []

            async def hear(progress, total, message):
                if total:
                    server.progress_heard.release()
                elif not heard:
                    await asyncio.to_thread(approve, hub, {"id": message.split("/")[-2]})
                heard.append(progress)

            answer = said(await client.call_tool(*name_and_arguments(tool, arguments), progress_callback=hear))
            assert heard == sorted(set(heard))
            return answer, heard

        async def conversation(client):
            answer, heard = await call(client, "count", {"to": 2})
            assert (answer, heard[-2:]) == ("Counted to 2.", [1, 2]) and len(heard) > 2
            # In the modern era, asking the person is a round trip.
            assert (await call(client, "greet", {}))[0] == "Hello, Ada."

        return conversation

    with sdk_server.running() as server:
        ask_about(hub, set_up(hub, server, "sdk"))
        token, searching = hub.start_session().token, hub.start_session(repo="acme/web", search=True).token
        talk(f"{hub.url}/gateway/sdk", token, mode, calls_by(lambda tool, arguments: (tool, arguments)))
        talk(f"{hub.url}/gateway/", token, mode, calls_by(lambda tool, arguments: (f"sdk__{tool}", arguments)))
        through_call_tool = calls_by(lambda tool, given: ("call_tool", {"name": f"sdk__{tool}", "arguments": given}))
        talk(f"{hub.url}/gateway/", searching, mode, through_call_tool)
    assert Approval.objects.count() == 6
