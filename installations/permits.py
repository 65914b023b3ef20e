"""Everything that the database says about one caller's use of one Installation."""

from __future__ import annotations

from dataclasses import dataclass, field

from core.sharing import shared
from core.vault import Unopenable
from installations.models import Installation
from installations.readiness import Readiness
from installations.tool_rules import ToolRules, load_tool_rules
from installations.values import MAX_VALUE_LENGTH, open_value
from packages.definition import Transport
from packages.header_templates import filled_headers
from packages.models import Revision
from policy.denial import Code, Denial
from policy.egress import Egress
from policy.identity import Caller
from policy.models import Endpoint
from policy.rules import Rule
from workspaces.models import Secret
from workspaces.secrets import open_secret


@dataclass(frozen=True, slots=True)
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
        held = (readiness.secrets.get((installation.workspace_id, name)) for name in definition.variables)
        secrets = {secret.name: _fit_for_a_header(secret) for secret in held if secret}
    except Unopenable as error:
        raise Denial(Code.NEEDS_VALUE, f"A credential of {installation} can't be opened: {error}.") from None
    uses_oauth = definition.auth_type == "oauth"
    account = readiness.connection(installation, definition.origin, caller.member_id) if uses_oauth else None
    return Permit(
        installation_id=installation.pk,
        revision_id=revision.pk,
        url=definition.url,
        transport=definition.transport,
        egress=shared(egress),
        values=(*values.values(), *secrets.values()),
        headers={secret.header: secret.filled(value) for secret, value in values.items()}
        | filled_headers(definition.header_templates, secrets),
        connection_id=account.pk if account else None,
        identity=(*endpoint.credential_place, endpoint.platform_token, bytes(endpoint.sealed_credential or b"")),
        caller=caller,
        endpoint=endpoint,
        rule=shared(rule),
        tools=shared(load_tool_rules(installation, definition.url, rule)),
    )


def _fit_for_a_header(secret: Secret) -> str:
    """A secret for a local server may be anything, so this can't be checked when it is set."""
    value = open_secret(secret)
    if len(value) > MAX_VALUE_LENGTH or not (value.isascii() and value.isprintable()):
        rule = f"one line of at most {MAX_VALUE_LENGTH} plain (ASCII) characters"
        raise Denial(Code.NEEDS_VALUE, f"The Workspace secret {secret} goes in a header, so it must be {rule}.")
    return value
