import json

import pytest

from console.installations.tool_argument_forms import JsonForm, SchemaForm, filled_form, has_form, switched

SCHEMA = {
    "type": "object",
    "required": ["text"],
    "$defs": {"Colour": {"enum": ["red", 2]}},
    "properties": {
        "limit": {"type": ["integer", "null"], "default": 10},
        "text": {"type": "string", "description": "<b>What</b> to say."},
        "loud": {"type": "boolean"},
        "ratio": {"anyOf": [{"type": "number"}, {"type": "null"}]},
        "colour": {"$ref": "#/$defs/Colour"},
        "tags": {"type": "array"},
        "to": {"anyOf": [{"type": "string"}, {"type": "array", "items": {"type": "string"}}]},
        "id": {"type": ["string", "integer"]},
        "owner": {"type": "object", "properties": {"login": {"type": "string"}}},
    },
}


def filled(**values):
    return SchemaForm({f"argument-{name}": value for name, value in values.items()}, SCHEMA)


def test_fields_give_values_of_the_schemas_types_and_leave_out_what_is_empty():
    whole = filled(text=" a\r\nb", limit="0", loud="false", ratio=".5", colour="2", tags="[]")
    least, wrong = filled(text="a", limit="", loud="", tags=""), filled(limit="1.5", tags="[NaN]", colour='"blue"')

    assert whole.is_valid() and least.is_valid()
    assert whole.typed() == {"text": " a\nb", "limit": 0, "loud": False, "ratio": 0.5, "colour": 2, "tags": []}
    assert least.typed() == {"text": "a"}
    assert set(wrong.errors) == {"text", "limit", "tags", "colour"}


@pytest.mark.parametrize(
    ("name", "text", "value"),
    [("to", "ada", "ada"), ("to", '["a"]', ["a"]), ("to", "7", "7"), ("id", "7", 7), ("id", '"7"', "7")],
)
def test_a_union_with_text_takes_plain_text_or_json(name, text, value):
    form = filled(text="a", **{name: text})

    assert form.is_valid() and form.typed()[name] == value


def test_a_mistyped_list_is_not_sent_as_text():
    assert "not JSON" in filled(text="a", to='["a", "b"').errors["to"][0]


@pytest.mark.parametrize(
    "schema",
    [
        None,
        {"type": "object"},
        {"oneOf": [{"required": ["a"]}, {"required": ["b"]}], "properties": {}},
        {"properties": {"a b": {}}},
        {"properties": 3},
    ],
)
def test_a_schema_that_fields_cannot_express_takes_json(schema):
    assert not has_form(schema)


@pytest.mark.parametrize(
    "text", ["[1]", "[]", "{", '{"a": 1e999}', '{"a": "\\ud800"}', '{"a": 1, "a": 2}', "[" * 100_000], ids=range(7)
)
def test_only_a_json_object_is_taken(text):
    assert "arguments" in JsonForm({"arguments": text}).errors


def test_typos_go_into_the_json_as_they_are_and_come_back_to_their_fields():
    typed = {"text": "hi", "limit": "1o", "owner": '{"login": "ada"', "colour": '"blue"', "dropped": "x"}

    as_json = switched(filled(**typed), SCHEMA)
    back = switched(as_json, SCHEMA)

    assert all(text in as_json["arguments"].value() for text in typed.values()) and not as_json.is_valid()
    assert {name: back[name].value() for name in typed} == typed
    assert 'blue&quot;" selected' in str(back["colour"])


def test_json_that_cannot_be_read_stays_as_it_is():
    form = switched(JsonForm({"arguments": '{"text": oops', "argument-text": "before"}, SCHEMA), SCHEMA)

    assert form["arguments"].value() == '{"text": oops' and form.errors


@pytest.mark.parametrize(
    "arguments",
    [
        {"text": "a", "limit": None, "ratio": 5, "id": "7", "to": "[", "owner": {"login": "é"}, "loud": False},
        {"text": "", "limit": "3", "colour": "blue", "tags": {}, "Text": 1, "+others": 2},
        {"text": "a\r\nb", "limit": 10**30, "ratio": 1.0, "to": " ", "id": '"'},
        {"text": None, "limit": 2.0, "loud": 0},
    ],
)
def test_any_arguments_survive_the_fields_and_the_way_back(arguments):
    fields = filled_form(arguments, SCHEMA)
    again = switched(fields, SCHEMA)

    assert fields.is_valid() and again.is_valid()
    assert len({json.dumps(each, sort_keys=True) for each in (arguments, fields.typed(), again.typed())}) == 1


def test_an_argument_given_twice_is_refused():
    assert "keep one" in filled(text="a", **{"+others": '{"text": "b"}'}).errors["text"][0]
