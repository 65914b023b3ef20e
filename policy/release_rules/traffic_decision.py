"""Decides whether traffic, and the secrets in it, may go to an origin. It uses no database."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from formats.hosted.origins import is_hosted, origin_label
from formats.urls.origins import host_of, is_loopback, is_under, origin_of, parse_url
from policy.failures.denial import Code, Denial
from policy.release_rules.patterns import first_match


@dataclass(frozen=True)
class Limits:
    deadline_seconds: int
    calls_per_minute: int
    max_reply_bytes: int
    blocks_drift: bool


@dataclass(frozen=True)
class EndpointPolicy:
    """What an Endpoint grants, already limited by its tier."""

    origin: str
    tier: str
    limits: Limits
    tier_release: tuple[str, ...] = ()
    release: tuple[str, ...] = ()
    # None is every Workspace, path or tool.
    workspace_ids: frozenset[int] | None = None
    paths: tuple[str, ...] | None = None
    tools: tuple[str, ...] | None = None
    issuers: tuple[str, ...] = ()
    plain_http: bool = False
    global_installations: bool = True
    # The header in which the Hub's own identity travels, if it does.
    identity_header: str = ""

    @cached_property
    def label(self) -> str:
        """How messages name the origin."""
        return origin_label(self.origin)


@dataclass(frozen=True)
class Traffic:
    url: str
    # None when a global Installation is judged apart from any Session.
    workspace_id: int | None
    is_global: bool = False
    secrets: tuple[str, ...] = ()
    headers: tuple[str, ...] = ()
    # Who issued the OAuth account's tokens.
    issuer: str = ""


@dataclass(frozen=True)
class Finding:
    passed: bool
    sentence: str
    code: Code = Code.NOT_APPROVED


def denials(policy: EndpointPolicy | None, traffic: Traffic) -> list[Denial]:
    return [Denial(found.code, found.sentence) for found in evaluate(policy, traffic) if not found.passed]


def evaluate(policy: EndpointPolicy | None, traffic: Traffic) -> Iterator[Finding]:
    """Runs every check that applies to the traffic, which is refused if any of them fails."""
    if policy is None:
        origin = origin_label(traffic.url) if is_hosted(traffic.url) else origin_of(traffic.url)
        yield Finding(False, f"No Endpoint covers {origin}: an operator must approve it.")
        return
    endpoint = f"The Endpoint {policy.label}"
    yield Finding(True, f"{endpoint} is approved, in the {policy.tier} tier.")
    if policy.origin.startswith("http:") and not is_loopback(host_of(policy.origin)):
        yield Finding(policy.plain_http, f"{endpoint} {_does(policy.plain_http)} have the exception for plain http.")
    if policy.workspace_ids is not None:
        listed = (
            bool(policy.workspace_ids) if traffic.workspace_id is None else traffic.workspace_id in policy.workspace_ids
        )
        yield Finding(listed, f"{endpoint} {_does(listed)} list this Workspace.")
    if traffic.is_global:
        allowed = policy.global_installations
        yield Finding(allowed, f"{endpoint} {_does(allowed)} allow global Installations, under the {policy.tier} tier.")
    if policy.paths is not None:
        path = parse_url(traffic.url).raw_path
        lent = any(is_under(path, prefix) for prefix in policy.paths)
        yield Finding(lent, f"{endpoint} {_does(lent)} lend the Hub's identity to the path {path}.")
    if traffic.issuer:
        trusted = trusts_issuer(policy.origin, policy.issuers, traffic.issuer)
        yield Finding(trusted, f"{endpoint} {_does(trusted)} list the issuer {traffic.issuer}.")
    if clash := header_clash(policy, traffic):
        yield Finding(False, clash)
    for secret in traffic.secrets:
        yield _release_finding(f"The {policy.tier} tier", policy.tier_release, secret)
        yield _release_finding(endpoint, policy.release, secret)


def trusts_issuer(origin: str, listed: Iterable[str], issuer: str) -> bool:
    """An issuer on another origin must be listed, or a server could name it to collect another server's tokens."""
    return origin_of(issuer) == origin or issuer.rstrip("/") in {each.rstrip("/") for each in listed}


def header_clash(policy: EndpointPolicy, traffic: Traffic) -> str | None:
    if not policy.identity_header or policy.identity_header.lower() not in map(str.lower, traffic.headers):
        return None
    return (
        f"The Endpoint {policy.origin} sends the Hub's identity in {policy.identity_header}, "
        "which the MCP server's own credential needs too: give one of them another header."
    )


def _release_finding(owner: str, patterns: tuple[str, ...], secret: str) -> Finding:
    if pattern := first_match(patterns, secret):
        return Finding(True, f"{owner} releases {secret}, by the pattern {pattern}.", Code.NOT_RELEASED)
    return Finding(False, f"{owner} has no release rule for {secret}: an operator must add one.", Code.NOT_RELEASED)


def _does(fact: bool) -> str:
    return "does" if fact else "does not"
