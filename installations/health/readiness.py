"""Works out an Installation's state, and what keeps it from being used, for pages, checks and the Gateway."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import cached_property

from django.db.models import Q, QuerySet

from formats.manifests.definition import Definition, Slot
from installations.credentials.stored_values import OwnValueNeeded, StoredValues
from installations.health.header_clashes import plain_header_clashes, plain_header_obstacles
from installations.health.status import State, Status
from installations.models import Account, Connection, Installation, Value
from installations.oauth.offers import Offers
from installations.policy.declared_traffic import (
    declared_traffic,
)
from installations.tools.waiting import waiting_names
from installations.users.access import users_among
from packages.differences import keeps_accounts
from packages.models import Revision
from packages.offered_oauth import without_offer
from policy.endpoints.lookups import endpoints_at
from policy.failures.denial import Code, Denial
from policy.models import Endpoint
from policy.release_rules.patterns import workspace_secret
from policy.release_rules.traffic_decision import EndpointPolicy, Traffic, denials
from workspaces.models import Secret

_STATES: dict[str, State] = {
    Code.NOT_APPROVED: State.NEEDS_APPROVAL,
    Code.NOT_RELEASED: State.NEEDS_APPROVAL,
    Code.NEEDS_VALUE: State.NEEDS_VALUE,
    Code.NEEDS_CONNECTION: State.NEEDS_CONNECTION,
}


class Readiness:
    """Judges any number of Installations, at their current Revisions or at `pinned` ones, in a few queries.

    Given `member_id`, it reads no other member's values or accounts, and so can answer only about that member.
    """

    def __init__(
        self, installations: Iterable[Installation], pinned: Iterable[Revision] = (), *, member_id: int | None = None
    ) -> None:
        installations = list(installations)
        self._ids = [each.pk for each in installations]
        self._personal = [each for each in installations if each.is_personal]
        self._rows = Q(installation__in=self._ids)
        if member_id is not None and self._personal:
            self._rows &= Q(member=None) | Q(member=member_id) | ~Q(installation__in=self._personal)
        self._offers = Offers(self._ids)
        self._waiting_tools: dict[int | None, Counter[int]] = {}
        revisions = [*pinned, *(each.server.revision for each in installations)]
        self.endpoints = endpoints_at(revision.origin for revision in revisions)
        self.policies: dict[str, EndpointPolicy] = {
            origin: endpoint.policy() for origin, endpoint in self.endpoints.items()
        }
        self.values = StoredValues(Value.objects.filter(self._rows).order_by("-set_at"))
        names = {name for revision in revisions for name in revision.definition.variables}
        secrets = _sendable_secrets({each.workspace_id for each in installations}, names) if names else []
        self.secrets: dict[tuple[int | None, str], Secret] = {(row.workspace_id, row.name): row for row in secrets}
        self._connections: dict[int, list[Connection]] = defaultdict(list)
        for row in Connection.objects.filter(self._rows).defer("sealed").order_by("-connected_at"):
            self._connections[row.installation_id].append(row)

    def in_force(self, installation: Installation, definition: Definition) -> Definition:
        """The definition, less an offer of OAuth that this Installation does not need."""
        return self._offers.in_force(installation, definition, self.secrets)

    def connection(self, installation: Installation, origin: str, member_id: int | None) -> Connection | None:
        """The account that a member acts as. Given no member, as for a check, any that works will do."""
        rows = [row for row in self._connections[installation.pk] if row.origin == origin]
        if member_id is not None or not installation.is_personal:
            rows = [row for row in rows if row.member_id == (member_id if installation.is_personal else None)]
        if len(rows) < 2:
            return rows[0] if rows else None

        def trouble(row: Connection) -> tuple[bool, ...]:
            fails = bool(self._failure(installation, row.member_id))
            return bool(row.lost), self._is_outside(installation, row.member_id), fails

        return min(rows, key=trouble)

    def key_holder(self, installation: Installation, definition: Definition, member_id: int | None) -> int | None:
        """Whose personal keys a member uses: their own. Given no member, as for a check, any that work will do."""
        if not (installation.is_personal and definition.secrets):
            return None
        if member_id is not None:
            return member_id

        def trouble(holder: int) -> tuple[int, bool, bool]:
            account = self.accounts.get((installation.pk, holder))
            missing = definition.slots.keys() - self.values.of(installation, holder).keys()
            fails = bool(account and (account.check_code or account.calls_code))
            return len(missing), self._is_outside(installation, holder), fails

        return min(self.values.holders(installation), key=trouble, default=None)

    def account_of(self, installation: Installation, member_id: int | None) -> tuple[Connection | None, int | None]:
        """The Connection that a member's calls use, if any, and whose account that is. None is the shared one."""
        definition = self.in_force(installation, installation.server.definition)
        uses_oauth = definition.auth_type == "oauth"
        connection = self.connection(installation, definition.origin, member_id) if uses_oauth else None
        return connection, connection.member_id if connection else self.key_holder(installation, definition, member_id)

    def _is_outside(self, installation: Installation, member_id: int | None) -> bool:
        return not installation.is_for_everyone and member_id not in self._holders_in_users[installation.pk]

    @cached_property
    def _holders_in_users(self) -> dict[int, set[int]]:
        holders = {holder for each in self._personal for holder in self.values.holders(each)}
        holders |= {row.member_id for rows in self._connections.values() for row in rows if row.member_id}
        return users_among(holders, self._personal)

    @cached_property
    def accounts(self) -> dict[tuple[int, int | None], Account]:
        """The Accounts, by the ids of their Installation and member."""
        return {(row.installation_id, row.member_id): row for row in Account.objects.filter(self._rows)}

    def traffic(
        self, installation: Installation, definition: Definition, workspace_id: int | None, member_id: int | None
    ) -> Traffic:
        definition = self.in_force(installation, definition)
        traffic = declared_traffic(installation, definition)
        uses_oauth = definition.auth_type == "oauth"
        account = self.connection(installation, definition.origin, member_id) if uses_oauth else None
        # A variable with a default needs no release until it has a value.
        unset = self.unset_variables(installation, definition, needed=False)
        unsent = {workspace_secret(definition.workspace, name) for name in unset}
        return replace(
            traffic,
            workspace_id=workspace_id or traffic.workspace_id,
            secrets=tuple(reference for reference in traffic.secrets if reference not in unsent),
            issuer=account.issuer if account else "",
        )

    def unset_variables(self, installation: Installation, definition: Definition, *, needed: bool = True) -> list[str]:
        names = (name for name, is_needed in definition.variables.items() if is_needed == needed)
        return [name for name in names if (installation.workspace_id, name) not in self.secrets]

    def obstacles(
        self,
        installation: Installation,
        revision: Revision | None = None,
        workspace_id: int | None = None,
        member_id: int | None = None,
    ) -> list[Denial]:
        """Every reason to refuse a call that is known without connecting. The Gateway answers with the first."""
        revision = revision or installation.server.revision
        definition = self.in_force(installation, revision.definition)
        found = self._obstacles(installation, revision, definition, workspace_id, member_id)
        if found and self.may_go_without_account(installation, revision, workspace_id, member_id):
            shared = self.accounts.get((installation.pk, None))
            problem = shared and (shared.check_problem or shared.calls_problem)
            outcome = f". {problem}" if problem else ", and work unless the server wants one for them."
            found[0] = Denial(found[0].code, f"{found[0]} Until then, calls go out with no account{outcome}")
        return found

    def may_go_without_account(
        self,
        installation: Installation,
        revision: Revision | None = None,
        workspace_id: int | None = None,
        member_id: int | None = None,
    ) -> bool:
        """Whether calls go out with no credential in spite of the obstacles, which all come of an offer of OAuth.

        Whoever has had an account is refused instead: their agents would not notice that they act as nobody.
        """
        revision = revision or installation.server.revision
        definition = self.in_force(installation, revision.definition)
        endpoint = self.endpoints.get(definition.origin)
        if not (definition.oauth_offered and endpoint and endpoint.auth == Endpoint.Auth.NONE):
            return False
        connection = self.connection(installation, definition.origin, member_id)
        bound = self._must_sign_in[installation.pk]
        if (connection and connection.lost) or (bound & {None, member_id} if installation.is_personal else bound):
            return False
        return not self._obstacles(installation, revision, without_offer(definition), workspace_id, member_id)

    @cached_property
    def _must_sign_in(self) -> dict[int, set[int | None]]:
        """By Installation, the members whose Accounts must sign in. None is the shared one."""
        members = defaultdict(set)
        for (installation_id, member_id), account in self.accounts.items():
            if account.must_sign_in:
                members[installation_id].add(member_id)
        return members

    def _obstacles(
        self,
        installation: Installation,
        revision: Revision,
        definition: Definition,
        workspace_id: int | None,
        member_id: int | None,
    ) -> list[Denial]:
        found = denials(
            self.policies.get(definition.origin), self.traffic(installation, definition, workspace_id, member_id)
        )
        values = self.values.of(installation, self.key_holder(installation, definition, member_id))
        empty = [slot for slot in definition.slots if slot not in values]
        lacking = [_missing_value(installation, definition.slots[slot].title, member_id) for slot in empty]
        unset = self.unset_variables(installation, definition)
        lacking += [
            Denial(Code.NEEDS_VALUE, f"{installation} needs the Workspace secret {name}: a maintainer must set it.")
            for name in unset
        ]
        if definition.auth_type == "oauth":
            lacking += self._account_obstacles(installation, definition.origin, member_id)
        if lacking and revision != installation.server.revision and _cleared_since(revision, empty, unset):
            sentence = f"An Upgrade cleared what {installation} needs at {revision.pin}: restart the Session."
            lacking = [Denial(Code.RESTART_NEEDED, sentence)]
        return found + plain_header_obstacles(installation, revision, self.policies) + lacking

    def status(self, installation: Installation, member_id: int | None = None) -> Status:
        """The status as one member sees it. With personal accounts, only that member's account counts."""
        if obstacles := self.obstacles(installation, member_id=member_id):
            state, waiting = _STATES[obstacles[0].code], self._waiting(installation, member_id)
            clashes = plain_header_clashes(installation, installation.server.definition, self.policies)
            is_first = bool(clashes) and state == State.NEEDS_VALUE
            return Status(state, list(map(str, obstacles)), waiting, has_header_clash=is_first)
        return self.status_past_obstacles(installation, member_id)

    def status_past_obstacles(self, installation: Installation, member_id: int | None) -> Status:
        """The status of an Installation that is known to have no obstacles."""
        waiting = self._waiting(installation, member_id)
        connection, holder = self.account_of(installation, member_id)
        account = self.accounts.get((installation.pk, holder))
        if any(each and each.checks_done != each.checks_asked for each in (installation, account)):
            return Status(State.CHECKING, [], waiting)
        if failure := self._failure(installation, holder):
            if holder != member_id and not (connection or installation.check_code or holder is None):
                # What a server said of one member's key is for that member alone.
                failure = replace(failure, problems=[f"{installation} works with none of the members' own values."])
            return replace(failure, waiting_tools=waiting)
        problems = [warning for each in (connection, account) if each for warning in each.warnings]
        wanted_scopes = connection.wanted_scopes if connection else None
        if wanted_scopes is not None:
            problems.append(needs_more_access(installation, wanted_scopes))
        if waiting:
            problems.append(
                f"{installation} has new or changed tools ({waiting}): {installation.managed_by} must review them."
            )
        return Status(State.READY, problems, waiting, needs_more_scopes=wanted_scopes is not None)

    def _failure(self, installation: Installation, account_member_id: int | None) -> Status | None:
        """The failure that the last check found, or else the one that recent calls met."""
        account = self.accounts.get((installation.pk, account_member_id))
        checked = installation if installation.check_code or account is None else account
        if code := checked.check_code:
            target = account.redirect_target if account and code == Code.REDIRECTED else ""
            state = _STATES.get(code, State.UNREACHABLE)
            return Status(state, [checked.check_problem], failure=code, redirect_target=target)
        if account and account.calls_code:
            return Status(State.UNREACHABLE, [account.calls_problem], failure=account.calls_code, calls_fail=True)
        return None

    def _waiting(self, installation: Installation, member_id: int | None) -> int:
        """How many tools wait for review, of those that concern this member."""
        if member_id not in self._waiting_tools:
            waiting = waiting_names(self._ids, member_id if self._personal else None)
            self._waiting_tools[member_id] = Counter(pk for pk, _ in waiting)
        return self._waiting_tools[member_id][installation.pk]

    def _account_obstacles(self, installation: Installation, origin: str, member_id: int | None) -> list[Denial]:
        account = self.connection(installation, origin, member_id)
        who = "connect your own" if installation.is_personal else f"{installation.managed_by} must connect one"
        if account is None:
            return [Denial(Code.NEEDS_CONNECTION, f"{installation} has no account connected: {who}.")]
        if account.lost:
            return [Denial(Code.NEEDS_CONNECTION, f"{installation} needs reconnecting: {account.lost}")]
        return []


