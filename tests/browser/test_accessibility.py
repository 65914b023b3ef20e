"""axe-core on every page. The `page` fixture also fails these if a page breaks the CSP or asks another host."""

import pytest
from bs4 import BeautifulSoup
from django.template.loader import render_to_string

from tests.browser.every_page import addresses, other_states
from tests.browser.steps import press, sees, sign_in
from tests.settings import WHOLE_MATRIX
from tests.support.furnished import Furnished, furnish_the_hub
from tests.support.npm import npm_package
from tests.support.rules import annotated_tools, rule
from workspaces.models import User

pytestmark = [pytest.mark.timeout(600), pytest.mark.slow]

DESKTOP, PHONE = {"width": 1280, "height": 800}, {"width": 360, "height": 740}
# The rules whose verdict depends on colour or width. Every other is run once.
_OF_APPEARANCE = ["color-contrast", "link-in-text-block", "scrollable-region-focusable", "target-size"]
_LOOK = """async (only) => {
  for (const closed of document.querySelectorAll("main details")) closed.open = true;
  // Or a colour is judged halfway from light to dark.
  for (const each of document.getAnimations()) if (each instanceof CSSTransition) each.finish();
  const options = only ? {runOnly: only} : {rules: {"target-size": {enabled: true}}};
  const found = await axe.run({...options, resultTypes: ["violations"], preload: false});
  const over = document.documentElement.scrollWidth - innerWidth;
  const faults = found.violations.map(each => `${each.id}: ${each.nodes[0].target} ${each.nodes[0].failureSummary}`);
  return over > 0 ? [...faults, `${over} px too wide`] : faults;
}"""


def report(found):
    return "\n".join(f"{name}: {' '.join(fault.split())}" for name, some in found.items() for fault in some)


@pytest.fixture
def faults(page):
    """Looks at the page as it stands: light on a desktop, then dark on a phone."""
    page.add_init_script(path=npm_package("axe-core", "4.14.1") / "axe.min.js")

    def look():
        page.wait_for_load_state()
        found = page.evaluate(_LOOK, None)
        page.set_viewport_size(PHONE)
        page.emulate_media(color_scheme="dark")
        found += [f"dark, phone: {fault}" for fault in page.evaluate(_LOOK, _OF_APPEARANCE)]
        page.set_viewport_size(DESKTOP)
        page.emulate_media(color_scheme="light")
        return found

    return look


@pytest.fixture
def acme(hub, oauth_server):
    User.objects.update(password="pbkdf2_sha256$1$salt$hash")
    hub.user.refresh_from_db()
    furnish_the_hub()
    return Furnished(
        hub, oauth_server, batch="-with-a-name-that-goes-on-and-on-and-on", plugin_server=True, hosted=True
    )


def test_the_check_finds_what_it_is_for(hub, page, faults):
    page.goto(hub.url)
    page.evaluate(
        """() => {
          document.querySelector("label").remove();
          Object.assign(document.querySelector("h1").style, {color: "light-dark(#000, #222)", minWidth: "600px"});
        }"""
    )

    found = " ".join(faults())

    assert "label: " in found and "dark, phone: color-contrast" in found and "too wide" in found


def test_every_page_of_the_console(hub, page, acme, faults):
    found = {}
    for person, paths in addresses([hub, acme.member], acme).items():
        sign_in(page, person)
        for path in paths:
            if not path.startswith("/admin/"):
                assert page.goto(hub.url + path).status == 200
                found[path] = faults()

    assert len(found) > 40
    assert not report(found), report(found)


def test_every_kind_of_page_in_admin(hub, page, acme, faults):
    """Admin's many pages share a few templates. Until a release, one is looked at only if it has new markup."""
    found, seen, operator = {}, set(), hub.browser()
    sign_in(page, hub)
    for path in addresses([hub, acme.member], acme)[hub]:
        if path.startswith("/admin/"):
            markup = kinds_of_element(operator.get(hub.url + path).text)
            if WHOLE_MATRIX or not markup <= seen:
                assert page.goto(hub.url + path).status == 200
                found[path] = faults()
            seen |= markup

    assert len(found) > 10
    assert not report(found), report(found)


def kinds_of_element(html):
    elements = BeautifulSoup(html, "html.parser").find_all()
    return {(each.parent.name, each.name, each.get("type")) for each in elements}


def test_forms_answers_and_error_pages(hub, page, acme, faults):
    found = {name: faults() for name in other_states(page, hub, acme)}
    page.route("**/failure/", lambda route: route.fulfill(content_type="text/html", body=render_to_string("500.html")))
    page.goto(f"{hub.url}/failure/")
    found["500"] = faults()

    assert not report(found), report(found)


def test_a_hub_with_nothing_in_it(hub, page, faults):
    hub.delete("repos/acme/web/")
    hub.delete("workspaces/acme/")
    sign_in(page, hub)
    found = {}
    for path in [*(link.get_attribute("href") for link in page.locator(".sections a").all()), "/sessions/start/"]:
        page.goto(hub.url + path)
        found[path] = faults()

    assert not report(found), report(found)


def test_the_switches_and_the_rules_editor_work_by_keyboard(hub, server, page, faults):
    server.tools = annotated_tools()
    path = hub.set_up(server)["path"]
    hub.patch(path, {"rules": [rule("deny", "push", when='args.branch == "main"'), rule("deny", "delete_*")]})
    sign_in(page, hub)

    page.goto(f"{hub.url}/mcp/{path}tools/")
    page.get_by_role("group", name="push").get_by_label("Allow").press("ArrowRight")
    page.keyboard.press("Enter")
    sees(page, "Any other call needs the member's yes.")
    found = {"switches": faults()}

    page.goto(f"{hub.url}/mcp/{path}rules/")
    page.get_by_label("Tool", exact=True).select_option("push")
    sees(page, '"branch": ""')
    # Enter in a field must press no rule's button.
    page.get_by_label("Add a tool").first.fill("comment")
    page.keyboard.press("Enter")
    sees(page, "Not saved yet")
    page.get_by_label("Move down rule 1").press("Enter")
    page.wait_for_selector("#rule-2-title:focus")
    press(page, "Try the call")
    sees(page, "Rule 3 holds the call")
    found["a sample"] = faults()
    page.get_by_label("Condition").first.fill("args.branch = 1")
    press(page, "Save the rules")
    sees(page, "Line 1, column 13")
    found["a mistake"] = faults()

    assert not any(found.values()), report(found)
