"""The body of the API's refusals."""

from drf_spectacular.generators import SchemaGenerator

from tests.support.team import WORKSPACE

URL = "https://git.example/acme/plugins"


def test_each_problem_has_a_code_a_field_and_a_message_beside_its_line(hub):
    def refusal(method, path, body=None, **options):
        reply = hub.request(method, path, body, **options).json()
        return [(line, *each.values()) for line, each in zip(reply["problems"], reply["details"], strict=True)]

    unknown = "acme has no Installation whose qualifier is nope."
    plugins = [{"name": "a", "clone_url": URL}, {"name": "b", "clone_url": URL, "replace": {"x": "nope"}}]
    assert refusal("PATCH", WORKSPACE, {"plugins": plugins}) == [
        (f"plugins[1]: replace: {unknown}", "invalid", ["plugins", 1, "replace", "x"], unknown)
    ]
    no_field = "There is no such field."
    assert refusal("PATCH", WORKSPACE, {"plugins": [{"odd\ud800": 1}]}) == [
        (f"plugins[0]: odd\\ud800: {no_field}", "unknown_field", ["plugins", 0, "odd\\ud800"], no_field)
    ]
    assert refusal("POST", "workspaces/", {}) == [("name is missing.", "missing", ["name"], "is missing.")]
    taken = "There is already a Workspace called acme."
    assert refusal("POST", "workspaces/", {"name": "acme"}) == [(taken, "duplicate", ["name"], taken)]
    assert refusal("POST", "drafts/", {"manifest": {"displayName": "A"}}) == [
        ("kndl.json: mcp.url is missing.", "missing", ["mcp", "url"], "is missing.")
    ]
    assert refusal("PATCH", WORKSPACE, {"fingerprint": "old"})[0][1:3] == ("stale", [])
    assert refusal("GET", "installations/999/")[0][1:3] == ("not_found", [])
    assert refusal("PUT", "workspaces/")[0][1:3] == ("method_not_allowed", [])
    assert refusal("GET", "workspaces/", headers={"Authorization": ""})[0][1:3] == ("unauthenticated", [])


def test_the_schema_describes_both_lists():
    schemas = SchemaGenerator().get_schema(public=True)["components"]["schemas"]

    assert schemas["Problems"]["required"] == ["details", "problems"]
    assert list(schemas["ProblemDetail"]["properties"]) == ["code", "field", "message"]
    assert schemas["ProblemDetail"]["properties"]["field"]["items"] == {
        "oneOf": [{"type": "string"}, {"type": "integer"}]
    }
