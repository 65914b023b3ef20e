"""Whatever waits for a person, as one paged list."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from django.core.paginator import Page
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.urls import reverse

from console.common.pages import Request, paged
from console.installations.fix_buttons import FixButton, fix_button
from console.plugins.lookup import address_of
from installations.health.readiness import statuses, waiting_pins
from installations.models import Account, Connection, Installation
from installations.scopes import visible_installations
from installations.upgrades.previews import requested_drafts
from packages.catalogue import servers
from packages.drafts import live_drafts
from packages.models import Draft, Server
from plugins.drafts import requested_plugins
from plugins.models import Plugin, PluginDraft
from plugins.workspace_plugins import plugins_needing_someone
from policy.models import Endpoint
from workspaces.access import Action, Standing
from workspaces.models import Secret
from workspaces.secrets.exposure import exposure_problem, secrets_needing_someone

SHOWN = 6


@dataclass(frozen=True)
class Need:
    title: str
    url: str
    problems: list[str]
    fix_button: FixButton | None
    symbol: str = "alert"


@dataclass(frozen=True)
class Needs:
    page: Page[Any]
    shown: list[Need]


def needs(request: Request, standing: Standing) -> Needs:
    user = standing.user
    troubled = _troubled(standing)
    unapproved = servers().exclude(current__origin__in=Endpoint.objects.values("origin"))
    unapproved = unapproved.exclude(pk__in=troubled.values("server"))
    unconfirmed = live_drafts().filter(reader=user, requested_at=None, state=Draft.State.READY).defer("icon_file")
    kinds: list[tuple[QuerySet[Any], Callable[[list[Any]], list[Need]]]] = [
        (troubled, lambda rows: _of_installations(rows, standing)),
        (unapproved if standing.may(Action.MANAGE_POLICY) else unapproved.none(), _of_unapproved),
        (requested_drafts(user), _of_drafts),
        (servers().exclude(newer_label="").filter(Q() if user.is_operator else Q(added_by=user)), _of_newer),
        (requested_plugins(user), _of_plugin_requests),
        (plugins_needing_someone(user), _of_plugins),
        (secrets_needing_someone(user), _of_secrets),
        (unconfirmed, _of_drafts),
    ]
    counts = [rows.count() for rows, _ in kinds]
    page = paged(request, range(sum(counts)), size=SHOWN, parameter="needs")
    skip = (page.number - 1) * SHOWN
    shown: list[Need] = []
    for (rows, describe), count in zip(kinds, counts, strict=True):
        if skip < count and len(shown) < SHOWN:
            shown += describe(list(rows[skip : skip + SHOWN - len(shown)]))
        skip = max(0, skip - count)
    return Needs(page, shown)


def _troubled(standing: Standing) -> QuerySet[Installation]:
    theirs = Q(member=None) | Q(member=standing.user)
    accounts = Connection.objects.filter(theirs, installation=OuterRef("pk"))
    personal = Q(accounts=Installation.Accounts.PERSONAL, server__current__manifest__auth__type="oauth")
    return visible_installations(standing.user).filter(
        ~Q(check_code="")
        | Exists(waiting_pins(standing.user.pk).filter(installation=OuterRef("pk")))
        | Exists(accounts.exclude(lost="", refresh_problem="", wanted_scopes__isnull=True))
        | Exists(
            Account.objects.in_use().filter(theirs, installation=OuterRef("pk")).exclude(check_code="", calls_code="")
        )
        | (personal & ~Exists(accounts))
    )


def _of_installations(rows: list[Installation], standing: Standing) -> list[Need]:
    states = statuses(rows, standing.user.pk)
    return [
        Need(
            each.name,
            reverse("console:installation", args=[each.pk]),
            states[each.pk].problems or ["The Hub is checking it again."],
            fix_button(each, states[each.pk], standing),
        )
        for each in rows
    ]


def _of_unapproved(rows: list[Server]) -> list[Need]:
    return [
        _of_server(each, f"No Endpoint covers {each.revision.origin} yet.", "Approve", "approve_server", "shield")
        for each in rows
    ]


def _of_newer(rows: list[Server]) -> list[Need]:
    return [_of_server(each, f"Upgrade available: {each.newer_label}.", "Upgrade", "upgrade", "up") for each in rows]


def _of_server(server: Server, problem: str, action: str, url_name: str, symbol: str) -> Need:
    mend = FixButton(action, reverse(f"console:{url_name}", args=[server.pk]))
    return Need(server.revision.display_name, reverse("console:server", args=[server.pk]), [problem], mend, symbol)


def _of_drafts(rows: list[Draft]) -> list[Need]:
    found = []
    for draft in rows:
        url = reverse("console:draft", args=[draft.pk])
        why = f"{draft.reader} asks for an Upgrade." if draft.requested_at else "Your Draft is not confirmed yet."
        found.append(Need(draft.name, url, [why], FixButton("Review", url), "inbox"))
    return found


def _of_plugin_requests(rows: list[PluginDraft]) -> list[Need]:
    found = []
    for draft in rows:
        url = reverse("console:plugin_draft", args=[draft.pk])
        why = f"{draft.reader} asks for this plugin in {draft.workspace}."
        found.append(Need(draft.name, url, [why], FixButton("Review", url), "inbox"))
    return found


def _of_plugins(rows: list[Plugin]) -> list[Need]:
    found = []
    for plugin in rows:
        title, url = f"The plugin {plugin} in {plugin.workspace}", address_of(plugin)
        if plugin.waiting:
            review = FixButton("Review", address_of(plugin, "upgrade_plugin"))
            found.append(Need(title, url, [f"An Upgrade waits: {plugin.waiting.pin}.", *plugin.problems], review, "up"))
        else:
            found.append(
                Need(
                    title,
                    url,
                    plugin.problems,
                    FixButton("Check again", address_of(plugin, "check_plugin"), posts=True),
                )
            )
    return found


def _of_secrets(rows: list[Secret]) -> list[Need]:
    found = []
    for secret in rows:
        title, url = (
            f"The secret {secret} in {secret.workspace}",
            reverse("console:secrets", args=[secret.workspace_id]),
        )
        replace = FixButton("Replace", f"{url}?name={secret.name}#set")
        found.append(Need(title, url, [exposure_problem(secret.name)], replace, "key"))
    return found
