"""Makes Requests of what was read, and refuses what the client's own revision of MCP does not allow."""

from __future__ import annotations

from gateway.exchange import Exchange
from gateway.one_url.clients.client import Client, carried_capabilities, client_of
from gateway.one_url.clients.reply import ClientReply
from gateway.one_url.request import Request
from gateway.one_url.state import ENDED, OneUrlState
from gateway.one_url.wire import versions
from gateway.one_url.wire.errors import INVALID_PARAMS, UNSUPPORTED_VERSION, RpcError
from gateway.one_url.wire.versions import LEGACY_VERSIONS, MODERN_VERSION, VERSION_HEADER
from gateway.process_state import ProcessState
from gateway.protocol.headers import SESSION_ID
from gateway.protocol.json_parts import is_object, paced_members, sliced_items, value_of
from gateway.protocol.messages import HEADER_MISMATCH, INVALID_REQUEST, NAMED_BY, BadRequest

_UNNAMED = {version: Client("", version) for version in versions.ALL_VERSIONS}


async def requests_in(process: ProcessState, state: OneUrlState, exchange: Exchange, into: list[Request]) -> None:
    """Adds each as soon as it has its id, so that a refusal can name that."""
    assert exchange.session
    pacer, headers = exchange.allowance.pacer, exchange.headers
    reply = ClientReply(exchange.reply, headers.get("accept", ""), is_batch=exchange.is_batch)
    if not reply.is_acceptable or ((exchange.is_listening or exchange.is_batch) and not reply.can_stream):
        raise BadRequest("The Accept header must allow application/json and text/event-stream.", 406)
    client = _UNNAMED[versions.ASSUMED_VERSION]
    texts = await pacer.run(sliced_items(exchange.body)) if exchange.is_batch else [exchange.body]
    for message, text in zip(exchange.messages, texts, strict=False):
        parts = await paced_members(text, pacer)
        request_id = None if message.id is None else parts["id"]
        into.append(request := Request(process, state, exchange, exchange.session, client, reply, message.method))
        request.id, request.message = request_id, parts
        request.params = await paced_members(parts.get("params"), pacer)
        if meta := request.params.get("_meta"):
            request.meta = await paced_members(meta, pacer)
    if not into:
        into.append(Request(process, state, exchange, exchange.session, client, reply, exchange.http_method))

    if any(versions.VERSION_KEY in each.meta for each in into) or headers.get(VERSION_HEADER) == MODERN_VERSION:
        client = _modern_client(into[0])
    elif exchange.is_batch or into[0].method != "initialize":
        client = await _legacy_client(into[0])
    for request in into:
        request.client = client
        _check_envelope(request)


async def _legacy_client(request: Request) -> Client:
    """Needs no Mcp-Session-Id, though without one it has no capabilities."""
    headers, notes = request.exchange.headers, request.state.notes
    if (version := headers.get(VERSION_HEADER, versions.ASSUMED_VERSION)) not in LEGACY_VERSIONS:
        raise _unsupported(version)
    if (handed_out := headers.get(SESSION_ID)) is None:
        return _UNNAMED[version]
    client = client_of(request.session.id, handed_out)
    await notes.meet(client.id)
    if notes.lasting(client.id, ENDED) is not None:
        raise BadRequest("This MCP session has been ended: initialize again.", 404)
    if request.exchange.is_batch and client.version > versions.ASSUMED_VERSION:
        raise BadRequest(f"MCP {client.version} has no batches: send one message a request.")
    return client


def _modern_client(request: Request) -> Client:
    exchange, meta = request.exchange, request.meta
    if exchange.http_method != "POST":
        raise BadRequest(f"MCP {MODERN_VERSION} has only POST.", 405)
    if exchange.is_batch or not request.method:
        raise BadRequest(f"In MCP {MODERN_VERSION}, a client sends one request or notification at a time.")
    if request.id is None:
        return _UNNAMED[MODERN_VERSION]
    version, declared = value_of(meta.get(versions.VERSION_KEY)), value_of(meta.get(versions.CAPABILITIES_KEY))
    if type(version) is not str or type(declared) is not dict:
        sentence = f"params._meta needs {versions.VERSION_KEY}, a string, and {versions.CAPABILITIES_KEY}, an object."
        raise RpcError(INVALID_PARAMS, sentence, status=400)
    if exchange.headers.get(VERSION_HEADER) != version:
        raise RpcError(HEADER_MISMATCH, "The MCP-Protocol-Version header disagrees with the body.", status=400)
    # The reading step has compared those that are there.
    if "mcp-method" not in exchange.headers:
        raise RpcError(HEADER_MISMATCH, "The Mcp-Method header is missing.", status=400)
    if NAMED_BY.get(request.method) in request.params and "mcp-name" not in exchange.headers:
        raise RpcError(HEADER_MISMATCH, "The Mcp-Name header is missing.", status=400)
    if version != MODERN_VERSION:
        raise _unsupported(version)
    level = value_of(meta.get(versions.LOG_LEVEL_KEY))
    if level is not None and level not in versions.LOG_LEVELS:
        raise RpcError(INVALID_PARAMS, f"The log level must be one of {', '.join(versions.LOG_LEVELS)}.", status=400)
    return Client("", version, carried_capabilities(declared), level) if declared or level else _UNNAMED[version]


def _check_envelope(request: Request) -> None:
    if not request.message:
        return
    if value_of(request.message.get("jsonrpc")) != "2.0":
        raise RpcError(INVALID_REQUEST, 'A message needs "jsonrpc": "2.0".', status=400)
    if request.method and request.id is None and not request.method.startswith("notifications/"):
        raise RpcError(INVALID_REQUEST, "A request needs an id, which is a string or a number.", status=400)
    if request.method == "initialize" and request.exchange.is_batch:
        raise RpcError(INVALID_REQUEST, "initialize can't be part of a batch.", status=400)
    if (
        not request.params
        and (given := request.message.get("params"))
        and not is_object(given)
        and bytes(given) != b"null"
    ):
        raise RpcError(INVALID_REQUEST, "params must be an object.", status=400)


def _unsupported(version: str) -> RpcError:
    data = {"supported": versions.ALL_VERSIONS, "requested": version[:100]}
    sentence = f"Unsupported protocol version: the Hub speaks {', '.join(versions.ALL_VERSIONS)}."
    return RpcError(UNSUPPORTED_VERSION, sentence, data, status=400)
