"""The headers that a Permit's requests carry. Getting them may take a call to an issuer."""

from __future__ import annotations

from dataclasses import dataclass
from math import inf
from sys import intern

from core.vault import Unopenable
from installations.oauth.challenges import examine_challenge
from installations.oauth.refresh import account_token, record_wanted_scopes
from installations.permits import Permit
from policy.failures.connection_failures import CredentialRefused
from policy.failures.denial import Code, Denial
from policy.identity.bearer_tokens import hub_bearer
from policy.masking import Mask

# Stored pins are hashed with every value of this length masked, so changing it would block their tools.
_LONG_SETTING = 12


@dataclass(frozen=True, repr=False, slots=True)
class Credentials:
    # Their names are in lower case.
    headers: dict[str, str]
    mask: Mask
    # For the tool definitions that the Hub stores. It hides long settings too, since no page may show a value.
    pin_mask: Mask
    # Unix time.
    renew_at: float = inf
    account_token: str | None = None
    hub_token: str | None = None


def calls_an_issuer(permit: Permit) -> bool:
    return permit.connection_id is not None or bool(permit.endpoint.auth_issuer and permit.policy.identity_header)


def are_fixed(permit: Permit) -> bool:
    """Whether its Credentials are only its values, and so the same for every caller and at any time."""
    return permit.connection_id is None and not permit.policy.identity_header


def credentials_for(permit: Permit, rejected: Credentials | None = None) -> Credentials:
    if permit.program:
        mask = mask_of_values(permit)
        return Credentials({name.lower(): value for name, value in permit.headers.items()}, mask, pin_mask=mask)
    try:
        hub = hub_bearer(permit.endpoint, permit.url, permit.caller, rejected.hub_token if rejected else None)
        account = account_token(permit, rejected.account_token if rejected else None)
    except Unopenable as error:
        raise Denial(Code.NEEDS_VALUE, f"A credential can't be opened: {error}.") from None
    bearers = [
        (name, each) for name, each in [(permit.policy.identity_header, hub), ("Authorization", account)] if each
    ]
    headers = permit.headers | {name: f"Bearer {each.token}" for name, each in bearers}
    masked = [*permit.masked_values, *(each.token for _, each in bearers)]
    if rejected:
        # A server may quote the token that it has just refused.
        masked += filter(None, [rejected.account_token, rejected.hub_token])
    # Without the settings' headers, in which a short credential's letters may stand by chance.
    carriers = {name: headers[name] for name in [*permit.masked_headers, *dict(bearers)] if name in headers}
    mask = Mask(masked, carriers)
    settings = [value for value in permit.values if value not in masked and len(value) >= _LONG_SETTING]
    return Credentials(
        headers={intern(name.lower()): value for name, value in headers.items()},
        mask=mask,
        pin_mask=Mask(masked + settings, carriers) if settings else mask,
        renew_at=min((each.renew_at for _, each in bearers), default=inf),
        account_token=account.token if account else None,
        hub_token=hub.token if hub else None,
    )


def mask_of_values(permit: Permit) -> Mask:
    """The mask of its Credentials without their tokens, and so without a call to an issuer."""
    carriers = {name: permit.headers[name] for name in permit.masked_headers if name in permit.headers}
    if program := permit.program:
        # A short value is recognised by its variable's name, or by the rest of its argument.
        carriers = {each.env or each.key: permit.program_values[each.key] for each in program.secrets}
        filled = zip(program.args, program.filled_args(permit.program_values), strict=True)
        carriers |= {written: text for written, text in filled if written != text}
    return Mask(permit.masked_values, carriers)


def after_refusal(permit: Permit, sent: Credentials, refused: CredentialRefused, *, may_renew: bool) -> Credentials:
    """New tokens for one more try, which is safe because a 401 ran nothing. Raises if none would help."""
    if refused.status == 403 and permit.connection_id is not None:
        record_wanted_scopes(permit, sent.mask.text(refused.challenge))
    if refused.status == 401 and may_renew and calls_an_issuer(permit):
        return credentials_for(permit, rejected=sent)
    raise examine_challenge(permit, refused)
