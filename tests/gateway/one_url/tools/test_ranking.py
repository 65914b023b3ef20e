"""The index behind `search_tools`."""

import asyncio
import json
from random import Random
from types import SimpleNamespace

import pytest

from gateway.one_url.tools.search.definitions import search_definitions
from gateway.one_url.tools.search.index import Index
from gateway.one_url.tools.search.indexes import Indexes
from gateway.one_url.tools.server_tools import Key, ListedTool, ServerTools, fingerprint
from tests.support.mcp_server import tool


def server(qualifier, *tools, description=""):
    made = ServerTools(Key(qualifier, (1, 1, None, None)), (), qualifier.title(), description)
    made.fill(ListedTool.of(qualifier, each["name"], each) for each in tools)
    return made


def found(index, query):
    return [each.own_name for each in index.search(query, 10)]


COLOUR = {"type": "object", "properties": {"hexColour": {"description": "The shade", "enum": ["crimson", 7]}}}
SERVERS = [
    server(
        "code", tool("listPullRequests", "On GitHub."), tool("parseHTMLPage", "Finds URLs."), tool("not", "Negates.")
    ),
    server("world", tool("a", "查询城市的天气预报"), tool("b", "ファイルを検索します"), tool("c", "파일을 삭제합니다")),
    server(
        "more", tool("d", "ค้นหาร้านอาหาร"), tool("e", "Trouve un café"), tool("f", "मौसम की जानकारी"), tool("g", "Поиск")
    ),
    server("paint", tool("fill", "Covers an area.", inputSchema=COLOUR), description="Draws pictures"),
]


@pytest.mark.parametrize(
    ("query", "first"),
    [
        ("listing the pull request", "listPullRequests"),
        ("github", "listPullRequests"),
        ("html", "parseHTMLPage"),
        ("ｕｒｌ", "parseHTMLPage"),
        ("北京天气", "a"),
        ("天", "a"),
        ("ファイル検索", "b"),
        ("파일 삭제", "c"),
        ("อาหาร", "d"),
        ("CAFE", "e"),
        ("मौसम", "f"),
        ("поиск", "g"),
        *((query, "fill") for query in ("colour", "shades", "crimson", "picture", "paint")),
        ("NOT", "not"),
        ("world__a", "a"),
    ],
)
def test_a_tool_is_found_by_the_words_about_it_in_any_script(query, first):
    assert found(Index(SERVERS, ""), query)[0] == first


def test_a_query_is_never_syntax():
    random, index = Random(15), Index(SERVERS, "")
    pieces = [*"\"'*^:(){}+-,.;\\ \0\ud800\u0301\u0e31\u30fb_天", " AND ", " NOT ", "NEAR(", "name:", "\U0001f600"]

    for _ in range(2000):
        noise = "".join(random.choices(pieces, k=random.randint(0, 8)))
        index.search(noise, 10)
        assert "fill" in found(index, f"{noise} crimson {noise}")


def test_a_blocked_tool_changes_neither_what_is_found_nor_its_order():
    shown = [tool("one", "red"), tool("two", "blue"), *(tool(f"other_{number}") for number in range(9))]
    hidden = [tool(f"hidden_{number}", "red") for number in range(3)]
    blocking = server("s", *shown, *hidden)
    blocking.block(("mine", each["name"]) for each in hidden)

    assert found(Index([blocking], "mine"), "red blue") == found(Index([server("s", *shown)], ""), "red blue")
    assert found(Index([blocking], "mine"), "red blue")[0] != found(Index([blocking], "other"), "red blue")[0]
    assert fingerprint([blocking], "mine") != fingerprint([blocking], "other") == fingerprint([blocking], "third")


def test_indexes_are_shared_and_kept_within_their_budget():
    session = SimpleNamespace(subject="session:1", caller=SimpleNamespace(session="1"))
    each_size = Index([server("s0", tool("echo"))], "").size
    indexes = Indexes(max_bytes=3 * each_size)

    async def sizes_after(numbers):
        sizes = []
        for number in numbers:
            [best] = await indexes.search(session, [server(f"s{number}", tool("echo"))], "echo", 1)
            assert best.name == f"s{number}__echo"
            sizes.append(indexes.kept.size // each_size)
        return sizes

    assert asyncio.run(sizes_after([0, 0, 1, 2, 3, 4, 0])) == [1, 1, 2, 3, 3, 3, 3]


def test_the_description_names_as_many_servers_as_clients_show():
    servers = [server(f"server-{number}", tool("echo")) for number in range(700)]

    said = json.loads(b"[%s]" % search_definitions(servers, ""))[0]["description"]

    assert len(said.encode()) < 2000 and said.endswith(f", and {700 - said.count('server-')} others.")
