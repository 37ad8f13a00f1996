import asyncio
import json
import random

import pytest
from sklearn.metrics import ndcg_score

from slicewatch.model.scorer import Answer, parse_scorer


def score(spec, text, expected, **more):
    scorer = parse_scorer(spec)
    assert scorer.objection(expected, "") is None
    return asyncio.run(scorer.score(Answer(text, expected=expected, **more), None))


@pytest.mark.parametrize(
    ("text", "expected", "settings", "value"),
    [
        ("So 6 times 7 is 42.", "42", {}, 1),
        ("42, or maybe 43", "42", {}, 0),
        ("42, or maybe 43", "42", {"which": "first"}, 1),
        ("It is 142", "42", {}, 0),
        ("It costs $1,234.50 in all", "1234.5", {}, 1),
        ("Das macht 3,5 Liter", "3.5", {}, 1),
        ("0,125", "1/8", {}, 1),
        ("about −7 degrees", "-7", {}, 1),
        ("a loss of -$7", "7", {}, 0),
        ("from 3-5", "5", {}, 1),
        ("12, says GPT-4 of H2O", "12", {}, 1),
        ("答案是42", "42", {}, 1),
        ("1.5e3", "1500", {}, 1),
        ("1.1", "1", {"tolerance": 0.1}, 1),
        ("1.11", "1", {"tolerance": 0.1}, 0),
        ("1,010", "1000", {"tolerance": 0.01, "relative": True}, 1),
        ("-2", "[2, -2]", {}, 1),
        ("I don't know", "0", {}, 0),
    ],
)
def test_number(text, expected, settings, value):
    assert score({"type": "number", **settings}, text, expected).value == value


def test_fields_are_counted_leaf_by_leaf():
    expected = '{"name": "Ada", "paid": true, "note": null, "to": {"city": "Rome", "zip": 1}}'
    said = '```json\n{"name": "Ada", "paid": 1, "to": {"city": "rome", "zip": 1.0}, "x": 1}\n```'
    found = score("fields", said, expected)
    assert (found.value, found.reason) == (0.6, "3 of 5 fields match. Wrong: paid, to.city")
    assert score({"type": "fields", "ignore_case": True}, said, expected).value == 0.8
    assert score("fields", "sorry", '{"note": null}').value == 0


@pytest.mark.parametrize("k", [1, 3, 10, None])
def test_ndcg_equals_scikit_learns(k):
    draw = random.Random(k)
    for _ in range(30):
        gains = [1, *(draw.choice([0, 0, 1, 2, 3]) for _ in range(11))]
        ranking = draw.sample(range(12), 12)
        ours = score(
            {"type": "retrieval", "measure": "ndcg", "k": k},
            "prose",
            json.dumps({f"d{n}": gain for n, gain in enumerate(gains)}),
            retrieved=tuple(f"d{n}" for n in ranking),
        )
        theirs = ndcg_score([gains], [[-ranking.index(n) for n in range(12)]], k=k)
        assert ours.value == pytest.approx(theirs)


@pytest.mark.parametrize(
    ("settings", "returned", "value"),
    [
        ({}, '["x", "a", "a"]', 0.5),
        ({"k": 1}, '["x", "a"]', 0),
        ({"measure": "mrr"}, "x\ny\nb\n", 1 / 3),
        ({"measure": "ndcg"}, '["a", "a"]', 1 / (1 + 1 / 1.584962500721156)),
        ({"measure": "mrr"}, "", 0),
    ],
)
def test_retrieval(settings, returned, value):
    # The case's own context is no finding of the target's.
    found = score({"type": "retrieval", **settings}, returned, '["a", "b"]', context=("a", "b"))
    assert found.value == pytest.approx(value)


@pytest.mark.parametrize("kind", ["exact", "contains", "regex", "label"])
def test_expected_may_list_several_right_answers(kind):
    said = ("Rome", "Roma", "Milan", "")
    assert [score(kind, each, '["Rome", "Roma", ""]').value for each in said] == [1, 1, 0, 0]


def test_an_answer_that_is_the_list_itself_still_passes_and_a_list_of_numbers_is_one_answer():
    assert score("exact", '["a", "b"]', '["a", "b"]').value == 1
    assert score("exact", "1", "[1, 2]").value == 0
