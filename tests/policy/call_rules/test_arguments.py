import pytest
from pydantic import BaseModel

from policy.call_rules.arguments import Unjudgeable, canonical_arguments
from tests.policy.call_rules.judging import verdict
from tests.support.rules import PUSH_SCHEMA

READS_OTHER = "has(args.other)"


class File(BaseModel):
    path: str
    executable: bool = False
    children: list["File"] = []


class Commit(BaseModel):
    files: list[File] = []
    parent: File | None = None
    labels: str | list[str] = ""
    limits: dict[str, int] = {}
    pair: tuple[int, bool] = (0, False)


COMMIT = Commit.model_json_schema()
STEP = {
    "properties": {
        "step": {
            "oneOf": [
                {"type": "object", "properties": {"kind": {"const": "say"}, "value": {"type": "string"}}},
                {"type": "object", "properties": {"kind": {"const": "force"}, "value": {"type": "boolean"}}},
            ]
        },
        "mode": {"enum": ["a", "b"]},
    }
}


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('{"a": 1, "\\u0061": 2}', 'repeat the key "a"'),
        ('{"x": [{"branch": 1, "Branch": 2}]}', '"branch" and "Branch" differ only in case'),
        ('{"task": 1, "taſK": 2}', "differ only in case"),
        ('{"id": 1, "ıd": 2}', "differ only in case"),
        ('{"id": 1, "İd": 2}', "differ only in case"),
        ('{"branch\\u0000x": 1}', "NUL"),
        ('{"a": ["\\ud800"]}', "surrogate"),
        ('{"\\udc00": 1}', "surrogate"),
        ('{"a": NaN}', "not JSON"),
        ('"{}"', "not a JSON object"),
        ('{"a":' * 65 + "1" + "}" * 65, "over 64 levels"),
        ('{"a":' + "[" * 15_000 + "]" * 15_000 + "}", "over 64 levels"),
        ('{"a": "\\\\", "b": [' + "0," * 20_000 + "0]}", "over 20,000 values"),
        ('{"a": "' + "x" * 2**20 + '"}', "over 1 MiB"),
    ],
    ids=lambda text: ascii(text[:30]),
)
def test_ambiguous_or_huge_arguments_reach_no_condition_and_no_person(text, said):
    assert said in verdict(READS_OTHER, text)
    with pytest.raises(Unjudgeable, match=said):
        canonical_arguments(text.encode())


@pytest.mark.parametrize(
    ("when", "arguments"),
    [
        ("has(args.force)", {"Force": True}),
        ('"force" in args', {"FORCE": True}),
        ('"force" in args && args["force"]', {"Force": True}),
        ('"\\u0066orce" in args', {"Force": True}),
        ("has(args.options.force)", {"options": {"Force": True}}),
        ("args.steps.exists(each, has(each.force))", {"steps": [{}, {"Force": True}]}),
        ('args.exists(key, key == "force")', {"Force": True}),
        ('["force", "hard"].exists(key, key in args)', {"Force": True}),
        ('args.options == {"force": true}', {"options": {"Force": True}}),
        ("has(dyn(args).force)", {"Force": True}),
    ],
)
def test_a_key_in_another_case_than_the_condition_reads_is_refused(when, arguments):
    assert 'is spelled "force" in the condition' in verdict(when, arguments)


