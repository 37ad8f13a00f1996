from tests.support import planted
from tests.support.files import echo_cases, write_recorded_suite, write_suite
from tests.support.programs import cli, cli_json


def findings(suite, status=0):
    found = cli_json("cases", "lint", suite, status=status)["findings"]
    return [(each["kind"], each["cases"]) for each in found if each["kind"] != "thin"]


def test_planted_duplicates_and_conflicts_are_found_among_ten_thousand():
    cases, known = planted.with_repeats(planted.questions())
    found = cli_json("cases", "lint", write_suite(cases), status=1)["findings"]
    assert planted.share_found(found, "duplicate", known) >= 0.95
    assert planted.share_found(found, "conflict", known) == 1


def test_what_only_looks_alike_is_no_duplicate_and_no_conflict():
    manual = "The machine must be descaled every month, and the filter rinsed every week. " * 9
    asked = ["How often do I descale?", "When is the filter rinsed?"]
    cases = [
        {"id": f"m{n}", "doc": manual, "q": q, "expected": f"x{n}"} for n, q in enumerate(asked)
    ]
    cases += [
        {
            "id": f"p{n}",
            "doc": "",
            "q": f"Tell me whether {n} is a prime number.",
            "expected": "yes",
        }
        for n in (10007, 10009)
    ]
    cases += [
        {"id": f"k{n}", "doc": "", "q": "Is it?", "context": c, "expected": c * 2}
        for n, c in enumerate("ab")
    ]
    cases += [
        {"id": f"s{n}", "doc": "", "q": "Hi", "expected": e}
        for n, e in enumerate(['["a", "b"]', "B"])
    ]
    assert findings(write_suite(cases, prompt="{{doc}} {{q}}")) == [("duplicate", ["s0", "s1"])]


def test_a_leak_is_an_answer_in_the_question_but_not_in_the_context_or_a_list_of_choices():
    cases = [
        {"id": "a", "q": "Is Paris the capital? Name it.", "expected": "Paris"},
        {"id": "b", "q": "Capital of Italy?", "expected": "Rome", "context": "It is Rome."},
        {"id": "c", "q": "Romeo's town?", "expected": "Rome"},
    ]
    assert findings(write_suite(cases, prompt="Paris or Rome? {{q}}")) == [("leak", ["a"])]


def test_past_runs_show_cases_that_never_pass_or_flake_and_thin_slices_say_what_they_need(
    workspace,
):
    cases = [case | {"tag:k": "v", "expected": "ok"} for case in echo_cases(4)]
    old = {"c0": ["ok"] * 2, "c1": ["no"] * 2, "c2": ["ok", "no"], "c3": ["no"] * 2}
    suite = write_recorded_suite(cases, old, old | {"c3": ["ok"] * 2})
    for target in ("old", "new"):
        workspace.run(suite, target=target)
    assert findings(suite) == [("never_passed", ["c1"]), ("flaky", ["c2"])]
    assert cli_json("cases", "lint", suite)["findings"][-1]["needs"] == 16
    cli("cases", "save", "tiny", "id=c1", "expected=no")
    assert findings("tiny") == [("flaky", ["c2"])]
