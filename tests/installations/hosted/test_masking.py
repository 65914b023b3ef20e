"""What is masked of a hosted server's values, in its replies and in what it writes."""

import json

import pytest

from installations.hosted.output_text import MAX_LINE_LENGTH, OutputCleaner
from policy.masking import Mask
from policy.masking.inner_secrets import with_inner_secrets

PEM = "-----BEGIN PRIVATE KEY-----\nMIIEvQIBADANBgkqhkiG9w0BAQEFAASC\nQk7=\n-----END PRIVATE KEY-----\n"
ACCOUNT = json.dumps({"private_key": PEM, "token_uri": "https://issuer.example/token", "owner": "Zoë"}, indent=1)


def parts_of(value):
    return [part for part in with_inner_secrets(value) if part]


@pytest.mark.parametrize(
    ("value", "inner"),
    [
        ("postgres://app:correct%40horse@db.internal/orders", "correct%40horse"),
        ("postgres://app:correct%40horse@db.internal/orders", "correct@horse"),
        ("postgres://app:correct/horse@db.internal/orders", "correct/horse"),
        ("postgres://app:correcthorse@db.internal/orders?mail=a@b", "correcthorse"),
        ("app:correcthorse@tcp(db.internal)/orders", "correcthorse"),
        ("jdbc:mysql://db.internal/orders?user=app&password=correct+horse&ssl=1", "correct horse"),
        ("host=db.internal password=correcthorse dbname=orders", "correcthorse"),
        (r"host=db.internal password = 'correct \'horse' dbname=orders", "correct 'horse"),
        ("Server=db.internal;Password=correct horse;Database=orders", "correct horse"),
        ("Server=db.internal;Pwd={correct;}}horse};Database=orders", "correct;}horse"),
        ('{"Authorization": "Bearer correcthorse", "Notion-Version": "2022-06-28"}', "correcthorse"),
        ('{"sources": [{"url": "mysql://app:correcthorse@db.internal"}]}', "correcthorse"),
        (json.dumps({"headers": json.dumps({"X-Api-Key": "größeres Pferd"})}), "größeres Pferd"),
        (ACCOUNT, "MIIEvQIBADANBgkqhkiG9w0BAQEFAASC"),
    ],
)
def test_a_password_inside_a_value_is_masked_by_itself(value, inner):
    reply = json.dumps({"text": f"denied for {inner}."}).encode()

    assert json.loads(Mask(parts_of(value)).json(reply)) == {"text": "denied for [masked]."}


def test_the_ordinary_parts_of_a_value_stay_readable():
    values = [ACCOUNT, "postgres://reporting:correcthorse@db.internal/orders", '{"Notion-Version": "2022-06-28"}']
    text = "reporting reached db.internal, https://issuer.example/token and 2022-06-28"

    assert Mask([part for value in values for part in parts_of(value)]).text(text) == text


@pytest.mark.parametrize("value", [PEM, ACCOUNT, "one\ttwo\r\nsix"])
def test_a_value_of_several_lines_is_masked_whole_in_a_tools_nested_json(value):
    reply = json.dumps({"text": json.dumps(value.strip())}).encode()

    assert json.loads(Mask(parts_of(value)).json(reply)) == {"text": '"[masked]"'}


def test_every_line_of_a_value_is_masked_in_stderr_however_short():
    cleaner = OutputCleaner(parts_of(PEM))

    assert {cleaner.line(f"key: {line}") for line in PEM.splitlines()} == {"key: [masked]"}


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("\x1b[31mcorrect\x1b[0mhorse\x1b[2J", "[masked]"),
        ("\x1b]0;a title\x07see \x1b]8;;https://a.example\x1b\\this\x1b]8;;\x1b\\\r", "see this"),
        ("a\x00b\x08\u202ec", "a\\x00b\\x08\\u202ec"),
        ("no user with pw1, but pw10", "no user with [masked], but pw10"),
        ("x" * (MAX_LINE_LENGTH - 9) + "correcthorse", "x" * (MAX_LINE_LENGTH - 9) + "…"),
    ],
    ids=["colours", "titles and links", "controls", "a short secret", "a cut inside a secret"],
)
def test_a_line_of_stderr_is_plain_short_and_masked(written, shown):
    assert OutputCleaner(["correcthorse", "pw1"]).line(written) == shown


def test_a_refused_name_is_masked_in_any_case():
    cleaner = OutputCleaner(["CorrectHorse"])

    assert {cleaner.name(f"{each}.example") for each in ("CORRECTHORSE", "correcthorse")} == {"[masked].example"}
