from playwright.sync_api import expect

from installations.models import Installation
from tests.browser.steps import press, sees, sign_in
from workspaces.models import Repo, Workspace


def test_among_over_a_thousand_repos_any_can_be_found_and_no_choice_is_lost(hub, page, server):
    acme = Workspace.objects.get()
    repos = Repo.objects.bulk_create(Repo(name=f"acme/r{number:04}", workspace=acme) for number in range(1200))
    installation = Installation.objects.get(pk=hub.set_up(server)["id"])
    installation.repos.add(*repos[:1100])
    sign_in(page, hub)

    page.goto(f"{hub.url}/mcp/installations/{installation.pk}/settings/")
    page.get_by_label("acme/r0000").uncheck()
    press(page, "Next")
    page.get_by_label("acme/r0025").uncheck()
    page.get_by_label("Search: Repos").fill("r1199")
    page.get_by_label("acme/r1199").check()
    page.get_by_label("Search: Repos").fill("nothing like it")
    sees(page, "1,100 chosen elsewhere")
    assert installation.repos.count() == 1101
    press(page, "Save the settings")
    sees(page, "Saved the settings.")
    expected = {*repos[1:1100], repos[1199], Repo.objects.get(name="acme/web")} - {repos[25]}
    assert set(installation.repos.all()) == expected

    page.goto(f"{hub.url}/sessions/start/?repo={repos[900].pk}")
    expect(page.get_by_label("acme/r0900")).to_be_checked()
    page.get_by_label("Search: Repo").fill("r1150")
    page.get_by_label("acme/r1150").check()
    page.get_by_label("Search: Repo").fill("r000")
    sees(page, "1 chosen elsewhere")
    press(page, "Start the Session")
    sees(page, "operator on acme/r1150")
