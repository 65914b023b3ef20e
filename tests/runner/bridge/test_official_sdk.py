"""The official SDK on both sides of the bridge."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from importlib.metadata import distribution
from pathlib import Path

import httpx2
import mcp_types as types
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from formats.hosted import runner_api as api
from tests.support.hosted.registry import shared_registry, wheel
from tests.support.hosted.runner import TOKEN, Lease


def publish_installed(requirement, published):
    """Packs an installed distribution, and all that it needs, as wheels again."""
    installed, name = distribution(requirement.name), canonicalize_name(requirement.name)
    if name not in published:
        published.add(name)
        wanted = (each for each in installed.files if each.parts[0] != ".." and each.suffix != ".pyc")
        files = {str(each): each.read_binary() for each in wanted if each.name not in ("RECORD", "INSTALLER")}
        info = next(each.rpartition("/")[0] for each in files if each.endswith(".dist-info/METADATA"))
        filename = f"{info.removesuffix('.dist-info')}-py3-none-any.whl"
        shared_registry().publish_file(name, filename, wheel(files, info))
    for needed in map(Requirement, installed.requires or ()):
        if not needed.marker or any(needed.marker.evaluate({"extra": each}) for each in ["", *requirement.extras]):
            publish_installed(needed, published)


async def sample(*_):
    return types.CreateMessageResult(role="assistant", content=types.TextContent(type="text", text="Hi"), model="none")


async def elicit(*_):
    return types.ElicitResult(action="accept", content={"name": "Ana"})


@asynccontextmanager
async def connected(lease, mode):
    headers = {"Authorization": f"Bearer {TOKEN}", api.KEY_HEADER: lease.key}
    async with httpx2.AsyncClient(headers=headers, trust_env=False, timeout=60) as http:
        transport = streamable_http_client(lease.runner.url + api.MCP_PATH, http_client=http)
        async with Client(transport, mode=mode, sampling_callback=sample, elicitation_callback=elicit) as client:
            yield client


def run(coroutine):
    # In a thread, because Playwright may have left an event loop running in this one.
    with ThreadPoolExecutor() as pool:
        return pool.submit(asyncio.run, coroutine).result()


async def count(client):
    steps = []

    async def note(progress, *_):
        steps.append(progress)

    result = await client.call_tool("count", progress_callback=note)
    return result.content[0].text, steps


def test_the_sdks_client_falls_back_for_a_legacy_server(launch):
    async def use(lease):
        async with connected(lease, "auto") as client:
            return client.protocol_version, (await client.call_tool("echo", {"a": 1})).content[0].text

    assert run(use(launch())) == ("2025-11-25", '{"a":1}')


@pytest.mark.slow
def test_the_sdks_server_serves_both_eras_under_one_key(runner):
    publish_installed(Requirement("mcp"), set())
    code = Path(__file__).with_name("sdk_server.py").read_text()
    shared_registry().publish_pypi("sdk-server", code=code, requires=["mcp"])
    resolution = runner.resolution("sdk-server", "pypi")

    async def use(lease):
        async with connected(lease, "legacy") as legacy, connected(lease, "2026-07-28") as modern:
            assert await count(legacy) == ("2025-11-25", [1, 2])
            assert (await legacy.call_tool("ask")).content[0].text == "Hi Ana"
            async with modern.listen(tools_list_changed=True) as changes:
                assert await count(modern) == ("2026-07-28", [1, 2])
                assert type(await anext(aiter(changes))).__name__ == "ToolsListChanged"
        async with connected(lease, "auto") as client:
            assert client.protocol_version == "2026-07-28"

    with Lease(runner, resolution.program, resolution.lock) as lease:
        run(use(lease))
        assert lease.told("exited") == ""
