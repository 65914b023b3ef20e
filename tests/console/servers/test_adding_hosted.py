"""Adding and editing a hosted server: by pasting, and with the form."""

import json

import pytest

from console.servers.hosted_lines import args_text, env_text, read_args, read_env
from core.models import Job
from packages.models import Draft
from tests.support.hosted.hub import PROBE_ID, only_draft
from tests.support.hosted.sandbox import needs_sandbox
from tests.support.hosted.unbuilt import TOKEN, made_up_draft
from tests.support.hub import SECRET
from tests.support.visitor import Visitor


def form(person):
    return Visitor(person).open("/mcp/add/").follow("npm or PyPI")


@needs_sandbox
def test_a_paste_gives_a_draft_of_each_kind_and_its_values_are_kept_nowhere(hub, server):
    local = {"command": "npx", "args": ["-y", "probe", f"postgres://ada:{SECRET}@db/a"], "env": {"TOKEN": SECRET}}
    text = json.dumps({"mcpServers": {"db": local, "wiki": {"url": server.url}}})

    reply = hub.post("drafts/paste/", {"text": text})
    stored = repr([*Draft.objects.values(), *Job.objects.values()])
    hosted, wiki = map(hub.settled, reply["drafts"])

    assert (hosted["state"], hosted["server"]["id"], wiki["server"]["url"]) == ("ready", "hub:db", server.url)
    assert hosted["server"]["hosted"]["hosts"] == ["db:5432"]
    assert [each["title"] for each in hosted["server"]["hosted"]["secrets"]] == ["Token", "Connection string"]
    page = Visitor(hub).open(f"/mcp/drafts/{hosted['id']}/").response.text
    assert SECRET not in f"{reply} {stored} {hosted} {page}"


@needs_sandbox
def test_the_form_needs_only_a_package(hub):
    form(hub).press("Preview", package="probe", env_0="PROBE_TOKEN", args="--token {probe_token} 'a b'")

    server = only_draft(hub)["server"]

    assert (server["id"], server["hosted"]["args"]) == (PROBE_ID, ["--token", "{probe_token}", "a b"])
    assert server["hosted"]["secrets"] == [{"key": "probe_token", "title": "Probe token", "env": "PROBE_TOKEN"}]


@pytest.mark.parametrize(
    ("typed", "field"),
    [
        ({"package": "a b", "env": f"TZ=UTC\nTOKEN={SECRET}", "args": f"--key {SECRET}"}, "package"),
        ({"package": "a b", "hosts": f"postgres://ada:{SECRET}@db/a"}, "package"),
        ({"package": f"git+https://ada:{SECRET}@git.example/a"}, "package"),
        ({"args": f"--key '{SECRET}"}, "args"),
        ({"env": f"TOKEN: {SECRET}"}, "env"),
        ({"env_0": f"TOKEN={SECRET}"}, "env_0"),
        ({"env_0": "TOKEN", "env": f"TOKEN={SECRET}\n# KEY={SECRET}"}, "env_0"),
        ({"title_0": "Token"}, "env_0"),
        ({"hosts": f"ada:{SECRET}@db"}, "hosts"),
    ],
)
def test_a_refused_form_names_the_field_and_shows_no_credential_again(hub, typed, field):
    visitor = form(hub).press("Preview", **{"package": "probe"} | typed)

    assert visitor.error_beside(field) and SECRET not in visitor.response.text
    assert not Draft.objects.exists()


def test_a_link_adds_a_host_to_the_edit_form_and_nothing_else_changes(hub):
    fields = {"args": ["", "a b", '{"c": 1}'], "env": {"A": " a\nb"}, "secrets": [TOKEN], "hosts": ["db:5432"]}
    before = hub.confirm(made_up_draft(hub, **fields))["hosted"]

    visitor = Visitor(hub).open(f"/mcp/servers/{PROBE_ID}/upgrade/?host=api.example:443&host=<b>&host=db:5432")
    assert "Added below: api.example:443. " in visitor.words
    visitor.press("Preview the change")

    assert only_draft(hub)["server"]["hosted"] == before | {"hosts": ["api.example:443", "db:5432"]}


def test_arguments_and_variables_survive_the_forms_text():
    odd = ["", " a", "it's", '"q"', "a\\b", "x\ny", "-f", "{key}", "# c"]
    env = {f"V{number}": value for number, value in enumerate(odd)}

    assert (read_args(args_text(odd)), read_env(env_text(env))) == (odd, env)
