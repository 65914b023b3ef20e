"""A server with 2026-07-28 alone, which has only a 400 for the SDK's fallback to `initialize`."""


def test_its_refusal_of_a_credential_is_not_hidden_by_the_fallback(hub, server):
    installation = hub.set_up(server)
    server.on["server/discover"] = lambda visit, _: visit.answer(401)
    server.on["initialize"] = lambda visit, _: visit.answer(400)

    hub.post(installation["path"] + "check/")

    [problem] = hub.wait_until(installation, "unreachable")["problems"]
    assert "refused the Hub's credentials with HTTP 401" in problem