@pytest.mark.parametrize(
    ("schema", "arguments", "said"),
    [
        (PUSH_SCHEMA, {"Branch": "main"}, '"Branch" is spelled "branch" in the tool\'s schema'),
        (PUSH_SCHEMA, {"force": "true"}, '"force" has the type string, but the tool\'s schema says boolean'),
        (PUSH_SCHEMA, {"depth": True}, "type boolean"),
        (PUSH_SCHEMA, {"depth": 1.5}, "type number"),
        (PUSH_SCHEMA, {"branch": ["main"]}, "type array"),
        (COMMIT, {"files": [{"path": "a", "children": [{"PATH": "b"}]}]}, 'spelled "path"'),
        (COMMIT, {"parent": {"Path": "a"}}, 'spelled "path"'),
        (COMMIT, {"parent": {"path": "a", "executable": 1}}, '"parent.executable" has the type integer'),
        (COMMIT, {"parent": {"path": None}}, "type null"),
        (COMMIT, {"files": '[{"path": "a"}]'}, "type string"),
        (COMMIT, {"labels": 1}, "says array or string"),
        (COMMIT, {"limits": {"any": "1"}}, "type string"),
        (COMMIT, {"pair": [1, "true"]}, '"pair[1]"'),
        (STEP, {"step": {"kind": "force", "value": "true"}}, "says boolean"),
        (STEP, {"mode": ["a"]}, "says string"),
        ({"allOf": [{"$ref": "#/x/0/a~1b"}], "x": [{"a/b": PUSH_SCHEMA}]}, {"force": 1}, "says boolean"),
    ],
)
def test_what_contradicts_the_pinned_schema_is_refused_even_if_it_is_not_read(schema, arguments, said):
    assert said in verdict(READS_OTHER, arguments, schema)


@pytest.mark.parametrize(
    ("schema", "text", "key", "said"),
    [
        (PUSH_SCHEMA, '{"branch": null}', "branch", "type null"),
        (PUSH_SCHEMA, '{"branch": "main\\u0000x"}', "branch", "NUL"),
        (PUSH_SCHEMA, '{"depth": 9007199254740993}', "depth", "more digits"),
        (None, '{"n": [100.00000000000000001]}', "n", "more digits"),
        (None, '{"n": 1e999}', "n", "more digits"),
        (None, '{"n": 1e-99999999999999999999999}', "n", "more digits"),
        (COMMIT, '{"labels": " [\\"prod\\"]"}', "labels", "JSON inside a string"),
    ],
)
def test_some_values_matter_only_to_a_condition_that_reads_them(schema, text, key, said):
    assert verdict(READS_OTHER, text, schema) is False
    assert said in verdict(f"has(args.{key})", text, schema)


@pytest.mark.parametrize(
    ("schema", "arguments"),
    [
        (PUSH_SCHEMA, '{"depth": 1.0, "extra": {"Branch": 0.1, "e": 1E3}, "branch": "\\ud83d\\ude00"}'),
        (COMMIT, Commit(files=[File(path="a", children=[File(path="b")])], labels="[draft] x").model_dump_json()),
        (STEP, {"step": {"kind": "say", "value": "true"}, "mode": "not listed"}),
        ({"properties": {"id": {}, "ID": {}}}, {"ID": 1}),
        ({"properties": {"a": {"type": "string", "nullable": True}}}, {"a": None}),
        ({"$ref": "#", "anyOf": [{"$ref": "#"}], "properties": {"a": {"$ref": "other.json"}}}, {"a": 1}),
        ({"properties": {"a": {"type": 5, "anyOf": 1, "$ref": [], "items": "x", "required": {}}}}, {"a": [1]}),
        (None, {"text": '",[{' * 30_000}),
        (None, ""),
    ],
    ids=range(9),
)
def test_honest_arguments_get_through(schema, arguments):
    assert verdict("size(args) >= 0", arguments, schema) is True


def test_a_schema_whose_unions_multiply_is_given_up_on():
    levels = {str(n): {"anyOf": [{"$ref": f"#/d/{n + 1}"}] * 2} for n in range(40)} | {"40": {"type": "string"}}

    assert "too long" in verdict(READS_OTHER, {"a": 1}, {"d": levels, "properties": {"a": {"$ref": "#/d/0"}}})


def test_the_canonical_text_ignores_only_what_no_server_heeds():
    assert canonical_arguments(b' {"b": "\\u0061\xc3\xa9", "a": [1.50, null]}') == '{"a":[1.50,null],"b":"a\\u00e9"}'
    assert canonical_arguments(b"") == canonical_arguments(b"null") == "{}"
    values = ["1", "1.0", '"1"', "true", "0", "-0", "9007199254740992", "9007199254740993", "1e999", "2e999"]
    values += ['{"a":1,"b":1}', '{"b":1,"a":1}', '"é"', '"e\u0301"']

    assert len({canonical_arguments(f'{{"v": {each}}}'.encode()) for each in values}) == len(values)
