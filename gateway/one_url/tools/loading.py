"""Loads what the one URL shows of a Session's servers in a few queries. It blocks, so it runs in threads."""

from __future__ import annotations

import json
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from weakref import WeakValueDictionary

from core.changes import snapshot
from gateway.cache.routes import LiveSession, for_session
from gateway.one_url.tools.connecting import CONNECT, already_connected, connect_tool
from gateway.one_url.tools.server_tools import Key, ListedTool, ServerTools
from installations.credentials.headers import mask_of_values
from installations.credentials.stored_values import OwnValueNeeded
from installations.health.readiness import Readiness
from installations.models import Installation, ToolPin
from installations.permits import Permit, permit_for
from installations.scoping.repo_installations import usable_installations
from installations.scoping.visibility import installations
from installations.tools.access import shown_pins
from installations.tools.odd_lists.mending import UnusableTool
from installations.tools.stored_lists import PinRow, StoredLists
from installations.tools.versions import MAX_DEFINITION_BYTES, TOOL
from installations.users.access import open_to
from packages.models import Revision
from policy.call_rules.rules import stored_rules
from policy.endpoints.lookups import origin_subject
from policy.failures.denial import Code, Denial
from policy.masking import Mask
from sessions.models import Pin

# No Revision has this id. It stands in the Likeness of an Installation that a Session can't use.
_UNUSABLE = 0

# By qualifier, name and hash. Accounts that were shown the same version hold one copy of it.
_listed: WeakValueDictionary[tuple[str, str, str], ListedTool] = WeakValueDictionary()


@dataclass
class _Reading:
    """One server, between the queries and the work on its definitions."""

    server: ServerTools
    installation: Installation
    verdict: Permit | Denial
    pins: list[PinRow] = field(default_factory=list)


def load_servers(
    session: LiveSession, qualifiers: Collection[str], loaded: Mapping[Key, ServerTools]
) -> dict[str, ServerTools]:
    """One for each qualifier. Those that are alike and already `loaded` are shared."""
    caller = session.caller
    assert caller.workspace_id is not None and caller.member_id is not None
    found, wanted = {}, []
    with snapshot():
        pins = Pin.objects.filter(session=session.id, qualifier__in=qualifiers)
        usable = usable_installations(caller.workspace_id, session.repo_id).filter(pk__in=pins.values("installation"))
        rows = list(usable.filter(open_to(caller.member_id)).values_list("pk", "accounts", "rules"))
        accounts = {pk: accounts for pk, accounts, _ in rows}
        with_conditions = {pk for pk, _, rules in rows if any(each.when for each in stored_rules(rules))}
        for qualifier, pk, revision_id in pins.values_list("qualifier", "installation", "revision"):
            holder = caller.member_id if accounts.get(pk) == Installation.Accounts.PERSONAL else None
            likeness = (pk, revision_id if pk in accounts else _UNUSABLE, caller.workspace_id, holder)
            key = Key(qualifier, likeness, session.narrowing, session.facts if pk in with_conditions else None)
            if alike := loaded.get(key):
                found[qualifier] = alike
            elif pk in accounts:
                wanted.append(key)
            else:
                found[qualifier] = ServerTools(key, (Installation(pk=pk).cache_subject,))
        readings = _read(wanted, session) if wanted else []
        pin_ids = [pin.pk for reading in readings for pin in reading.pins]
        definitions = dict(ToolPin.objects.filter(pk__in=pin_ids).values_list("pk", "definition"))
    for reading in readings:
        _fill(reading, definitions)
        found[reading.server.qualifier] = reading.server
    # A Pin goes with its Installation.
    return {each: found.get(each) or ServerTools(Key(each, (0, _UNUSABLE, None, None)), ()) for each in qualifiers}


def _read(wanted: list[Key], session: LiveSession) -> list[_Reading]:
    caller, installed = session.caller, installations().in_bulk([key.likeness[0] for key in wanted])
    revisions = {each.server.revision.pk: each.server.revision for each in installed.values()}
    revisions |= Revision.objects.in_bulk({key.likeness[1] for key in wanted} - revisions.keys())
    readiness = Readiness(installed.values(), revisions.values(), member_id=caller.member_id)
    own_accounts = [each.pk for each in readiness.accounts.values() if each.member_id in (None, caller.member_id)]
    stored, readings = StoredLists(installed.keys(), own_accounts), []
    for key in wanted:
        installation, revision = installed[key.likeness[0]], revisions[key.likeness[1]]
        subjects = (installation.cache_subject, origin_subject(revision.origin))
        server = ServerTools(key, subjects, installation.name, revision.definition.description)
        try:
            permit = for_session(permit_for(installation, revision, caller, readiness, stored), session, key.qualifier)
        except Denial as denial:
            readings.append(_Reading(server, installation, denial))
            continue
        account = readiness.accounts.get(permit.account)
        pins = shown_pins(installation, account, permit.tools, stored) if account and permit.tools.is_pinned else []
        readings.append(_Reading(server, installation, permit, pins))
    return readings


def _fill(reading: _Reading, definitions: Mapping[int, str]) -> None:
    server, verdict = reading.server, reading.verdict
    tools: list[ListedTool] = []
    names: frozenset[str] = frozenset()
    lack = verdict if isinstance(verdict, Denial) else verdict.missing_account
    if isinstance(verdict, Permit):
        access, mask = verdict.tools, mask_of_values(verdict)
        for pin in reading.pins:
            with suppress(UnusableTool, RecursionError):
                if pin.kind == TOOL:
                    tools.append(_listed_tool(server.qualifier, pin, definitions[pin.pk].encode(), mask))
                elif isinstance(instructions := json.loads(mask.json(definitions[pin.pk].encode())), str):
                    server.instructions = instructions
        names = access.approved_names | access.waiting_names | access.declined_names
        server.account, server.is_pinned, server.tools_only = verdict.account, access.is_pinned, access.tools_only
        server.is_hosted = verdict.program is not None
        server.block(access.blocked)
        has_account = verdict.connection_id is not None or verdict.has_personal_keys
        if has_account and CONNECT not in names and access.is_pinned:
            server.connect = already_connected(reading.installation)
    else:
        server.problem = verdict.sentence
    if lack and (lack.code == Code.NEEDS_CONNECTION or isinstance(lack, OwnValueNeeded)):
        is_optional = isinstance(verdict, Permit)
        server.connect, tool = connect_tool(
            server.qualifier, reading.installation, lack, names, is_optional=is_optional
        )
        tools.append(tool)
    if not server.key.narrowing.reaches(server.qualifier):
        # The agent can do nothing with this server, so it need not hear of it.
        tools, server.connect, server.instructions, server.problem = [], None, "", ""
    server.fill(tools, names)


def _listed_tool(qualifier: str, pin: PinRow, definition: bytes, mask: Mask) -> ListedTool:
    if len(definition) > MAX_DEFINITION_BYTES:
        raise UnusableTool("its definition is too large")
    # A pin is masked when it is stored, but a value may have become secret since.
    if mask.matches(definition):
        if mask.text(pin.name) != pin.name:
            raise UnusableTool("its name holds a credential")
        return ListedTool.of(qualifier, pin.name, json.loads(mask.json(definition)))
    key = qualifier, pin.name, pin.sha256
    return _listed.get(key) or _listed.setdefault(key, ListedTool.of(qualifier, pin.name, json.loads(definition)))
