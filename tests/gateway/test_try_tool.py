"""The call behind "Try a tool", with a Gateway in the test's own process."""

import asyncio
import json

import pytest

from gateway import trial_client, try_tool
from gateway.app import Gateway
from installations.models import Installation
from tests.support.mcp_server import result
from workspaces.models import Repo


def tried(hub):
    """The Trial, once the Gateway has no request left open."""
    installation, repo = Installation.objects.get(), Repo.objects.get()

    async def scenario():
        gateway = Gateway()
        async with gateway.running(), asyncio.timeout(30):
            trial = await asyncio.to_thread(try_tool.try_tool, installation, repo, "echo", {}, actor=hub.user)
            while gateway.process.open_exchanges.all():  # noqa: ASYNC110
                await asyncio.sleep(0.01)
            return trial

    return asyncio.run(scenario())


@pytest.mark.parametrize(("form", "kind"), [(b"%s", "application/json"), (b"data: %s\n\n", "text/event-stream")])
def test_only_the_start_of_long_structured_content_is_built(hub, installation, server, form, kind):
    rows = [{"id": number, "name": "é" * 100} for number in range(10_000)]
    content = {"structuredContent": {"rows": rows}, "content": [{"type": "text", "text": "Done."}], "isError": True}
    server.on["tools/call"] = lambda visit, message: visit.answer(
        200, form % json.dumps(result(message, content), ensure_ascii=False).encode(), {"Content-Type": kind}
    )

    answer = tried(hub).result

    *whole, _ = answer.structured_content["rows"]
    assert 1000 < len(whole) < 5000 and whole == rows[: len(whole)]
    assert answer.content[0].text == "Done." and answer.is_error


@pytest.mark.slow
def test_a_call_that_gets_no_answer_is_given_up_and_leaves_nothing_open(hub, installation, server, monkeypatch):
    monkeypatch.setattr(trial_client, "MAX_SECONDS", 3)
    server.on["tools/call"] = lambda visit, _: (visit.begin_stream(), visit.wait_until_the_caller_leaves())

    trial = tried(hub)

    assert trial.problem == "There was no answer within 3 s. The call was sent and may have taken effect."
    assert len(server.calls) == 1
