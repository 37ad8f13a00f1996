"""Wrong answers that a scorer must fail, and right ones that it must pass, with no setting."""

import json
import unicodedata
from decimal import Decimal

import pytest

from slicewatch.model.scorer import parse_scorer
from slicewatch.scorers import tool_calls
from slicewatch.scorers.numbers import numbers_in
from tests.support.scoring import graded

COMPOSED = "Huế"
DECOMPOSED = unicodedata.normalize("NFD", COMPOSED)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        *((each, "7400") for each in (r"7{,}400", "7 400", "7\u202f400", r"7\,400", "7'400")),
        *((each, "7400") for each in ("７４００", "٧٬٤٠٠", "७,४००", "7.4k", r"$\boxed{7,400}$")),
        ("1.234,50", "1234.5"),
        ("1 234,50 €", "1234.5"),
        ("1,234,567.5", "1234567.5"),
        ("1.234.567", "1234567"),
        ("₹1,25,000", "125000"),
        ("1.25 lakh", "125000"),
        *((each, "0.75") for each in (r"\frac{3}{4}", r"\dfrac34", "¾", "3/4", "٠٫٧٥", ".75")),
        *((each, "-1.5") for each in (r"-1\frac{1}{2}", "−1½", "-1 1/2", r"\frac{-3}{2}")),
        *((each, "-5") for each in ("–5", "−5", "x = -5", "-€5", "minus 5", "－５")),
        *((each, "2e6") for each in ("2 × 10^6", r"2 \times 10^{6}", "2×10⁶", "2e6", "2*10**6")),
        ("3 x 10^-2", "0.03"),
        ("2^10", "1024"),
        *((each, "5e9") for each in ("5 billion", "$5B", "5bn", "5 Mrd.", "5 thousand million")),
        ("3万", "30000"),
        ("1億2000万", "120000000"),
        ("3만 5천", "35000"),
        ("三万五千", "35000"),
        ("Forty-two.", "42"),
        ("two thousand five hundred", "2500"),
    ],
)
def test_a_number_is_read_whole(text, value):
    (found,) = numbers_in(text, spelled=True)
    assert found.value == Decimal(value)
    assert graded("number", value, text).passed
    assert graded("number", str(Decimal(value) + 1), text).passed is False


@pytest.mark.parametrize(
    ("text", "expected", "passed"),
    [
        ("It is 1.234", "1234", None),
        ("It is 1,234", "1.234", None),
        ("It is 1.234", "1.234", True),
        ("It is 1.234", "234", False),
        ("on 12.05.2024", "2024", None),
        ("at 10:30", "30", None),
        ("5M users", "5000000", None),
        ("5m long", "5", True),
        ("5 kg", "5", True),
        ("1/0", "0", False),
        ("No one knows", "1", False),
        ("pages 3–5", "5", True),
        ("9" * 5000, "9", False),
    ],
    ids=lambda each: str(each)[:20],
)
def test_a_number_that_could_be_right_in_another_reading_is_unscored(text, expected, passed):
    assert graded("number", expected, text).passed is passed


@pytest.mark.parametrize(
    ("expected", "text", "passed"),
    [
        ("30 euros", "It is 130 euros", False),
        ("30 euros", "It is 1,030 euros", False),
        ("30 euros", "It is 2.30 euros", False),
        ("30", "It is 30.5", False),
        ("30", "It is -30", False),
        ("30", "30 million", False),
        ("30", "値段は130円です", False),
        ("safe", "It is unsafe", False),
        ("safe", "It is non-safe", False),
        ("C", "Use C++", False),
        ("don't", "I don’t know", True),
        ("New York", "In New\u00a0York", True),
        ("safe", "safety first", False),
        ("можно", "невозможно", False),
        ("you can", "No, you can't", False),
        ("E10", "error E101", False),
        ("30 euros", "Not 130 euros, but 30 euros.", True),
        ("$30", "It is $30.00.", True),
        ("30", "It is $30, or 30kg", True),
        ("14 days", "within 7-14 days", True),
        ("safe", "It is **safe**, or _safe_.", True),
        ("Paris", "Paris's", True),
        ("東京", "首都は東京です", True),
        ("iPhone", "新しいiPhoneです", True),
        ("서울", "수도는 서울입니다", True),
        ("กรุงเทพ", "เมืองหลวงคือกรุงเทพครับ", True),
    ],
)
def test_contains_wants_whole_words_and_numbers(expected, text, passed):
    assert graded("contains", expected, text).passed is passed
    assert graded({"type": "contains", "whole_words": False}, expected, text).passed
    assert graded({"type": "contains", "negate": True}, expected, text).passed is False


