"""Decides which of a server's requests and notifications reach the client, and in what form."""

from __future__ import annotations

from collections.abc import Mapping

from msgspec import Raw

from gateway.one_url.request import Request
from gateway.one_url.servers.links.link import Link
from gateway.one_url.servers.messages import ServerMessage
from gateway.one_url.servers.server_requests import answer_for_client, can_take, id_for_client
from gateway.one_url.uris_in_results import encoded_with_one_url_uris
from gateway.one_url.wire.versions import LOG_LEVELS, RESERVED_PREFIX
from gateway.protocol.json_parts import Members, value_of

PROGRESS = "notifications/progress"
_LOG, _CANCELLED = "notifications/message", "notifications/cancelled"
_ELICITED = "notifications/elicitation/complete"


async def pass_on(request: Request, link: Link, message: ServerMessage) -> bool:
    """For a server's requests, what follows from those, and its log. Returns False for any other notification."""
    session, client = request.session.id, request.client
    if message.id is not None:
        await _pass_request(request, link, message)
    elif message.method == _LOG:
        await _pass_log(request, link, await request.members(message.params))
    elif message.method == _CANCELLED:
        params = await request.members(message.params)
        if client.id and (given := id_for_client(session, client, link, params.get("requestId"))):
            await notify(request, link, _CANCELLED, _only(params, "reason") | {"requestId": given})
    elif message.method == _ELICITED:
        if can_take(client, link, "elicitation/create"):
            params = await request.members(message.params)
            await notify(request, link, _ELICITED, with_own_elicitation_id(link, _only(params, "elicitationId")))
    else:
        return False
    return True


async def pass_progress(request: Request, link: Link, message: ServerMessage, own_token: str) -> None:
    params = await request.members(message.params)
    if value_of(params.get("progressToken")) == own_token and (token := request.meta.get("progressToken")):
        await notify(request, link, PROGRESS, _only(params, "progress", "total", "message") | {"progressToken": token})


async def pass_change(request: Request, link: Link, message: ServerMessage) -> None:
    """A legacy server may tell of a change on a call's stream. The Hub's own check speaks for the tools."""
    if not request.client.id:
        # It will hear of it on a listening stream, if it has asked to.
        pacer = request.exchange.allowance.pacer
        await request.state.listeners.publish_from(request.audience, link.qualifier, pacer, message)
    elif message.method in ("notifications/prompts/list_changed", "notifications/resources/list_changed"):
        await notify(request, link, message.method, {})
    elif message.method == "notifications/resources/updated":
        await notify(request, link, message.method, _only(await request.members(message.params), "uri"))


async def notify(request: Request, link: Link, method: str, params: dict[str, object]) -> None:
    await request.reply.send(await for_client(request, link, {"method": method, "params": params}))


async def for_client(request: Request, link: Link, message: dict[str, object]) -> bytes:
    work = encoded_with_one_url_uris(link.qualifier, {"jsonrpc": "2.0"} | message)
    return await request.exchange.allowance.pacer.run(work)


def without_reserved(meta: Members) -> dict[str, object]:
    """The keys of a `_meta` that may cross the Hub, such as a trace's. The others are about one hop alone."""
    return {
        key: value
        for key, value in meta.items()
        if not key[:32].casefold().startswith((RESERVED_PREFIX, "progresstoken"))
    }


def with_own_elicitation_id(link: Link, params: Mapping[str, object]) -> dict[str, object]:
    """So that one server can't tell the client that another's elicitation is complete."""
    given = params.get("elicitationId")
    others = {key: value for key, value in params.items() if key[:32].casefold() != "elicitationid"}
    if given is None:
        return others
    return others | {"elicitationId": f"{link.qualifier}/{value_of(given) if isinstance(given, Raw) else given}"}


async def _pass_request(request: Request, link: Link, message: ServerMessage) -> None:
    session, client = request.session.id, request.client
    is_wanted = can_take(client, link, message.method) and request.reply.can_stream and not request.is_answered
    if not (is_wanted and (given := id_for_client(session, client, link, message.raw_id))):
        if not link.is_modern:
            await answer_for_client(request.process, request.exchange, link.qualifier, link.address, message)
        return
    sent = await request.members(message.params)
    kept = {key: value for key, value in sent.items() if key.casefold() not in ("_meta", "task")}
    params = with_own_elicitation_id(link, kept)
    if meta := await request.members(sent.get("_meta")):
        token = id_for_client(session, client, link, meta.get("progressToken"))
        params["_meta"] = without_reserved(meta) | ({"progressToken": token} if token else {})
    await request.reply.send(await for_client(request, link, {"id": given, "method": message.method, "params": params}))


async def _pass_log(request: Request, link: Link, params: Members) -> None:
    level, logger, wanted = value_of(params.get("level")), value_of(params.get("logger")), request.log_level
    if wanted in LOG_LEVELS and level in LOG_LEVELS[LOG_LEVELS.index(wanted) :]:
        logger = f"{link.qualifier}/{logger}" if logger and type(logger) is str else link.qualifier
        await notify(request, link, _LOG, {"level": level, "logger": logger, "data": params.get("data")})


def _only(params: Members, *keys: str) -> dict[str, object]:
    return {key: params[key] for key in keys if key in params}
