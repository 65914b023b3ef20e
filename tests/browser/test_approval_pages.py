"""The pages of waiting calls update by themselves on a phone, and disturb nothing that a person is doing."""

import pytest
from playwright.sync_api import expect

from tests.browser.steps import sees, sign_in
from tests.support.approvals import decider, deny, stored_approval

pytestmark = pytest.mark.slow


def test_updates_move_no_button_and_keep_a_reason_that_is_being_typed(page, hub, server):
    hub.set_up(server)
    agent = hub.start_session()
    page.set_viewport_size({"width": 360, "height": 740})
    sign_in(page, hub)
    page.goto(f"{hub.url}/approvals/")
    sees(page, "No call waits")
    approval = stored_approval(agent, {"token": "x" * 300, "nested": {"list": [{"deep": ["a\u200bb"]}]}})
    page.get_by_role("link", name="push at linear").click()
    reason, buttons = page.get_by_label("Reason for a no"), page.locator("[name=decision]")
    reason.fill("Not on Fri")
    places = [button.bounding_box() for button in buttons.all()]

    deny(decider(hub), {"id": approval.pk}, "From my laptop")

    expect(page.locator("#outcome")).to_contain_text("operator said no: From my laptop")
    expect(buttons.first).to_be_disabled()
    expect(reason).to_be_focused()
    assert [button.bounding_box() for button in buttons.all()] == places and reason.input_value() == "Not on Fri"
    assert page.evaluate("document.documentElement.scrollWidth") == 360

    page.goto(f"{hub.url}/approvals/")
    page.context.clear_cookies()
    page.wait_for_url("**/accounts/login/?next=/approvals/")


def test_the_count_of_waiting_calls_is_in_sight_after_signing_in_on_a_phone(page, hub, server):
    hub.set_up(server)
    stored_approval(hub.start_session(), {})
    page.set_viewport_size({"width": 360, "height": 740})
    sign_in(page, hub)

    expect(page.get_by_role("link", name="Waiting calls 1")).to_be_in_viewport(ratio=1)
