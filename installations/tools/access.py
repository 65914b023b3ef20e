"""Which tools an agent may see and call."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from datetime import datetime

from formats.text import quoted_line
from installations.models import Account, Installation, ToolPin
from installations.tools.pinned_facts import PinnedFacts, pinned_facts
from installations.tools.stored_lists import PinRow, SightingRow, StoredLists
from installations.tools.versions import MAX_NAME_LENGTH, TOOL, ToolVersion
from policy.call_rules.deciding import Ruling, decide_without_arguments
from policy.call_rules.facts import CallerFacts
from policy.call_rules.narrowing import NarrowedOut, Narrowing
from policy.call_rules.rules import Rule, Then, stored_rules
from policy.endpoints.lookups import endpoint_at
from policy.failures.denial import Code, Denial
from policy.release_rules.patterns import excluded_by, first_match, nearest_name
from policy.release_rules.traffic_decision import EndpointPolicy

State = ToolPin.State


@dataclass(frozen=True, slots=True)
class ToolLimits:
    """The limits that an Installation and its Endpoint put on tools, whatever their pins say."""

    # Patterns from the Installation, and from an Endpoint that lends the Hub's identity. None is every tool.
    allowed: tuple[str, ...] | None
    lent: tuple[str, ...] | None
    # Whether a new or changed tool is refused until it is approved.
    blocks_drift: bool

    @classmethod
    def of(cls, installation: Installation, policy: EndpointPolicy | None) -> ToolLimits:
        allowed = None if installation.allowed_tools is None else tuple(installation.allowed_tools)
        return cls(allowed, policy.tools, policy.limits.blocks_drift) if policy else cls(allowed, None, True)

    def allows(self, name: str) -> bool:
        return self.list_that_denies(name) is None

    def list_that_denies(self, name: str) -> tuple[str, ...] | None:
        for patterns in (self.allowed, self.lent):
            if patterns is not None and first_match(patterns, name) is None:
                return patterns
        return None


@dataclass(frozen=True, slots=True)
class ToolAccess:
    """The allow-lists, pins and rules that apply to one account. `session` is the id of the Session that asks."""

    installation: str
    managed_by: str
    limits: ToolLimits
    is_limited_to_tools: bool
    rules: tuple[Rule, ...]
    facts: PinnedFacts
    is_pinned: bool
    # A Session pinned to an earlier URL says nothing about the tools at today's, and is not held to their drift.
    is_superseded: bool
    approved_hashes: frozenset[str]
    declined_hashes: frozenset[str]
    approved_names: frozenset[str]
    waiting_names: frozenset[str]
    declined_names: frozenset[str]
    # By Session, name and hash, the versions last shown that are not approved. The Hub's own check has the Session "".
    unapproved: frozenset[tuple[str, str, str]]
    # By Session and name, the tools that those versions block.
    blocked: frozenset[tuple[str, str]]
    # What the last check found of the list itself: see Account.
    last_page_tool: str
    ends_at_empty_cursor: bool
    has_list_flaws: bool
    missing_features: tuple[str, ...]
    # Set by `for_session`.
    qualifier: str = ""
    narrowing: Narrowing = field(default_factory=Narrowing)
    caller: CallerFacts = field(default_factory=CallerFacts)
    _rulings: dict[str, Ruling | None] = field(default_factory=dict, compare=False)

    def for_session(self, qualifier: str, narrowing: Narrowing, caller: CallerFacts) -> ToolAccess:
        if not (self.rules or narrowing or self.narrowing):
            return self
        return replace(self, qualifier=qualifier, narrowing=narrowing, caller=caller, _rulings={})

    @property
    def tools_only(self) -> bool:
        return self.is_limited_to_tools or not self.narrowing.has_whole_server(self.qualifier)

    def may_call(self, name: str, session: str) -> bool:
        """Whether the call gets as far as the rules, none of which can loosen this."""
        return self.limits.allows(name) and self._pins_allow(name, session) and self._narrowing_allows(name)

    def ruling_without_arguments(self, name: str) -> Ruling | None:
        """What the rules say of every call of the tool. None if that depends on its arguments."""
        if name in self._rulings:
            return self._rulings[name]
        ruling = decide_without_arguments(self.rules, self.facts.of(name), self.caller)
        # An agent can make up any number of other names.
        if name in self.approved_names:
            self._rulings[name] = ruling
        return ruling

    def denial_by(self, ruling: Ruling, name: str) -> Denial:
        rule = f"Rule {ruling.number} of {self.installation}" if ruling.number else f"A rule of {self.installation}"
        because = f", because {ruling.problem}" if ruling.problem else ""
        sentence = f"{rule}, which {self.managed_by} sets, denies this call of {quoted_line(name)}{because}."
        return Denial(Code.TOOL_DENIED, sentence)

    def why_not(self, name: str, session: str) -> Denial:
        """Why this Session may not call the tool. It may compare the name with every other, which is slow."""
        if (patterns := self.limits.list_that_denies(name)) is not None:
            is_typo = not self._knows(name) and self._nearest(name, session)
            return self._no_such_tool(name, session) if is_typo else self._not_among(patterns, name)
        if not self.narrowing.names(self.qualifier, name):
            sentence = f"This Session was started with only some tools, and {quoted_line(name)} is not among them."
            return NarrowedOut(Code.TOOL_DENIED, sentence)
        if self._pins_allow(name, session):
            sentence = f"This Session is read-only, and the server does not mark {quoted_line(name)} as read-only."
            return NarrowedOut(Code.TOOL_DENIED, sentence)
        is_known = self._is_blocked(name, session) or self._knows(name)
        return self._drift(name) if is_known else self._no_such_tool(name, session)

    def shows(self, version: ToolVersion | PinRow) -> bool:
        if version.kind == TOOL and not (self.limits.allows(version.name) and self._is_of_use(version.name)):
            return False
        return version.sha256 in self.approved_hashes or not (
            self.limits.blocks_drift or version.sha256 in self.declined_hashes
        )

    def is_news(self, version: ToolVersion, session: str) -> bool:
        """Whether recording that this Session was shown the version would change the pins."""
        if self.is_superseded:
            return False
        if version.sha256 in self.approved_hashes:
            return (session, version.name) in self.blocked
        return self.unapproved.isdisjoint((whose, version.name, version.sha256) for whose in ("", session))

    def is_settled(self, version: ToolVersion, session: str) -> bool:
        """Whether the version is approved, and there is nothing to record about it."""
        return version.sha256 in self.approved_hashes and not self.is_news(version, session)

    def may_be_restored(self, version: ToolVersion) -> bool:
        """Whether this is an approved version of a tool that the Hub's own check has blocked."""
        return ("", version.name) in self.blocked and version.sha256 in self.approved_hashes

    def _pins_allow(self, name: str, session: str) -> bool:
        if self._is_blocked(name, session):
            return False
        return name in self.approved_names or not (self.limits.blocks_drift or name in self.declined_names)

    def _narrowing_allows(self, name: str) -> bool:
        return not self.narrowing or self.narrowing.allows(self.qualifier, self.facts.of(name))

    def _is_of_use(self, name: str) -> bool:
        """A tool of which no call could succeed would only take room in the agent's context."""
        ruling = self.ruling_without_arguments(name) if self.rules else None
        return not (ruling and ruling.then is Then.DENY) and self._narrowing_allows(name)

    def _is_blocked(self, name: str, session: str) -> bool:
        return bool(self.blocked) and not self.blocked.isdisjoint([("", name), (session, name)])

    def _knows(self, name: str) -> bool:
        return name in self.approved_names or name in self.waiting_names or name in self.declined_names

    def _not_among(self, patterns: tuple[str, ...], name: str) -> Denial:
        if patterns == self.limits.allowed:
            rule = f"the allowed tools of {self.installation}, which {self.managed_by} sets"
        else:
            rule = f"the tools that the Endpoint of {self.installation} lists, which an operator sets"
        because = f": {quoted_line(entry)} takes it away" if (entry := excluded_by(patterns, name)) else ""
        return Denial(Code.TOOL_DENIED, f"The tool {quoted_line(name)} is not among {rule}{because}.")

    def _drift(self, name: str) -> Denial:
        what = "has changed" if name in self.approved_names else "is new"
        is_declined = name in self.declined_names and name not in self.waiting_names
        verdict = "a maintainer has declined it" if is_declined else "no maintainer has approved it"
        return Denial(Code.TOOL_DRIFT, f"The tool {quoted_line(name)} of {self.installation} {what}, and {verdict}.")

    def _no_such_tool(self, name: str, session: str) -> Denial:
        nearest = self._nearest(name, session)
        advice = f"the nearest is {quoted_line(nearest)}" if nearest else "list its tools to see their names"
        return Denial(Code.UNKNOWN_TOOL, f"{self.installation} has no such tool as {quoted_line(name)}: {advice}.")

    def _nearest(self, name: str, session: str) -> str:
        """Among those that the Session may call, so that a guess reveals no hidden tool."""
        allowed = sorted(each for each in self.approved_names if self.may_call(each, session) and self._is_of_use(each))
        return nearest_name(name[:MAX_NAME_LENGTH], allowed)


