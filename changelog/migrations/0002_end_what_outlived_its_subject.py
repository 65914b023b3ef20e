"""Version 0.1.0 left grants and sign-ins standing after their subject had gone. Only the change log can tell which.

A rule that an operator wrote ahead of adding its subject looks the same in the database, and must stay.
"""

import re
from collections import defaultdict
from datetime import timedelta
from typing import Any

from django.db import migrations
from django.db.models import F

RESET_LIFETIME = timedelta(hours=24)
POLICY_CHANGE = re.compile(r"(?:approved|changed) the (?:Endpoint (?P<origin>\S+)|(?P<tier>\S+) tier): (?P<said>.*)")


def end_release_rules(apps: Any, schema_editor: Any) -> None:
    entries = apps.get_model("changelog", "Entry").objects
    deletions, existing = _deletions(entries), _existing(apps)
    # For each origin and tier, the id of each entry that set its release rules, and those rules.
    settings = defaultdict(list)
    for pk, text in entries.filter(text__contains="release to ").order_by("id").values_list("pk", "text"):
        if (found := POLICY_CHANGE.fullmatch(text)) and (rules := re.search("release to ([^;]*)", found["said"])):
            settings[found["origin"] or found["tier"]].append((pk, rules[1].split(", ")))

    endpoints, tiers = (apps.get_model("policy", name).objects.all() for name in ("Endpoint", "Tier"))
    holders = [(each, each.origin, f"the Endpoint {each.origin}") for each in endpoints]
    for holder, key, called in [*holders, *((each, each.name, f"the {each.name} tier") for each in tiers)]:
        for rule in list(holder.release):
            written = _written_at(rule, settings[key])
            gone = [name for name in _named_by(rule) if written < deletions.get(name, 0)]
            if not gone:
                continue
            # A rule that ends in * may also serve longer names. Calls that work today must go on working.
            start = rule.partition("*")[0]
            serves_others = "*" in rule and any(name.startswith(start) for name in existing)
            if serves_others or _named_by(rule)[0] in existing:
                text = f"kept the release rule {rule} of {called}, though {gone[0]} was deleted after it was written"
                entries.create(actor="the Hub", text=f"{text}: check that you mean it for what it serves now")
            else:
                holder.release.remove(rule)
                holder.save(update_fields=["release"])
                text = f"took away the release rule {rule} of {called}, as {gone[0]} was deleted"
                entries.create(actor="the Hub", text=text)


def end_git_grants(apps: Any, schema_editor: Any) -> None:
    entries, repos = apps.get_model("changelog", "Entry").objects, apps.get_model("workspaces", "Repo").objects
    for grant in apps.get_model("plugins", "GitGrant").objects.select_related("credential", "workspace"):
        called = f"the GitHub App for {grant.credential.prefix}"
        saves = entries.filter(text__contains=f" {called}, for ").order_by("id").values_list("pk", "text")
        settings = [(pk, text.partition(", for ")[2].replace(";", "").split()) for pk, text in saves]
        for name in list(grant.session_repos):
            removals = entries.filter(text__iexact=f"removed the Repo {name}", workspace_id=grant.workspace_id)
            removal = removals.order_by("id").last()
            is_back = repos.filter(name__iexact=name, workspace=grant.workspace).exists()
            if removal and not is_back and _written_at(name, settings) < removal.pk:
                grant.session_repos.remove(name)
                grant.save(update_fields=["session_repos"])
                text = f"took away the right of confined Sessions of {grant.workspace.name} to write to {name}"
                entries.create(actor="the Hub", text=f"{text} with {called}, as that Repo was removed")


def end_sign_ins(apps: Any, schema_editor: Any) -> None:
    entries, people = apps.get_model("changelog", "Entry").objects, apps.get_model("workspaces", "User").objects
    deactivations = entries.filter(text__startswith="deactivated ").values_list("text", flat=True)
    for name in {text.removeprefix("deactivated ") for text in deactivations}:
        people.filter(username=name).update(sign_in_generation=F("sign_in_generation") + 1)
    for link in apps.get_model("workspaces", "Invitation").objects.exclude(person=None).select_related("person"):
        name, since = link.person.username, entries.filter(at__gt=link.expires_at - RESET_LIFETIME)
        if since.filter(text=f"set the password of {name}") | since.filter(text="changed their password", actor=name):
            link.delete()
            entries.create(actor="the Hub", text=f"withdrew the reset link of {name}")


def _written_at(rule: str, settings: list[tuple[int, list[str]]]) -> float:
    """The id of the entry since which every setting has held the rule. Infinite if the log does not say."""
    written = float("inf")
    for pk, rules in reversed(settings):
        if rule not in rules:
            break
        written = pk
    return written


def _named_by(rule: str) -> list[str]:
    """The things that a rule names in full, narrowest first: a server or secret, then its plugin and Workspace."""
    parts = re.split("[#*]", rule)[0].rstrip("/").split("/")
    if not rule.startswith(("secret:", "server:plugin:")):
        return ["/".join(parts)]
    return ["/".join(parts[:length]) for length in range(len(parts), 0, -1)]


def _deletions(entries: Any) -> dict[str, int]:
    """By a thing's name in release rules, the id of the entry for its last deletion."""
    spellings = {
        r"deleted the MCP server .* \((\S+)\)": ["server:{name}"],
        r"deleted the secret (\S+)": ["secret:{workspace}/{name}"],
        r"removed the plugin (\S+)": ["server:plugin:{workspace}/{name}"],
        r"deleted the Workspace (\S+)": ["secret:{name}", "server:plugin:{name}"],
    }
    rows = entries.filter(text__startswith="deleted the ") | entries.filter(text__startswith="removed the plugin ")
    return {
        template.format(name=found[1], workspace=workspace): pk
        for pk, text, workspace in rows.order_by("id").values_list("pk", "text", "workspace")
        for pattern, templates in spellings.items()
        if (found := re.fullmatch(pattern, text))
        for template in templates
    }


def _existing(apps: Any) -> set[str]:
    def rows(app: str, model: str, *fields: str) -> Any:
        return apps.get_model(app, model).objects.values_list(*fields)

    return {
        *(f"server:{pk}" for (pk,) in rows("packages", "Server", "pk")),
        *(f"secret:{team}/{name}" for team, name in rows("workspaces", "Secret", "workspace__name", "name")),
        *(f"server:plugin:{team}/{name}" for team, name in rows("plugins", "Plugin", "workspace__name", "name")),
        *(kind + name for (name,) in rows("workspaces", "Workspace", "name") for kind in ("secret:", "server:plugin:")),
    }


class Migration(migrations.Migration):
    dependencies = [
        ("changelog", "0001_initial"),
        ("packages", "0001_initial"),
        ("plugins", "0001_initial"),
        ("policy", "0001_initial"),
        ("workspaces", "0002_secret_masking_and_sign_in_generation"),
    ]

    operations = [
        migrations.RunPython(step, migrations.RunPython.noop)
        for step in (end_release_rules, end_git_grants, end_sign_ins)
    ]
