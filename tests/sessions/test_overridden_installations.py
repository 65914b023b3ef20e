from tests.support.hub import REPO


def test_the_api_counts_and_restarts_the_sessions_that_still_use_an_overridden_installation(hub, server):
    inherited, ada = hub.set_up(server, scope="workspace", workspace="acme"), hub.person("ada")
    ada.start_session(), hub.start_session()
    hub.wait_until(hub.install(values={"apiKey": "the-key-of-the-repo"}))
    restart = f"{inherited['path']}restart-sessions/"

    def reported():
        explained, listed = hub.get(f"{inherited['path']}explain/?repo={REPO}"), hub.get(f"repos/{REPO}/")
        counts = [each["still_used_by"] for each in listed["installations"]]
        return explained["allowed"], explained["still_used_by"], counts

    assert reported() == (True, 2, [0, 2])
    assert ada.post(restart, {"repo": REPO}) == {"restarted": 1, "still_used_by": 1}
    assert hub.post(restart, {"repo": REPO}) == {"restarted": 1, "still_used_by": 0}
    assert reported() == (False, 0, [0, 0])
