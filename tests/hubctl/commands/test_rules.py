import json

from tests.support.hub import SECRET
from tests.support.packages import SERVER_ID
from tests.support.rules import annotated_tools, rule


def test_rules_are_chosen_on_installing_then_shown_tried_and_replaced(hubctl, hub, server):
    server.tools = annotated_tools()
    hub.stock(server.url)
    hub.approve(server.origin)
    made = hubctl.json("installation", "add", SERVER_ID, "--workspace", "acme", "--preset", "ask", stdin=SECRET)
    hub.wait_until({"path": f"installations/{made['id']}/"})
    rules, trying = (
        ("installation", "rules", made["id"]),
        ("installation", "try", made["id"], "push", '{"force": true}'),
    )
    wanted = [rule("deny", "push", "psuh", when="args.force")]

    assert hubctl(*rules).stdout.splitlines()[1].split() == ["1", "ask", "*", "!tool.read_only"]
    assert hubctl(*trying).stdout.endswith("ask: Rule 1 holds the call until operator says yes.\n")
    assert hubctl.json(*trying, "--file", "-", stdin=json.dumps(wanted))["then"] == "deny"
    assert "psuh matches no tool" in hubctl(*rules, "--file", "-", stdin=json.dumps(wanted).encode("utf-16")).stderr
    for text, said in [
        ("", "It is empty"),
        ("{}", "must hold a list"),
        ('[{"tools": ["*"], "then": "deny", "then": "allow"}]', "[0].then twice"),
        (json.dumps([rule("deny", when="1 +")]), "Rule 1: Line 1, column 4"),
    ]:
        assert said in hubctl.refused(*rules, "--file", "-", stdin=text)
    assert hubctl.json(*rules) == wanted
    assert hubctl.json(*rules, "--preset", "everything") == []
