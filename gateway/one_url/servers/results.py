"""Fits a server's result to the client's revision of MCP. Whatever need not change stays the text that it was."""

from __future__ import annotations

from msgspec import Raw

from gateway.limits.pacing import Sliced
from gateway.one_url.request import Request
from gateway.one_url.servers.links.link import Link
from gateway.one_url.servers.to_client import without_reserved
from gateway.one_url.uris import to_one_url
from gateway.one_url.wire import versions
from gateway.protocol.json_parts import Members, encode, is_object, sliced_items, sliced_members, value_of

HUB_META = Raw(encode({versions.SERVER_INFO_KEY: versions.HUB_INFO}))
_MODERN_MEMBERS = ("resultType", "ttlMs", "cacheScope")
_READ = "resources/read"


def passes_unfitted(request: Request, link: Link) -> bool:
    """Whether the client can read all content that the server may send."""
    client = request.client
    return client.is_modern or (not link.is_modern and client.version >= versions.FIRST_WITH_RESOURCE_LINKS)


def last_members(request: Request, link: Link, method: str) -> bytes:
    """What a result that flows through unread needs after its own members, where a repeated key counts."""
    if not request.client.is_modern:
        return b""
    return b',"resultType":"complete"' * (not link.is_modern) + b',"ttlMs":0,"cacheScope":"private"' * (method == _READ)


async def fitted(request: Request, link: Link, method: str, given: Members) -> dict[str, object]:
    result: dict[str, object] = dict(given)
    meta = without_reserved(await request.members(given["_meta"])) if result.pop("_meta", None) else None
    if not (request.client.is_modern and link.is_modern):
        for key in _MODERN_MEMBERS:
            result.pop(key, None)
    if request.client.is_modern:
        result.setdefault("resultType", "complete")
        result["_meta"] = meta | {versions.SERVER_INFO_KEY: versions.HUB_INFO} if meta else HUB_META
        if "cacheScope" in result or (method == _READ and "contents" in result):
            # What a server shows depends on the Session's credentials, behind a URL that everyone shares.
            result |= {"ttlMs": result.get("ttlMs", 0), "cacheScope": "private"}
        return result
    if meta:
        result["_meta"] = meta
    has_odd_structure = "structuredContent" in given and not is_object(given["structuredContent"])
    if has_odd_structure or request.client.version < versions.FIRST_WITH_RESOURCE_LINKS:
        older = _OlderContent(request.client.version, link.qualifier)
        await request.exchange.allowance.pacer.run(older.fit(given, result))
    return result


class _OlderContent:
    """Turns content of a kind that came after the client's revision into text. The client would refuse the result."""

    def __init__(self, version: str, qualifier: str) -> None:
        self._version, self._qualifier = version, qualifier

    def fit(self, given: Members, result: dict[str, object]) -> Sliced[None]:
        blocks: list[object] = []
        if content := given.get("content"):
            for block in (yield from sliced_items(content)):
                blocks.append((yield from self._block(block)))
            result["content"] = blocks
        if structured := given.get("structuredContent"):
            if not is_object(structured):
                del result["structuredContent"]
            if not blocks and bytes(memoryview(structured)[:4]) != b"null":
                result["content"] = [_text(str(structured, "utf-8", "replace"))]
        if messages := given.get("messages"):
            fitted_messages: list[object] = []
            for text in (yield from sliced_items(messages)):
                message = yield from sliced_members(text)
                inner = message.get("content")
                fitted_messages.append({**message, "content": (yield from self._block(inner))} if inner else text)
            result["messages"] = fitted_messages

    def _block(self, text: Raw) -> Sliced[object]:
        block = yield from sliced_members(text)
        kind, uri = value_of(block.get("type")), value_of(block.get("uri"))
        if kind == "resource_link" and self._version < versions.FIRST_WITH_RESOURCE_LINKS:
            where = to_one_url(self._qualifier, uri) if type(uri) is str else ""
            words = [value_of(block.get("name")), where, value_of(block.get("description"))]
            return _text("Resource: " + "\n".join(each for each in words if each and type(each) is str))
        if kind == "audio" and self._version < versions.FIRST_WITH_AUDIO:
            return _text(f"The server sent audio, which MCP {self._version} can't carry.")
        return text


def _text(text: str) -> dict[str, str]:
    return {"type": "text", "text": text}
