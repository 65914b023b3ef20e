"""Ids look as random as keys do. Who declares the secrets may have them as settings."""

from packages.hosted.drafts import draft_from_hosted
from packages.models import Server
from tests.support.hosted.hub import PROBE, PROBE_ID, hosted_draft
from tests.support.hosted.sandbox import needs_sandbox

ID, OTHER_ID = "9f2c47e1b8a34d06a5c1e7730bd4f862", "3b0e8d5a71c64f29b7d2a9406ec1f573"
KEY = "ghp_" + "Zq81LmT4vXc07RbN5wKd92HsJ6yPf3GaE0uB"


@needs_sandbox
def test_the_apis_object_keeps_ids_but_no_keys_and_a_form_keeps_only_those_that_are_stored(hub):
    ids = {"args": [ID, f"--page={ID}", f"mark{ID[:6]}"], "env": {"BOARD": ID}}
    keys = {"args": [KEY, "--token", OTHER_ID], "env": {"API_KEY": OTHER_ID, "DB": f"postgres://a:{OTHER_ID}@db/x"}}

    draft = hosted_draft(hub, args=ids["args"] + keys["args"], env=ids["env"] | keys["env"])

    kept = hub.confirm(draft)["hosted"]
    assert (kept["args"][:3], kept["env"], len(kept["secrets"])) == (ids["args"], ids["env"], 4)
    assert "random-looking value of BOARD" in " ".join(draft["notes"])
    assert not hub.has_written(KEY) and not hub.has_written(OTHER_ID)

    typed = PROBE | ids | {"env": {"BOARD": ID, "NEW": OTHER_ID}}
    edited = draft_from_hosted(typed, server=Server.objects.get(pk=PROBE_ID), actor=hub.user).definition.program
    assert (list(edited.args), edited.env) == (ids["args"], ids["env"])
    assert [each.env for each in edited.secrets] == ["NEW"]
