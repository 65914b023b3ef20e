"""The `page` fixture fails each of these on any breach of the CSP."""

import pytest
from django.contrib import admin
from playwright.sync_api import expect

from tests.browser.steps import press, sees, sign_in
from tests.support.furnished import Furnished

pytestmark = pytest.mark.slow


def test_admin_and_its_widgets_work_under_the_csp(hub, page, server):
    acme = Furnished(hub, server)
    sign_in(page, hub)
    for path in ("", "policy/endpoint/add/", "gateway/call/", f"agent_sessions/session/{acme.session.pk}/change/"):
        assert page.goto(f"{hub.url}/admin/{path}").status == 200
        expect(page.locator("#site-name")).to_have_text(admin.site.site_header)

    page.goto(f"{hub.url}/admin/installations/installation/{acme.installation.pk}/change/")
    page.locator(".field-repos").get_by_role("searchbox").press_sequentially("web")
    page.get_by_role("option", name="acme/web").click()
    press(page, "Save")
    sees(page, "changed successfully")
    assert acme.installation.repos.count() == 2

    page.locator("#action-toggle").check()
    page.select_option("[name=action]", label="Remove")
    page.locator("[name=index]").click()
    sees(page, "gave the Hub for the account of")
    page.locator("#ask [type=submit]").click()
    sees(page, "Removed 2 installations.")


def test_reloading_the_page_with_a_new_token_makes_no_second_one(hub, page):
    sign_in(page, hub)
    page.goto(f"{hub.url}/account/")
    page.get_by_label("Name").fill("CI")
    press(page, "Make the token")
    sees(page, "huba_")
    page.wait_for_load_state()

    page.reload()

    expect(page.locator("main")).not_to_contain_text("huba_")
    assert hub.user.api_tokens.filter(name="CI").count() == 1
