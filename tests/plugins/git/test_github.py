from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from core.outbound import default_egress
from formats.refusal import Refusal
from plugins.git import github as client
from plugins.git.github import NotCovered, mint_token
from tests.support.certificates import server_tls
from tests.support.github import GitHub, pem_of, rsa_key
from tests.support.loopback import LoopbackServer

READ = {"contents": "read"}


@pytest.fixture
def github(closing):
    return closing(GitHub(["acme/web", "acme/plugins", "acme/payroll", "other/tools"]))


def refusal_of(app, repos=("acme/web",), permissions=READ, egress=None):
    with pytest.raises(Refusal) as raised:
        mint_token(app, list(repos), permissions, egress or default_egress())
    return raised.value


def test_a_token_is_minted_for_just_the_repos_and_permissions_asked_for(github):
    token = mint_token(github.app, ["Acme/Web", "acme/plugins", "acme/web"], READ, default_egress())

    [minted] = github.minted
    assert (minted.token, minted.repos, minted.permissions) == (token.token, ["acme/web", "acme/plugins"], READ)
    assert timedelta(minutes=59) < token.expires_at - datetime.now(UTC) <= timedelta(hours=1)
    assert token.token not in repr(token) and "PRIVATE" not in repr(github.app)


@pytest.mark.parametrize("look_up_finds_it", [False, True])
def test_the_first_repo_that_the_app_cannot_reach_is_named(github, look_up_finds_it):
    github.visible = ["acme/secret", "acme/gone"] if look_up_finds_it else []

    refusal = refusal_of(github.app, ["acme/web", "acme/secret", "acme/gone"])

    assert isinstance(refusal, NotCovered) and refusal.repo == "acme/secret"
    assert str(refusal) == (
        "repository access cannot be restricted to acme/secret: "
        "it does not exist or is not covered by this tenant's GitHub App installation"
    )
    assert all("contents" not in minted.permissions for minted in github.minted)


def test_another_owners_repo_is_never_taken_for_its_namesake(github):
    github.repos.append("other/payroll")

    assert refusal_of(github.app, ["acme/web", "other/payroll"]).repo == "other/payroll"
    assert github.minted == []


@pytest.mark.parametrize(("repos", "permissions"), [([], READ), (["acme/web"], {}), (["acme/.."], READ), (["a"], READ)])
def test_a_request_that_narrows_nothing_or_names_no_repo_is_never_sent(github, repos, permissions):
    refusal_of(github.app, repos, permissions)

    assert github.seen == []


def test_a_permission_that_the_app_lacks_is_named(github):
    refusal = refusal_of(github.app, permissions={"issues": "write"})

    assert str(refusal) == "The GitHub App's installation for acme does not have these permissions: issues: write."


def test_a_wrong_id_a_wrong_key_and_a_broken_key_are_refused_without_showing_the_key(github):
    for wrong in [{"app_id": "1"}, {"private_key": pem_of(rsa_key("another"))}]:
        assert "check its id, its private key" in str(refusal_of(replace(github.app, **wrong)))

    refusal = refusal_of(replace(github.app, private_key=github.private_key[:500]))

    assert str(refusal) == "The GitHub App's private key must be the whole .pem file that GitHub made."
    assert refusal.__context__ is None


@pytest.mark.parametrize("line_break", ["\r\n", "\\n"])
def test_a_key_and_a_url_work_as_people_paste_them(github, line_break):
    key = github.private_key.replace("\n", line_break)
    app = replace(github.app, app_id=" 4242 ", private_key=key, api_url=f"{github.api_url}/")

    assert mint_token(app, ["acme/web"], READ, default_egress()).token == github.minted[0].token


def test_nothing_is_sent_to_a_forbidden_address_or_an_untrusted_host(github):
    assert "not a public address" in str(refusal_of(github.app, egress=replace(default_egress(), allow=())))
    assert "certificate" in str(refusal_of(github.app, egress=replace(default_egress(), ca_bundle="")))
    assert github.seen == []


def test_a_redirect_is_not_followed(github):
    with LoopbackServer(lambda v: v.answer(307, headers={"Location": github.api_url + v.path}), server_tls()) as old:
        assert "HTTP 307" in str(refusal_of(replace(github.app, api_url=old.origin)))
    assert github.seen == []


@pytest.mark.parametrize(
    "reply", [b"ghs_leak", {"token": "ghs_leak", "expires_at": "soon"}, {"token": "ghs_leak\n", "message": "ghs_leak"}]
)
def test_an_odd_answer_is_refused_and_not_quoted(github, reply):
    def answer(visit):
        visit.answer(200, {"id": 1}) if visit.command == "GET" else visit.answer(201, reply)

    with LoopbackServer(answer, server_tls()) as odd:
        refusal = refusal_of(replace(github.app, api_url=odd.origin))

    assert str(refusal) == f"{odd.origin} answered with HTTP 201, and not as GitHub's API does."


def test_an_answer_past_the_limit_is_refused(github, monkeypatch):
    monkeypatch.setattr(client, "MAX_REPLY_BYTES", 20)

    assert "too long an answer" in str(refusal_of(github.app))
