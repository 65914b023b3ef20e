import json

from formats.refusal import Conflict, Problem, Refusal


def test_a_refusal_keeps_its_lines_codes_and_paths_between_processes():
    nested = Problem.about(("name",), "is missing.", "missing").under("plugins", 2).labelled("list.json")
    sent = Conflict("It is taken.", nested, field="url")

    received = Refusal.from_data(json.loads(json.dumps(sent.as_data())))

    assert received.problems == ["It is taken.", "list.json: plugins[2]: name is missing."]
    assert [(each.code, each.path) for each in received.details] == [
        ("conflict", ("url",)),
        ("missing", ("plugins", 2, "name")),
    ]
    assert received.field == "url"