def tool_limits(installation: Installation) -> ToolLimits:
    endpoint = endpoint_at(installation.server.revision.origin)
    return ToolLimits.of(installation, endpoint.policy() if endpoint else None)


def load_tool_access(
    installation: Installation,
    account: Account | None,
    url: str,
    policy: EndpointPolicy,
    stored: StoredLists | None = None,
) -> ToolAccess:
    """Makes no query if `stored` is given."""
    stored = stored or StoredLists([installation.pk], [account.pk] if account else [])
    is_superseded, limits = url != installation.server.definition.url, ToolLimits.of(installation, policy)
    pins, sightings = stored.pins_for_all(installation.pk), stored.sightings(account)
    declined = {pin.sha256 for pin in pins if pin.state == State.DECLINED}
    approved: list[PinRow | SightingRow] = [pin for pin in pins if pin.state == State.APPROVED]
    approved += [each for each in sightings if each.is_approved and each.sha256 not in declined]
    approved_hashes = frozenset(each.sha256 for each in approved)
    unapproved = [each for each in sightings if each.is_current and each.sha256 not in approved_hashes]
    # One whose pin was dropped still blocks, but must come up for review when it is shown again.
    pinned = {pin.sha256 for pin in pins}
    blocking = [each for each in unapproved if each.kind == TOOL and (limits.blocks_drift or each.sha256 in declined)]

    checked = Account() if account is None or is_superseded else account

    approved_names = frozenset(each.name for each in approved if each.kind == TOOL)
    offered = stored.offered(account, before=_listed_until(installation, is_superseded)) if account else []
    approved_pins = stored.with_hashes(installation.pk, approved_hashes)

    def names(state: str) -> frozenset[str]:
        return frozenset(pin.name for pin in pins if pin.kind == TOOL and pin.state == state)

    return ToolAccess(
        installation=installation.name,
        managed_by=installation.managed_by,
        limits=limits,
        is_limited_to_tools=installation.tools_only or policy.tools is not None,
        rules=stored_rules(installation.rules),
        facts=pinned_facts(approved_pins, offered, approved_names, with_hashes=bool(installation.rules)),
        is_pinned=account is not None and account.pinned_at is not None,
        is_superseded=is_superseded,
        approved_hashes=approved_hashes,
        declined_hashes=frozenset(declined),
        approved_names=approved_names,
        waiting_names=names(State.WAITING),
        declined_names=names(State.DECLINED),
        unapproved=frozenset(
            (str(each.session_id or ""), each.name, each.sha256) for each in unapproved if each.sha256 in pinned
        ),
        blocked=frozenset((str(each.session_id or ""), each.name) for each in blocking if not is_superseded),
        last_page_tool=checked.last_page_tool,
        ends_at_empty_cursor=checked.ends_at_empty_cursor,
        has_list_flaws=bool(checked.list_flaws),
        missing_features=tuple(checked.missing_features),
    )


def shown_pins(installation: Installation, account: Account, access: ToolAccess, stored: StoredLists) -> list[PinRow]:
    """One version of each tool that the account's Sessions may call, and of its instructions, from the pins alone."""
    shown: dict[tuple[str, str], PinRow] = {}
    for pin in stored.offered(account, before=_listed_until(installation, access.is_superseded)):
        if access.shows(pin) and (pin.kind != TOOL or access.may_call(pin.name, session="")):
            shown.setdefault((pin.kind, pin.name), pin)
    return list(shown.values())


def _listed_until(installation: Installation, is_superseded: bool) -> datetime | None:
    """Checks have gone to another URL since then, and say nothing about the one that a superseded Session calls."""
    return installation.server.revision.made_at if is_superseded else None