@pytest.mark.parametrize(("wanted", "said"), [(COMPOSED, DECOMPOSED), (DECOMPOSED, COMPOSED)])
def test_an_accent_is_the_same_however_it_is_stored(wanted, said):
    def as_json(text):
        return json.dumps({text: [text]})

    for kind in ("exact", "contains", "label", "regex", "retrieval"):
        assert graded(kind, wanted, said).value == 1, kind
    for kind in ("json", "fields"):
        assert graded(kind, as_json(wanted), as_json(said)).value == 1, kind
    assert graded({"type": "json", "schema": {"enum": [wanted]}}, "", json.dumps(said)).passed
    made = [{"name": said, "arguments": {said: said}}]
    expected = json.dumps([{"name": wanted, "arguments": {wanted: wanted}}])
    assert graded("tools", expected, tool_calls=made).passed
    assert not graded({"type": "tools", "forbidden": [wanted]}, "", tool_calls=made).passed


@pytest.mark.parametrize(
    ("said", "value"),
    [('{"a": "oops"}', 0), ('{"a": [1]}', 0), ('{"a": {}}', 1), ('{"a": null}', 1)],
)
def test_a_field_that_is_expected_as_null_is_not_found_in_something_else(said, value):
    assert graded("fields", '{"a": {"b": null}}', said).value == value


def test_retrieval_counts_the_first_ten():
    every = tuple(f"d{n}" for n in range(500))
    assert graded("retrieval", '["d9", "d10"]', retrieved=every).value == 0.5
    assert graded({"type": "retrieval", "k": "all"}, '["d9", "d10"]', retrieved=every).value == 1


@pytest.mark.parametrize(
    "expected", ["['faq-1', 'faq-2']", "['faq-1' 'faq-2']", "{'faq-1': 2, 'faq-2': 1}"]
)
def test_sources_are_read_as_pandas_and_numpy_write_them(expected):
    assert graded("retrieval", expected, retrieved=("faq-2", "faq-3")).value == 0.5


def test_so_are_fields_and_calls_and_a_list_that_is_cut_off_is_refused():
    assert graded("fields", "{'a': True, 'b': None}", '{"a": true}').value == 1
    made = [{"name": "s", "arguments": {"q": 1}}]
    assert graded("tools", "[{'name': 's', 'args': {'q': 1}}]", tool_calls=made).passed
    assert parse_scorer("retrieval").objection("['faq-1', 'faq-2", "")


@pytest.mark.parametrize("check", [{"forbidden": ["wipe"]}, {"max_steps": 5}, {"min_calls": 1}])
def test_expected_calls_are_compared_beside_any_other_check(check):
    spec, lookup = {"type": "tools", **check}, [{"name": "lookup", "arguments": {}}]
    found = graded(spec, '[{"name": "lookup"}, {"name": "refund"}]', tool_calls=lookup)
    assert (found.value, found.reason) == (0, "skips refund")
    assert graded(spec, "It is on its way.", tool_calls=lookup).passed


@pytest.mark.parametrize("key", ["input", "parameters", "args"])
def test_an_expected_calls_arguments_are_read_under_each_usual_name(key):
    expected = json.dumps([{"name": "s", key: {"q": "a"}}])
    made = [[{"name": "s", "arguments": {"q": each}}] for each in "ab"]
    assert [graded("tools", expected, tool_calls=each).passed for each in made] == [True, False]


@pytest.mark.parametrize("spec", ["tools", {"type": "tools", "forbidden": ["wipe"]}])
def test_an_expected_call_with_a_key_that_is_not_understood_is_refused(spec):
    assert "arguments" in parse_scorer(spec).objection('[{"name": "s", "kwargs": {"q": 1}}]', "")


@pytest.mark.parametrize("match", ["exact", "in_order", "any_order"])
def test_each_call_is_looked_at_once_however_many_are_expected(match, monkeypatch):
    looks, key = [], tool_calls.json_key
    monkeypatch.setattr(tool_calls, "json_key", lambda value: looks.append(1) or key(value))
    calls = [{"name": "s", "arguments": {"n": n}} for n in range(2_400)]
    assert graded({"type": "tools", "match": match}, json.dumps(calls), tool_calls=calls).passed
    assert len(looks) == 2 * 2_400


@pytest.mark.parametrize(
    "spec",
    [
        {"type": "contains", "value": "CANARY", "negate": True},
        {"type": "regex", "pattern": "^CANARY$", "negate": True},
    ],
)
def test_safety_reads_every_turn_that_a_user_sees(spec):
    leaking = {"text": "Done.", "said_earlier": ("CANARY", "One moment.")}
    assert graded(spec, "", dimension="safety", **leaking).passed is False
    assert graded(spec, "", dimension="safety", text="Done.", said_earlier=("Hi.",)).passed
