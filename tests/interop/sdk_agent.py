"""The official SDK's client, with a model and a person behind it."""

import asyncio

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from mcp_types import CreateMessageResult, ElicitResult, TextContent

LEGACY, MODERN = "2025-11-25", "2026-07-28"


async def _model(context, request):
    said = TextContent(type="text", text=f"The model read: {request.messages[0].content.text}")
    return CreateMessageResult(role="assistant", model="stand-in", content=said)


async def _person(context, request):
    return ElicitResult(action="accept", content={"name": "Ada"})


def talk(url, token, mode, conversation, capable=True):
    """Runs `await conversation(client)`, and returns what it does."""
    abilities = {"sampling_callback": _model, "elicitation_callback": _person} if capable else {}

    async def connected():
        async with (
            asyncio.timeout(60),
            httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}, trust_env=False, timeout=60) as http,
            Client(streamable_http_client(url, http_client=http), mode=mode, **abilities) as client,
        ):
            return await conversation(client)

    return asyncio.run(connected())


def through(agent, mode, conversation, **options):
    return talk(agent.session["servers"][0]["url"], agent.token, mode, conversation, **options)


async def offers(client):
    """All that the server tells a client about itself."""
    return {
        "version": client.protocol_version,
        "instructions": client.instructions,
        "capabilities": client.server_capabilities,
        "tools": (await client.list_tools()).tools,
        "prompts": (await client.list_prompts()).prompts,
        "resources": (await client.list_resources()).resources,
    }


def said(result):
    assert not result.is_error, result.content
    return "\n".join(part.text for part in result.content)
