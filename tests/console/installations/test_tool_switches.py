import pytest

from tests.support.mcp_server import tool
from tests.support.rules import annotated_tools, rule
from tests.support.visitor import Visitor

ON_MAIN = rule("deny", "push", when='args.branch == "main"')


@pytest.fixture
def installation(hub, server):
    server.tools = annotated_tools()
    return hub.set_up(server)


def tools_page(person, installation, query=""):
    return Visitor(person).open(f"/mcp/{installation['path']}tools/{query}")


def rules_of(hub, installation):
    return hub.get(installation["path"])["rules"]


def switches(visitor):
    return {each["name"].removeprefix("tool."): each["value"] for each in visitor.page.select(".switch [checked]")}


def row(visitor, name):
    return next(text for text in visitor.each("li.row") if text.startswith(f"{name} "))


def test_switches_are_saved_as_rules_that_the_gateway_follows(hub, installation):
    visitor = tools_page(hub, installation)
    assert visitor.each("li.row .badge") == ["Not destructive", "Destructive", "Read-only", "Not marked"]

    visitor.press("Save the switches", approvers="maintainers", **{"tool.delete_issue": "deny", "tool.push": "ask"})

    assert rules_of(hub, installation) == [rule("deny", "delete_issue"), rule("ask", "push", approvers="maintainers")]
    assert switches(visitor) == {"comment": "allow", "delete_issue": "deny", "echo": "allow", "push": "ask"}
    assert "Each call needs a maintainer's yes." in row(visitor, "push")
    assert hub.start_session().call("delete_issue").headers["Hub-Error"] == "tool_denied"
    assert "2 tools allowed, 1 asked about and 1 denied. It has 2 rules." in visitor.follow("Overview").words


@pytest.mark.parametrize("button", ["Read-only", "Deny all"])
def test_no_kept_condition_makes_an_exception_to_a_button_that_denies(hub, installation, server, button):
    conditions = [ON_MAIN, rule("ask", "push", when="args.depth > 1"), rule("allow", when='member == "operator"')]
    hub.patch(installation["path"], {"rules": conditions})

    tools_page(hub, installation).press(button)

    params = {"name": "push", "arguments": {"branch": "fix", "depth": 2}}
    agent = hub.start_session()
    assert [agent.rpc("tools/call", params).error, agent.call("comment").error] == ["tool_denied"] * 2
    assert [each for each in rules_of(hub, installation) if each in conditions] == conditions and not server.calls


def test_a_preset_resets_the_switches_keeps_conditions_and_covers_later_tools(hub, installation):
    hub.patch(installation["path"], {"rules": [rule("deny", "echo"), ON_MAIN]})

    visitor = tools_page(hub, installation).press("Ask before anything")

    assert rules_of(hub, installation) == [ON_MAIN, rule("ask", when="!tool.read_only")]
    assert visitor.each("[aria-pressed=true]") == ["Ask before anything that changes things"]
    assert "is allowed if the server marks it read-only, and otherwise needs the member's yes" in visitor.words
    assert 'First, rule 1: a call is denied when args.branch == "main"' in row(visitor, "push")

    visitor.press("Save the switches", **{"tool.push": "allow"})
    assert rules_of(hub, installation)[:2] == [ON_MAIN, rule("allow", "push")]


def test_read_only_says_when_it_leaves_no_tool(hub, server):
    installation = hub.set_up(server)
    visitor = tools_page(hub, installation)

    assert "Would leave no tool" in visitor.words
    assert "The rules deny every tool. The server marks none as read-only." in visitor.press("Read-only").words
    assert "The rules deny every tool." in visitor.follow("Overview").words


def test_a_tool_that_something_else_decides_says_so(hub, server, installation):
    rules = [rule("deny", "delete_*", when="tool.destructive")]
    hub.patch(installation["path"], {"allowed_tools": ["*", "!comment"], "rules": rules})
    server.tools = [tool("echo", "Now it writes."), *annotated_tools()[1:]]
    hub.post(installation["path"] + "check/")
    hub.wait_until(installation)

    visitor = tools_page(hub, installation)

    assert list(switches(visitor)) == ["echo", "push"]
    assert "not among the allowed tools" in row(visitor, "comment")
    assert "Rule 1 decides, by tool.destructive" in row(visitor, "delete_issue")
    assert "No longer marked safe Changed" in row(visitor, "echo")
    assert "until a maintainer approves" in row(visitor, "echo")
    assert "until a maintainer approves" in row(visitor.press("Decline echo"), "echo")


def test_a_member_sees_the_switches_and_can_change_nothing(hub, installation):
    hub.patch(installation["path"], {"rules": [ON_MAIN, rule("ask", "push")]})
    visitor = tools_page(hub.person("bo"), installation)

    assert "Any other call needs the member's yes. Ask" in row(visitor, "push")
    assert visitor.each("main form[method=post]") == []
    assert 'A call is denied when args.branch == "main"' in visitor.follow("2 rules").words
    assert visitor.each("main form") == []
    assert visitor.post(f"/mcp/{installation['path']}tools/", preset="everything").status_code == 403
    assert len(rules_of(hub, installation)) == 2


def test_two_people_may_switch_different_tools_but_nothing_unseen_is_replaced(hub, installation):
    first, other_tool, same_tool, preset, condition = (tools_page(hub, installation) for _ in range(5))

    first.press("Save the switches", **{"tool.push": "deny"})
    other_tool.press("Save the switches", **{"tool.comment": "deny"})
    assert "someone else changed push" in same_tool.press("Save the switches", **{"tool.push": "ask"}).words
    assert "Nothing was saved" in preset.press("Everything").words
    assert rules_of(hub, installation) == [rule("deny", "push", "comment")]

    hub.patch(installation["path"], {"rules": [ON_MAIN]})
    assert "Nothing was saved" in condition.press("Save the switches", **{"tool.echo": "deny"}).words
    condition.press("Save the switches")
    assert rules_of(hub, installation) == [ON_MAIN, rule("deny", "echo")]


def test_more_tools_than_a_form_has_fields_are_paged_filtered_and_set_together(hub, server):
    server.tools = [tool(f"drop_{number:04}") for number in range(1100)] + [tool("get <b>*"), tool("list")]
    installation = hub.set_up(server)

    visitor = tools_page(hub, installation, "?q=DROP").press("Deny all")
    assert len(switches(visitor)) == 100
    assert hub.start_session().tools() == ["get <b>*", "list"]

    visitor.press("Filter", q="", show="allow").press("Save the switches", **{"tool.get <b>*": "ask"})
    assert rules_of(hub, installation)[-1] == rule("ask", "=get <b>*")

    tools_page(hub, installation).press("Deny all")
    assert rules_of(hub, installation) == [rule("deny")]
