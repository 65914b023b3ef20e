from difflib import SequenceMatcher

from formats.bounded_matcher import BoundedMatcher


def test_ordinary_text_is_matched_as_difflib_matches_it():
    old = [f"word{number % 400}" for number in range(1000)]
    new = ["first", *old[:300], "middle", *old[310:], "last"]

    assert BoundedMatcher(old, new).get_opcodes() == SequenceMatcher(None, old, new).get_opcodes()


def test_a_search_that_would_cost_too_much_is_not_made():
    """Fails if difflib stops searching through `find_longest_match`, or stops keeping its index in `b2j`."""
    matcher = BoundedMatcher(["a"] * 100, ["a", "b"] * 50, autojunk=False)

    assert matcher.get_opcodes() == [("replace", 0, 100, 0, 100)]
