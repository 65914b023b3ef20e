"""A list of patterns does what its author meant, or is refused with what to write."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from formats.refusal import Refusal
from formats.text import is_one_line
from policy.release_rules.patterns import clean_patterns, clean_release, clean_repo_patterns, first_match, unmatched

TOOLS = ["whoami", "search_issues", "delete_issue", "drop_table", "Get issue", "admin.list"]


def allowed(patterns):
    return [name for name in TOOLS if first_match(patterns, name)]


def refusal(clean, *patterns, **options):
    with pytest.raises(Refusal) as raised:
        clean(patterns, "the list", **options)
    return str(raised.value)


def test_an_exclusion_holds_in_the_gateway(hub, server):
    hub.set_up(server, allowed_tools=["*", "!delete_*"])
    agent = hub.start_session()

    assert "delete_issue" not in agent.tools()
    assert (agent.call("delete_issue").error, agent.call("echo").error) == ("tool_denied", None)


@pytest.mark.parametrize("patterns", [["*", "!d*"], ["!d*", "*"], ["*", "!DELETE_*", "!=drop_table"]])
def test_an_exclusion_wins_in_any_order_and_case(patterns):
    assert allowed(clean_patterns(patterns, "tools")) == ["whoami", "search_issues", "Get issue", "admin.list"]


@pytest.mark.parametrize(
    ("entry", "advice"),
    [
        ("-delete_*", "such as !delete_*"),
        ("^delete_*", "such as !delete_*"),
        ("NOT drop_*", "such as !drop_*"),
        ('"!drop_*"', "such as !drop_*"),
        ("! drop_*", "Write !drop_*"),
        ("whoami search_issues", "entry: whoami, search_issues"),
        ("whoami,search_issues", "entry: whoami, search_issues"),
        ("whoami|search_issues", "entry: whoami, search_issues"),
        ('["whoami", "search_issues"]', "entry: whoami, search_issues"),
        ("!delete_* drop_*", "entry: !delete_*, !drop_*"),
        ("'whoami'", "Write whoami."),
        ("^search_.*$", "Write search_*."),
        (".*", "Write *."),
        ("!delete.*", "Write !delete*."),
        ("search_issue?", "Write search_issue*."),
        ("[ds]*", "only * is special"),
        ("{search,delete}_*", "only * is special"),
        ("!mcp__linear__delete_*", "own: !delete_*"),
        ("linear__whoami", "Write whoami."),
        ("!", "names nothing"),
        ("!*", "would have no effect"),
    ],
)
def test_another_programs_syntax_is_refused_with_what_to_write(entry, advice):
    assert advice in refusal(clean_patterns, "*", entry, qualifier="linear")


def test_the_servers_own_names_settle_what_could_be_either():
    options = {"known": TOOLS, "qualifier": "linear"}

    assert allowed(clean_patterns(["Get *", "admin.*"], "tools", **options)) == ["Get issue", "admin.list"]
    assert "Write search*." in refusal(clean_patterns, "search.*", **options)
    assert "Write !delete_*." in refusal(clean_patterns, "*", "!linear_delete_*", **options)


def test_a_list_that_cannot_do_what_it_says_is_refused():
    assert "Add *" in refusal(clean_patterns, "!delete_*")
    assert "would have no effect" in refusal(clean_patterns, "*", "!delete_*", "delete_draft")


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.text("ab!=*-. ,'[\\^", min_size=1, max_size=6).map(str.strip).filter(bool).filter(is_one_line))
def test_any_tool_can_be_named_and_no_other_with_it(name):
    only = clean_patterns([f"={name}"], "tools")
    all_but = clean_patterns(["*b", f"={name}c", f"!={name}"] if name != "*b" else ["=c"], "tools")

    assert first_match(only, name)
    assert not first_match(only, f"{name}a")
    assert not first_match(all_but, name)


@pytest.mark.parametrize(
    "stored",
    ["-delete_*", "^delete_*", "not delete_*", '"!delete_*"]', "!delete_.*", "!x !delete_*", "!mcp__linear__delete_*"],
)
def test_what_an_earlier_release_stored_denies_what_its_author_meant(stored):
    assert allowed(["*", stored]) == [name for name in TOOLS if name != "delete_issue"]


def test_a_stored_list_never_allows_more_than_it_did():
    assert allowed(["*", "!{delete,drop}_*"]) == allowed(["*", "^(?!delete).*"]) == []
    assert allowed(["!delete_*"]) == allowed(["whoami search_issues"]) == []
    assert allowed(["Get issue", "^search_.*$"]) == ["Get issue"]


def test_release_rules_and_repos_follow_the_same_rules():
    release = clean_release(["secret:acme/*", "!secret:acme/PROD_*"])
    repos = clean_repo_patterns(["Acme/*", "!Acme/Infra"])

    assert [bool(first_match(release, f"secret:acme/{name}")) for name in ("DEV_KEY", "PROD_KEY")] == [True, False]
    assert [bool(first_match(repos, name)) for name in ("acme/web", "acme/infra")] == [True, False]
    assert "several patterns" in refusal(clean_release, "server:a#key, server:b#key")
    assert "write !server:@acme/a#*" in refusal(clean_release, "server:*", "!server:@acme/a")
    for entry in ("!infra", "!https://github.com/acme/infra", "!acme/infra.git"):
        assert "can match no repo" in refusal(clean_repo_patterns, "acme/*", entry)


def test_patterns_that_match_nothing_are_found_with_the_nearest_name():
    found = unmatched(["*", "whoami", "!drop_*", "serach_issues", "!delte_*", "zzz"], TOOLS)

    assert [each.sentence() for each in found] == [
        "serach_issues matches no tool. The nearest is search_issues.",
        "!delte_* matches no tool. The nearest is delete_issue.",
        "zzz matches no tool.",
    ]
