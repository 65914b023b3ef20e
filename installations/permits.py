"""Everything that the database says about one caller's use of one Installation."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from datetime import datetime

from core.vault import Unopenable
from egress.check import Egress
from formats.credential_detection import is_masked
from formats.hosted.program import Program
from formats.hosted.runner_api import MCP_PATH
from formats.manifests.definition import Definition, HeaderSecret, Transport
from formats.manifests.header_templates import filled_headers, variables_in
from installations.credentials.stored_values import OwnValueNeeded
from installations.credentials.values import MAX_VALUE_LENGTH, open_value
from installations.example.hosting import require_own_example
from installations.health.readiness import Readiness
from installations.models import Installation, Value
from installations.tools.access import ToolAccess, load_tool_access
from installations.tools.stored_lists import StoredLists
from packages.hosted.runner_address import RunnerAddress, runner_address
from packages.hosted.runner_failures import RunnerUnavailable
from packages.models import Revision
from packages.offered_oauth import without_offer
from policy.failures.denial import Code, Denial
from policy.identity.workload_tokens import Caller
from policy.masking.inner_secrets import with_inner_secrets
from policy.models import Endpoint
from policy.release_rules.traffic_decision import EndpointPolicy
from workspaces.models import Secret
from workspaces.secrets.sealing import open_secret

# An Installation's id, and a member's if the account is personal.
AccountKey = tuple[int, int | None]


@dataclass(frozen=True, slots=True)
class Permit:
    """Equal permits send the same credentials to the same place."""

    installation_id: int
    revision_id: int
    url: str
    transport: Transport
    egress: Egress
    # The opened values, those of them that are credentials, and the headers that they fill, after the plain ones.
    values: tuple[str, ...] = field(repr=False)
    masked_values: tuple[str, ...] = field(repr=False)
    headers: dict[str, str] = field(repr=False)
    # The names of the headers that hold a credential.
    masked_headers: tuple[str, ...]
    connection_id: int | None
    # Whose personal account it uses. None for the shared one.
    account_member_id: int | None
    identity: tuple[object, ...] = field(repr=False)
    caller: Caller = field(compare=False)
    endpoint: Endpoint = field(compare=False)
    policy: EndpointPolicy = field(compare=False)
    tools: ToolAccess = field(compare=False, repr=False)
    # When its Revision, its plain headers or one of its credentials was last set.
    set_at: datetime = field(compare=False)
    # Whether its last check failed, and whether its calls have lately.
    check_fails: bool = field(compare=False)
    calls_fail: bool = field(compare=False)
    # Set if it goes without the OAuth account that was offered: why, for a request that the server challenges.
    missing_account: Denial | None = field(compare=False)
    # What a hosted server runs, and its values by key. `url`, `egress` and `headers` then lead to the runner.
    program: Program | None = None
    program_values: dict[str, str] = field(default_factory=dict, repr=False)
    # Whether a hosted server's listed hosts may be private addresses.
    may_reach_private: bool = False

    @property
    def account(self) -> AccountKey:
        return self.installation_id, self.account_member_id

    @property
    def has_personal_keys(self) -> bool:
        return self.account_member_id is not None and self.connection_id is None

    @property
    def sends_credentials(self) -> bool:
        has_account = self.connection_id is not None or self.endpoint.auth != Endpoint.Auth.NONE
        return has_account or bool(self.values) or "authorization" in map(str.lower, self.headers)


def permit_for(
    installation: Installation,
    revision: Revision,
    caller: Caller,
    readiness: Readiness | None = None,
    stored: StoredLists | None = None,
) -> Permit:
    """Raises a Denial unless policy lets the caller use it and every credential that it must have is there.

    To make many Permits in few queries, pass `readiness` and `stored` for them all.
    """
    readiness = readiness or Readiness([installation], [revision], member_id=caller.member_id)
    definition = readiness.in_force(installation, revision.definition)
    if obstacles := readiness.obstacles(installation, revision, caller.workspace_id, caller.member_id):
        if not readiness.may_go_without_account(installation, revision, caller.workspace_id, caller.member_id):
            raise obstacles[0]
        definition = without_offer(definition)
    require_own_example(revision)
    endpoint, policy = readiness.endpoints[definition.origin], readiness.policies[definition.origin]
    key_holder = readiness.key_holder(installation, definition, caller.member_id)
    value_rows = {
        secret: readiness.values.of(installation, key_holder)[slot] for slot, secret in definition.slots.items()
    }
    values = _opened(installation, definition, value_rows, key_holder)
    named = (readiness.secrets.get((installation.workspace_id, name)) for name in definition.variables)
    secret_rows = list(filter(None, named))
    try:
        egress = endpoint.egress()
        secrets = {row.name: _fit_for_a_header(row) for row in secret_rows}
    except Unopenable as error:
        raise _unopenable(installation, error) from None
    masked = [
        (value, [secret.header])
        for secret, value in values.items()
        if is_masked(value, secret.names, value_rows[secret].masked)
    ]
    for row in secret_rows:
        headers = [name for name, text in definition.header_templates.items() if row.name in variables_in([text])]
        if is_masked(secrets[row.name], [row.name, *headers], row.masked):
            masked.append((secrets[row.name], headers))
    uses_oauth = definition.auth_type == "oauth"
    connection = readiness.connection(installation, definition.origin, caller.member_id) if uses_oauth else None
    account_member_id = connection.member_id if connection else key_holder
    account = readiness.accounts.get((installation.pk, account_member_id))
    times = [revision.made_at, *(row.set_at for row in value_rows.values()), *(row.set_at for row in secret_rows)]
    times += filter(None, [installation.headers_set_at])
    permit = Permit(
        installation_id=installation.pk,
        revision_id=revision.pk,
        url=definition.url,
        transport=definition.transport,
        egress=egress,
        values=(*values.values(), *secrets.values()),
        masked_values=tuple(value for value, _ in masked),
        masked_headers=tuple(name for _, names in masked for name in names),
        headers=installation.headers
        | {secret.header: secret.filled(value) for secret, value in values.items()}
        | filled_headers(definition.header_templates, secrets),
        connection_id=connection.pk if connection else None,
        account_member_id=account_member_id,
        identity=(*endpoint.credential_place, endpoint.platform_token, bytes(endpoint.sealed_credential or b"")),
        caller=caller,
        endpoint=endpoint,
        policy=policy,
        tools=load_tool_access(installation, account, definition.url, policy, stored),
        set_at=max([*times, connection.connected_at] if connection else times),
        check_fails=bool((installation.check_code and not obstacles) or (account and account.check_code)),
        calls_fail=bool(account and account.calls_code),
        missing_account=obstacles[0] if obstacles else None,
    )
    if definition.program:
        return _hosted(permit, definition.program, {secret.key: value for secret, value in values.items()})
    return permit


def runner_for_permit() -> RunnerAddress:
    try:
        return runner_address()
    except RunnerUnavailable as refusal:
        raise Denial(Code.UNREACHABLE, str(refusal)) from None


def _opened(
    installation: Installation, definition: Definition, rows: dict[HeaderSecret, Value], key_holder: int | None
) -> dict[HeaderSecret, str]:
    try:
        return {secret: open_value(rows[secret], slot) for slot, secret in definition.slots.items()}
    except Unopenable as error:
        denial = _unopenable(installation, error)
        raise denial if key_holder is None else OwnValueNeeded(denial.sentence, key_holder) from None


def _unopenable(installation: Installation, error: Unopenable) -> Denial:
    return Denial(Code.NEEDS_VALUE, f"A credential of {installation} can't be opened: {error}.")


def _hosted(permit: Permit, program: Program, values: dict[str, str]) -> Permit:
    """The values go in a Launch and in no header, and all of them are masked."""
    runner = runner_for_permit()
    masked = [part for value in values.values() for part in with_inner_secrets(value) if part]
    # No server is sent the token, but a proxy in front of an attached runner could quote it in an error.
    masked += [] if runner.is_own else [runner.token]
    return replace(
        permit,
        url=runner.url + MCP_PATH,
        egress=runner.egress,
        headers=runner.headers,
        masked_values=tuple(dict.fromkeys(masked)),
        masked_headers=(),
        program=program,
        program_values=values,
        may_reach_private=permit.egress.private,
    )


def _fit_for_a_header(secret: Secret) -> str:
    """A secret for a local server may be anything, so this can't be checked when it is set."""
    value = open_secret(secret)
    if len(value) > MAX_VALUE_LENGTH or not (value.isascii() and value.isprintable()):
        rule = f"one line of at most {MAX_VALUE_LENGTH} plain (ASCII) characters"
        raise Denial(Code.NEEDS_VALUE, f"The Workspace secret {secret} goes in a header, so it must be {rule}.")
    return value
