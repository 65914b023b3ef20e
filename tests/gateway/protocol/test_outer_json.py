"""Reading the outer levels of large JSON gives what parsing all of it would, without building the rest."""

import json
import tracemalloc
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import Raw

from gateway.protocol.outer_json import MAX_ITEMS, MAX_KEYS, SMALL_BYTES, OuterJsonReader, TooManyParts, write
from tests.gateway.slices import finished

STRICT, LENIENT = OuterJsonReader(is_strict=True), OuterJsonReader(is_strict=False)
PADDING = b" " * SMALL_BYTES

VALUES = st.recursive(
    st.sampled_from([None, True, -1.5, 10**30, float("inf"), "NaN", "\ud83d", "😀", "\\ud83d", 'é"\n']),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("abé"), inner, max_size=3),
)


@settings(derandomize=True, database=None, deadline=None, max_examples=150)
@given(VALUES, st.booleans(), st.sampled_from([None, 1]))
def test_what_is_read_and_written_again_is_the_same_value(value, is_batch, indent):
    message = {"id": value, "result": {"content": value}}
    text = json.dumps([message] if is_batch else message, indent=indent).encode()

    read = finished(LENIENT.read(text + PADDING, levels=2))

    assert json.loads(write(read, levels=4)) == json.loads(text)
    content = (read[0] if is_batch else read)["result"]["content"]
    assert isinstance(content, Raw) if isinstance(value, dict | list) else content == value


def test_a_large_request_is_refused_exactly_when_a_small_one_is():
    outcomes = Counter()
    tokens = ['"a"', '"\\ud83d"', '"\\x"', '"\t"', "1", "01", "1.", "-", "NaN", "nul", "/**/", "'", *'[]{},:"\\']

    def is_valid(text):
        try:
            finished(STRICT.read(text, levels=1))
        except ValueError:
            return False
        return True

    @settings(derandomize=True, database=None, deadline=None, max_examples=400)
    @given(st.lists(st.sampled_from([*map(str.encode, tokens), b'"\xff"']), max_size=4))
    def check(pieces):
        text = b'{"arguments":[%s]}' % b"".join(pieces)
        outcomes[is_valid(text)] += 1
        assert is_valid(text + PADDING) == is_valid(text)

    check()

    assert outcomes[True] >= 3 and outcomes[False] >= 100


def test_the_values_inside_are_never_built():
    text = b'{"params":{"arguments":[%s[]]}}' % (b"[]," * 1_000_000)
    tracemalloc.start()
    try:
        finished(STRICT.read(text, levels=2))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()

    assert peak < 2 * len(text)


@pytest.mark.parametrize(("form", "part", "limit"), [(b"[%s]", b"%d", MAX_ITEMS), (b"{%s}", b'"%d":0', MAX_KEYS)])
def test_the_number_of_parts_is_limited(form, part, limit):
    def read(size):
        return finished(LENIENT.read(form % b",".join(part % number for number in range(size)), levels=1))

    assert len(read(limit)) == limit
    with pytest.raises(TooManyParts):
        read(limit + 1)
