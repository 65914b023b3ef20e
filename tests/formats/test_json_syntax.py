import pytest

from formats import jsonc
from formats.json_files import decode_json
from formats.refusal import Refusal


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("```json\n{}\n```", "at line 1, column 1: Remove the Markdown fence"),
        ("{\n  \u201ca\u201d: 1}", "at line 2, column 3: Use straight double quotes"),
    ],
)
def test_a_manifest_and_an_editors_settings_name_the_same_cause(text, cause):
    with pytest.raises(Refusal, match=cause):
        decode_json(text)
    with pytest.raises(ValueError, match=cause):
        jsonc.loads(text)
