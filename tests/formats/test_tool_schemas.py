import json
import random

import pytest
from pydantic import BaseModel

from formats.tool_schemas.hints import MAX_OUTLINE_LINES, hint_of, outline_of
from formats.tool_schemas.samples import sample_arguments
from formats.tool_schemas.shapes import Slot

TEXT, NULL = {"type": "string"}, {"type": "null"}


class Label(BaseModel):
    name: str
    weight: int = 3


class Issue(BaseModel):
    title: str
    labels: list[Label] = []
    parent: "Issue | None" = None
    span: tuple[int, str]
    by_team: dict[str, Label] | None = None


def test_a_generated_schema_gives_its_inner_names_and_a_sample_that_it_accepts():
    schema, label = Issue.model_json_schema(), {"name": "", "weight": 3}

    sample = sample_arguments(schema)

    assert sample == {"title": "", "span": [0, ""], "labels": [label], "by_team": {"key": label}}
    assert Issue.model_validate(sample) and sample_arguments(schema, optional=False).keys() == {"title", "span"}
    hints = {each.path: each.hint for each in outline_of(Slot(schema))}
    assert hints["labels[].weight"] == hints["by_team.*.weight"] == "A whole number. Default: 3."
    assert hints["parent"] == "An object like the one around it, or null."


@pytest.mark.parametrize(
    ("schema", "hint", "sample"),
    [
        ({"anyOf": [NULL, {"type": "array", "items": TEXT}, TEXT]}, "A list of texts, or text, or null.", [""]),
        ({"type": ["integer", "string"], "minimum": 1}, "A whole number (at least 1), or text.", 1),
        ({"oneOf": [{"const": "a"}, {"const": "b"}]}, 'One of: "a", "b".', "a"),
        ({"allOf": [{"type": "number", "maximum": -2}, {"type": "integer"}]}, "A whole number (at most -2).", -2),
        ({"type": "string", "format": "date", "nullable": True}, "Text (date), or null.", "2030-01-31"),
        ({"anyOf": [{"not": {}}, {"type": "boolean"}]}, "True or false.", False),
        ({"type": "number", "exclusiveMinimum": 0, "maximum": 1}, "A number (over 0, at most 1).", 0.5),
        ({"allOf": [{"properties": {"a": TEXT}}, {"properties": {"b": NULL}}]}, "An object.", {"a": "", "b": None}),
        ({"$ref": "https://example.com/other.json", "default": 4}, "Any value. Default: 4.", 4),
    ],
)
def test_hints_and_samples_follow_the_schema(schema, hint, sample):
    assert hint_of(Slot(schema)) == hint
    assert sample_arguments({"properties": {"it": schema}}) == {"it": sample}


@pytest.mark.parametrize("keyword", ["allOf", "anyOf", "prefixItems", "properties"])
def test_a_schema_that_multiplies_itself_is_read_only_so_far(keyword):
    def level(number):
        inner = [{"$ref": f"#/$defs/{(number + 1) % 30}"} for _ in range(30)]
        return {keyword: {f"p{n}": each for n, each in enumerate(inner)} if keyword == "properties" else inner}

    schema = {"properties": {"it": level(0)}, "$defs": {str(number): level(number) for number in range(30)}}

    assert len(json.dumps(sample_arguments(schema))) < 20_000
    assert 1 <= len(outline_of(Slot(schema))) <= MAX_OUTLINE_LINES


def test_no_junk_in_a_schema_raises():
    keywords = "type enum const anyOf allOf oneOf $ref properties required items prefixItems minimum minItems not"
    keywords = [*keywords.split(), "default", "examples", "format", "exclusiveMaximum", "additionalProperties"]
    leaves = [None, True, False, -1, 2.5, 10**400, "", "#", "#/items/0", "object", "array", "integer", "\ud800"]
    chance = random.Random(1)

    def junk(depth):
        if depth == 0 or chance.random() < 0.3:
            return chance.choice(leaves)
        inner = [junk(depth - 1) for _ in range(chance.randrange(5))]
        return inner if chance.random() < 0.3 else {chance.choice(keywords): each for each in inner}

    schemas = [{"properties": {"it": junk(4)}, "items": [junk(2)]} for _ in range(2000)]
    said = [(sample_arguments(each), [field.hint for field in outline_of(Slot(each))]) for each in schemas]

    assert json.dumps(said, ensure_ascii=False, allow_nan=False).encode()
    assert len({hints[0] for _, hints in said}) > 50