def statuses(installations: Collection[Installation], member_id: int | None = None) -> dict[int, Status]:
    readiness = Readiness(installations, member_id=member_id)
    return {each.pk: readiness.status(each, member_id) for each in installations}


def needs_more_access(installation: Installation, scopes: Collection[str] = ()) -> str:
    wanted = f" ({', '.join(scopes)})" if scopes else ""
    return f"{installation} needs more access{wanted}: reconnect it."


def _missing_value(installation: Installation, title: str, member_id: int | None) -> Denial:
    if not installation.is_personal:
        return Denial(Code.NEEDS_VALUE, f"{installation} has no {title}: {installation.managed_by} must enter it.")
    who = "each member enters their own" if member_id is None else "enter your own"
    return OwnValueNeeded(f"{installation} has no {title}: {who}.", member_id)


def _cleared_since(revision: Revision, empty: list[Slot], unset: list[str]) -> bool:
    later = Revision.objects.filter(server=revision.server_id, number__gt=revision.number)
    return any(
        not keeps_accounts(revision.definition, each.definition)
        or set(empty) - each.definition.slots.keys()
        or set(unset) - each.definition.variables.keys()
        for each in later
    )


def _sendable_secrets(workspace_ids: set[int | None], names: set[str]) -> QuerySet[Secret]:
    """Only a secret that is withheld from agents may go to a server."""
    return Secret.objects.filter(is_withheld=True, workspace__in=workspace_ids, name__in=names)
