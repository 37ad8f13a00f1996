import asyncio
from pathlib import Path

import pytest

from slicewatch.model.scorer import Answer, parse_scorer
from slicewatch.scorers.grading import grade, without_reasoning
from tests.support.files import echo_cases, write_recorded_suite

ENDLESS = {"type": "regex", "pattern": r"^(a|aa)+$"}


def graded(specs, text, **answer):
    result = asyncio.run(
        grade([parse_scorer(spec) for spec in specs], Answer(text, **answer), None)
    )
    return result.value, result.passed


@pytest.mark.parametrize(
    ("spec", "text", "expected", "passed"),
    [
        ("exact", " Roma\n", "Roma", True),
        ("exact", "roma", "Roma", False),
        ("exact", "Roma.", "Roma", False),
        ("exact", "caffe\u0300", "caffè", True),
        ({"type": "exact", "ignore_case": True}, "STRASSE", "straße", True),
        ("contains", "It is [No].", "[No]", True),
        ("contains", "It is No.", "[No]", False),
        ({"type": "contains", "value": "sorry", "negate": True}, "so sorry", "", False),
        ("regex", "order 123", r"\d{3}$", True),
        ({"type": "regex", "pattern": "^yes", "ignore_case": True}, "YES", "", True),
        ({"type": "regex", "pattern": "^yes"}, "oh yes", "", False),
    ],
)
def test_text_scorers(spec, text, expected, passed):
    assert graded([spec], text, expected=expected) == (float(passed), passed)


def test_a_recorded_score_passes_at_its_threshold():
    spec = {"type": "recorded", "threshold": 0.7}
    assert graded([spec], "", recorded_scores={"task": 0.7}) == (0.7, True)
    assert graded([spec], "", recorded_scores={"task": 0.69}) == (0.69, False)
    assert graded([spec], "", recorded_scores={"safety": 1}) == (None, None)


def test_a_regex_without_end_is_unscored_even_when_negated():
    assert graded([ENDLESS | {"negate": True}], "a" * 80 + "!") == (None, None)


def test_one_failed_check_fails_but_an_unscored_one_never_passes():
    assert graded(["contains", "exact"], "a b", expected="a") == (0, False)
    assert graded(["contains", "recorded"], "a", expected="a") == (None, None)
    assert graded(["contains", "recorded"], "b", expected="a") == (0, False)


@pytest.mark.parametrize(
    ("output", "scored"),
    [
        ("<think>Milano?</think>Roma", "Roma"),
        ("\n<think>a\nb</think>\n\nRoma", "Roma"),
        ("<think>Roma, unless", ""),
        ("Milano?</think>Roma", "Roma"),
        ("Use the <think> tag", "Use the <think> tag"),
    ],
)
def test_thoughts_are_not_scored(output, scored):
    assert without_reasoning(output) == scored


def test_a_case_can_bring_its_own_scorer_and_checks(workspace):
    no_apology = '[{"type": "contains", "value": "sorry", "negate": true}]'
    cases = [
        {"id": "usual", "q": "1", "expected": "Roma"},
        {"id": "own", "q": "2", "expected": "Roma", "scorer": "contains"},
        {"id": "checks", "q": "3", "checks": no_apology},
        {"id": "both", "q": "4", "expected": "Milano", "scorer": "contains", "checks": no_apology},
    ]
    outputs = {case["id"]: "It is Roma" for case in cases}
    run = workspace.run(write_recorded_suite(cases, outputs, outputs), target="new")
    outcomes = [sample.outcome for sample in workspace.samples(run.run)]
    assert outcomes == ["failed", "passed", "passed", "failed"]


@pytest.mark.parametrize(
    ("text", "passed"),
    [
        ('{"b": [1.0, null], "a": 1}', True),
        ('```json\n{"a": 1, "b": [1, null]}\n```', True),
        ('{"a": true, "b": [1, null]}', False),
        ('{"a": 1, "b": [null, 1]}', False),
        ("not JSON", False),
    ],
)
def test_json_is_compared_as_json(text, passed):
    assert graded(["json"], text, expected='{"a": 1, "b": [1, null]}') == (float(passed), passed)


def test_json_against_a_schema_that_is_never_fetched(provider):
    spec = {"type": "json", "schema": {"properties": {"n": {"type": "number"}}, "required": ["n"]}}
    assert [graded([spec], text)[1] for text in ('{"n": 1}', '{"n": "1"}', '{"n": NaN}')] == [
        True,
        False,
        False,
    ]
    assert graded([{"type": "json", "schema": {"$ref": f"{provider.address}/s"}}], "1") == (
        None,
        None,
    )
    assert provider.strays == []


@pytest.mark.parametrize(
    ("schema", "text", "passed"),
    [
        ({"multipleOf": 0.01}, "19.99", True),
        ({"multipleOf": 0.01}, "19.995", False),
        ({"multipleOf": 0.01}, "1e999", None),
        ({"format": "date"}, '"banana"', False),
    ],
)
def test_schemas_know_decimals_and_formats(schema, text, passed):
    assert graded([{"type": "json", "schema": schema}], text)[1] is passed


def test_a_python_scorer_and_its_source_in_the_judge_hash(workspace):
    Path("checks.py").write_text("def score(output, case):\n    return eval(output)")
    returned = [
        "True",
        "0.5",
        "{'score': 1, 'reason': case['expected']}",
        "7",
        "__import__('pytest').fail('no')",
        "1 / 0",
    ]
    outputs = {f"c{n}": code for n, code in enumerate(returned)}
    scorers = {"task": {"type": "python", "function": "checks:score"}}
    suite = write_recorded_suite(echo_cases(6), outputs, outputs, scorers=scorers)
    samples = list(workspace.samples(workspace.pin_baseline(suite, target="old").run))
    assert [sample.scores["task"] for sample in samples] == [1, 0.5, 1, None, None, None]
    assert (samples[2].reasons["task"], samples[5].reasons["task"][:17]) == (
        "q2",
        "ZeroDivisionError",
    )
    Path("checks.py").write_text("def score(output, case):\n    return False")
    release = workspace.gate(suite, target="new")
    assert (release.moved, release.verdict, release.cells[0].baseline) == (("judge",), "hold", 0)
