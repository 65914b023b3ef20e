from datetime import timedelta

from django.contrib.sessions.models import Session as SignIn
from django.utils import timezone

from tests.support.visitor import Visitor


def test_a_new_token_is_shown_once_works_and_is_stored_nowhere(hub):
    person = hub.person("ada")
    ada = Visitor(person).open("/account/").press("Make the token", name="CI", days="In 7 days")
    [person.token] = ada.each(".copyable pre")

    assert person.get("me/")["token_scope"] == "sessions"
    assert (
        abs(person.user.api_tokens.get(name="CI").expires_at - timezone.now() - timedelta(days=7)).total_seconds() < 60
    )
    assert "no-store" in ada.response.headers["Cache-Control"] and "messages" not in ada.response.cookies
    assert not hub.has_written(person.token)
    assert person.token not in str([each.get_decoded() for each in SignIn.objects.all()])
    assert person.token not in ada.open("/account/").response.text


def test_a_token_can_be_full_and_never_expire(hub):
    Visitor(hub).open("/account/").press("Make the token", name="CI", days="Never", scope="full")

    assert hub.user.api_tokens.values_list("scope", "expires_at").get(name="CI") == ("full", None)


def test_a_refused_name_is_kept(hub):
    page = Visitor(hub).open("/account/").press("Make the token", name="x" * 81)

    assert "1 to 80 characters" in page.error_beside("name") and page.typed("name") == "x" * 81


def test_people_revoke_their_own_tokens_only(hub):
    ada = hub.person("ada")
    assert Visitor(ada).post(f"/account/tokens/{hub.user.api_tokens.get().pk}/revoke/").status_code == 404

    assert "No API tokens" in Visitor(ada).open("/account/").follow("Revoke").press("Revoke the token").words

    ada.refused("GET", "me/", status=401)
