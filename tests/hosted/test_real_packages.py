"""Real packages, unchanged, called by the official SDK's client."""

import json

import psycopg
import pytest

from tests.hosted import notion
from tests.hosted.team import REPO, hub_in
from tests.interop.sdk_agent import said, talk
from tests.interop.test_server_everything import VERSION as EVERYTHING_VERSION
from tests.support.services import Postgres

pytestmark = pytest.mark.timeout(900)


@pytest.fixture(scope="module")
def team(tmp_path_factory):
    with hub_in(tmp_path_factory.mktemp("data")) as running:
        yield running


@pytest.fixture(scope="module")
def database():
    with Postgres() as postgres:
        with psycopg.connect(postgres.url, autocommit=True) as connection:
            connection.execute("CREATE TABLE orders AS SELECT 7 AS id, 'Zürich' AS city")
        yield postgres


def in_every_way(team, installation, conversation):
    """Runs `await conversation(call)` at the server's own URL and at the one URL, for a client of each era."""
    token, qualifier = team.post("sessions/", {"repo": REPO})["token"], installation["qualifier"]
    for path, prefix in [(qualifier, ""), ("", f"{qualifier}__")]:
        for mode in ("legacy", "auto"):

            async def connected(client, prefix=prefix):
                async def call(tool, arguments, **options):
                    return said(await client.call_tool(prefix + tool, arguments, **options))

                # The one URL offers sampling and elicitation only between a client and a server of one era.
                call.is_legacy = client.protocol_version < "2026"
                await conversation(call)

            talk(f"{team.url}/gateway/{path}", token, mode, connected)


def test_server_everything_with_progress_sampling_and_elicitation(team):
    package = {"registry": "npm", "package": "@modelcontextprotocol/server-everything", "version": EVERYTHING_VERSION}
    secrets = [{"key": "key", "title": "Key", "env": "SOME_KEY"}]
    installation = team.host({"name": "Everything", "secrets": secrets} | package, key="sk-0b6d52c17e9f4a38")
    asked = []

    async def conversation(call):
        progress = []

        async def hear(step, total, message):
            progress.append(step)

        slowly = {"duration": 0.3, "steps": 3}
        assert "completed" in await call("trigger-long-running-operation", slowly, progress_callback=hear)
        assert progress == [1, 2, 3]
        environment = json.loads(await call("get-env", {}))
        assert environment["SOME_KEY"] == "[masked]" and not [name for name in environment if name.startswith("HUB_")]
        if call.is_legacy:
            assert "The model read: " in await call("trigger-sampling-request", {"prompt": "Zürich"})
            asked.append(await call("trigger-elicitation-request", {}))

    in_every_way(team, installation, conversation)

    assert len(asked) == 3 and all("Name: Ada" in each for each in asked)


def test_mcp_server_time(team):
    installation = team.host({"name": "Time", "registry": "pypi", "package": "mcp-server-time"})

    async def conversation(call):
        noon = {"source_timezone": "UTC", "time": "12:00", "target_timezone": "Asia/Tokyo"}
        assert "T21:00:00+09:00" in await call("convert_time", noon)

    in_every_way(team, installation, conversation)


def test_notions_server_reaches_its_api_over_tls_and_the_echoed_token_is_masked(team):
    async def conversation(call):
        user = json.loads(await call(notion.TOOL, {}))
        assert (user["name"], user["asked_with"]) == (notion.BOT, "Bearer [masked]")

    with notion.NotionApi() as api:
        in_every_way(team, team.host(notion.notion_server("Notion", api), token=notion.TOKEN), conversation)

    assert notion.TOKEN not in team.node.log


def test_a_python_server_with_a_compiled_driver_queries_postgresql(team, database):
    hosted = {
        "name": "Orders DB",
        "registry": "pypi",
        "package": "mcp-alchemy",
        "version": "2026.10.15.202659",
        "requirements": ["psycopg2-binary"],
        "secrets": [{"key": "dsn", "title": "Connection string", "env": "DB_URL"}],
        "hosts": [f"127.0.0.1:{database.port}"],
    }

    async def conversation(call):
        assert "Zürich" in await call("execute_query", {"query": "SELECT city FROM orders"})
        assert "[masked]" in await call("execute_query", {"query": f"SELECT '{database.password}'"})

    dsn = database.url.replace("postgres://", "postgresql+psycopg2://")
    in_every_way(team, team.host(hosted, dsn=dsn), conversation)

    assert database.password not in team.node.log


def test_the_npm_postgres_server_takes_its_secret_as_an_argument(team, database):
    hosted = {
        "name": "Orders",
        "registry": "npm",
        "package": "@modelcontextprotocol/server-postgres",
        "version": "0.6.2",
        "args": ["{dsn}"],
        "secrets": [{"key": "dsn", "title": "Connection string"}],
        "hosts": [f"127.0.0.1:{database.port}"],
    }

    async def conversation(call):
        assert json.loads(await call("query", {"sql": "SELECT * FROM orders"})) == [{"id": 7, "city": "Zürich"}]

    in_every_way(team, team.host(hosted, dsn=database.url), conversation)
