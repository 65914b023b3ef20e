"""Everything that the database says about one caller's use of one Installation."""

from __future__ import annotations

from dataclasses import dataclass, field

from core.vault import Unopenable
from installations.models import Installation
from installations.readiness import Readiness
from installations.tool_rules import ToolRules, load_tool_rules
from installations.values import open_value
from packages.definition import Transport
from packages.models import Revision
from policy.denial import Code, Denial
from policy.egress import Egress
from policy.identity import Caller
from policy.models import Endpoint
from policy.rules import Rule


@dataclass(frozen=True)
class Permit:
    """Equal permits send the same credentials to the same place."""

    installation_id: int
    revision_id: int
    url: str
    transport: Transport
    egress: Egress
    # The opened values, and the headers that they fill.
    values: tuple[str, ...] = field(repr=False)
    headers: dict[str, str] = field(repr=False)
    connection_id: int | None
    identity: tuple[object, ...] = field(repr=False)
    caller: Caller = field(compare=False)
    endpoint: Endpoint = field(compare=False)
    rule: Rule = field(compare=False)
    tools: ToolRules = field(compare=False, repr=False)


def permit_for(installation: Installation, revision: Revision, caller: Caller) -> Permit:
    """Raises a Denial unless policy lets the caller use it and every credential is there."""
    readiness = Readiness([installation], [revision])
    if obstacles := readiness.obstacles(installation, revision, caller.workspace_id, caller.member_id):
        raise obstacles[0]
    definition = revision.definition
    endpoint, rule = readiness.endpoints[definition.origin], readiness.rules[definition.origin]
    try:
        egress = endpoint.egress()
        values = {
            secret: open_value(readiness.values[installation.pk, slot], slot)
            for slot, secret in definition.slots.items()
        }
    except Unopenable as error:
        raise Denial(Code.NEEDS_VALUE, f"A credential of {installation} can't be opened: {error}.") from None
    uses_oauth = definition.auth_type == "oauth"
    account = readiness.connection(installation, definition.origin, caller.member_id) if uses_oauth else None
    return Permit(
        installation_id=installation.pk,
        revision_id=revision.pk,
        url=definition.url,
        transport=definition.transport,
        egress=egress,
        values=tuple(values.values()),
        headers={secret.header: secret.filled(value) for secret, value in values.items()},
        connection_id=account.pk if account else None,
        identity=(*endpoint.credential_place, endpoint.platform_token, bytes(endpoint.sealed_credential or b"")),
        caller=caller,
        endpoint=endpoint,
        rule=rule,
        tools=load_tool_rules(installation, definition.url, rule),
    )
