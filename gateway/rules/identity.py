"""What makes two requests the same call, for which one yes counts."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from functools import partial

from msgspec import Raw

from gateway.exchange import Exchange, Question
from gateway.held.yes import round_digest
from gateway.limits.pacing import as_one_slice
from gateway.protocol import outer_json
from installations.permits import Permit
from installations.tools.versions import MAX_NAME_LENGTH
from policy.call_rules.arguments import Unjudgeable, canonical_arguments
from policy.call_rules.deciding import Ruling
from policy.call_rules.rules import Then
from sessions.approvals.asking import AskedCall, keyed_digest

_STATE, _RESPONSES = "requestState", "inputResponses"
# `_meta` differs between a client's own copies of a call, as it holds progress tokens and traces.
_NOT_AMONG_THE_OTHERS = ("name", "arguments", "_meta", _STATE, _RESPONSES)


async def asked_call(exchange: Exchange, permit: Permit, question: Question) -> AskedCall:
    """Raises a Denial for a call that a person could not be shown exactly."""
    pacer, work = exchange.allowance.pacer, partial(_asked_call, exchange, permit, question)
    is_small = max(len(question.arguments), len(exchange.body)) <= outer_json.SMALL_BYTES
    try:
        return await (pacer.run(as_one_slice(work)) if is_small else pacer.run_in_thread(work))
    except Unjudgeable as problem:
        ruling = Ruling(Then.DENY, question.ruling.number, problem=str(problem))
        raise permit.tools.denial_by(ruling, question.tool.name) from None


def later_round_digest(call_digest: str, params: Mapping[str, object]) -> str | None:
    """For a request that answers a server's `input_required`. None for one that begins a call."""
    # Some servers ignore the case of keys.
    given = [value for key, value in params.items() if key[:32].casefold() in ("requeststate", "inputresponses")]
    if all(isinstance(value, Raw) and len(value) <= 4 and bytes(value) in (b"null", b"{}") for value in given):
        return None
    return round_digest(call_digest, params.get(_STATE))


def _asked_call(exchange: Exchange, permit: Permit, question: Question) -> AskedCall:
    session, tool, ruling = exchange.session, question.tool, question.ruling
    assert session and session.caller.member_id is not None
    if len(tool.name) > MAX_NAME_LENGTH:
        raise Unjudgeable(f"its name is over {MAX_NAME_LENGTH} characters")
    arguments, params = canonical_arguments(question.arguments), question.message.params or {}
    others = {key: params[key] for key in sorted(params) if key not in _NOT_AMONG_THE_OTHERS}
    others_hash = hashlib.sha256(outer_json.write(others, levels=1)).hexdigest()
    place = str(session.id), permit.installation_id, permit.revision_id
    return AskedCall(
        session_id=session.id,
        member_id=session.caller.member_id,
        installation_id=permit.installation_id,
        revision_id=permit.revision_id,
        qualifier=exchange.qualifier,
        tool=tool,
        rule_number=ruling.number,
        approvers=ruling.approvers,
        digest=keyed_digest(*place, tool.name, arguments, others_hash),
        arguments=arguments,
    )
