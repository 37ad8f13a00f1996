"""Worse releases that a scorer's defaults once let through."""

import json
from collections import Counter
from pathlib import Path

import pytest
from sklearn.metrics import cohen_kappa_score

from slicewatch import Suite
from slicewatch.curation.lint import lint
from slicewatch.model import defaults
from slicewatch.suites.suite_file import read_suite_file
from tests.support.files import echo_cases, write_recorded_suite, write_suite
from tests.support.programs import cli, cli_json, public_data
from tests.support.scoring import graded, grades, labelled_pairs, rows_of
from tests.support.sliced import Bot, cell, sliced_cases, write_sliced

PLAIN = {"type": "cosine", "facts": False}
with_models = pytest.mark.xdist_group("cosine")


def gated(workspace, cases, old, new, **settings):
    suite = write_recorded_suite(cases, old, new, **settings)
    workspace.pin_baseline(suite, target="old")
    return workspace.gate(suite, target="new")


@with_models
def test_the_default_scorer_fails_changed_facts_and_keeps_paraphrases():
    rows = labelled_pairs()
    pairs = [(row["expected"], row["answer"]) for row in rows]
    plain, default = (
        Counter(
            bool(r["changed"]) for r, g in zip(rows, grades(spec, pairs), strict=True) if g.passed
        )
        for spec in (PLAIN, "cosine")
    )
    assert Counter(bool(row["changed"]) for row in rows) == {True: 100, False: 100}
    assert default[True] <= 10 < plain[True]
    assert default[False] >= plain[False] - 3


@with_models
def test_it_agrees_with_people_no_less_than_the_plain_cosine():
    rows = rows_of(public_data("trivia") / "answers.csv")
    pairs = [(row["expected"], row["output"]) for row in rows]
    found = grades("cosine", pairs)
    # The plain cosine passes those too that only a fact has failed.
    plain = [each.passed or ", but it " in each.reason for each in found]
    people = [row["rater:people"] == "1" for row in rows]
    assert cohen_kappa_score(people, plain) == pytest.approx(0.492, abs=0.001)
    assert cohen_kappa_score(people, [each.passed for each in found]) >= 0.493


@with_models
def test_its_reason_names_the_fact_and_a_negated_check_stays_plain():
    expected, text = "The new card costs 30 euros.", "The new card costs 300 euros."
    assert (
        'says "300 euros" where "30 euros" is expected' in graded("cosine", expected, text).reason
    )
    assert graded("cosine", json.dumps([expected, text]), text).passed
    assert not graded({"type": "cosine", "negate": True}, expected, text).passed


def test_a_stored_run_keeps_its_scores_and_the_next_gate_scores_it_anew(workspace, monkeypatch):
    cases = echo_cases(20, scorer="contains")
    old = {f"c{n}": f"q{n}" if n else "q00" for n in range(20)}
    suite = write_recorded_suite(cases, old, {f"c{n}": f"q{n}0" for n in range(20)})
    with monkeypatch.context() as before:
        before.delitem(defaults.OF_A_RUN, "Contains")
        pin = workspace.pin_baseline(suite, target="old")
    release = workspace.gate(suite, target="new")
    assert (release.verdict, release.moved) == ("block", ("model", "judge"))
    assert cell(release, "all").baseline == 0.95
    assert {each.outcome for each in workspace.samples(pin.run)} == {"passed"}


def test_the_starter_suite_blocks_a_bot_that_names_every_team():
    cli("init")
    assert cli("baseline", "pin", "suite.yaml", "-t", "current").returncode == 0
    with Path("bot.py").open("a") as bot:
        bot.write("def route_next(variables): return 'billing, delivery or account'")
    assert cli_json("gate", "suite.yaml", "-t", "next", status=1)["verdict"] == "block"


def test_the_agent_example_blocks_a_second_refund_and_a_call_that_nobody_asked_for():
    cli("init", "--example", "agent")
    suite = read_suite_file(Path("suite.yaml"))
    case = next(each for each in suite.cases if "refund" in each.expected_in("tools"))
    right = json.loads(case.expected_in("tools"))
    spec = suite.definition.metrics["tools"].written()
    for more, passed in (([], True), (right[-1:], False), ([{"name": "delete_account"}], False)):
        made = [{"arguments": {}} | each for each in (*right, *more)]
        assert graded(spec, case.expected_in("tools"), tool_calls=made).passed is passed


def records(size, broken=()):
    right = {f"f{n}": n for n in range(20)}
    return {f"c{n}": json.dumps(right | ({"f7": "?"} if n in broken else {})) for n in range(size)}


@pytest.mark.parametrize(
    ("broken", "where"), [(range(250), "field:f7"), (range(10), "s=0, field:f7")]
)
def test_one_field_of_twenty_is_gated_by_itself(workspace, broken, where):
    cases = [each | {"expected": records(1)["c0"]} for each in sliced_cases(25, 10)]
    release = gated(
        workspace, cases, records(250), records(250, broken), scorers={"task": "fields"}
    )
    assert release.verdict == "block"
    assert (cell(release, where).status, cell(release, where).candidate) == ("regressed", 0)
    assert cell(release, "all").status == cell(release, "field:f8").status == "ok"
    assert "field:f7" in release.headline
    assert "f7" in release.examples[0].reason
    workspace.export_receipt(release.release, "bundle.zip", bundle=True)
    assert 'cells, and "block"' in cli_json("receipt", "verify", "bundle.zip")["checked"][-1]
    files = ("--markdown", "r.md", "--junit", "r.xml", "--html", "r.html")
    assert cli("releases", release.release, *files).returncode == 0
    assert "field:f7" in Path("r.html").read_text()


def test_a_field_of_a_noisy_target_is_redrawn_and_one_that_was_always_wrong_stops_nothing(
    workspace,
):
    right, wrong = records(1)["c0"], records(1, [0])["c0"]
    cases = [each | {"expected": right} for each in sliced_cases(2, 20)]
    suite = write_sliced(cases, scorers={"task": "fields"})
    Bot.play(lambda case, turn: right)
    workspace.pin_baseline(suite, target="t")
    Bot.play(lambda case, turn: wrong if (case, turn) in ((0, 0), (1, 0), (2, 0)) else right)
    assert workspace.gate(suite, target="t").verdict == "pass"
    assert Bot.asked[0] > 1
    Bot.play(lambda case, turn: wrong)
    assert workspace.gate(suite, target="t").verdict == "block"
    workspace.pin_baseline(suite, target="t")
    assert workspace.gate(suite, target="t").verdict == "pass"


@pytest.mark.parametrize(
    ("settings", "verdict"),
    [({}, "block"), ({"threshold": 0.9}, "hold"), ({"threshold": 0.85}, "hold")],
)
def test_fractional_scores_are_gated_by_their_mean_and_one_case_disarms_no_hold(
    workspace, settings, verdict
):
    Path("own.py").write_text("def score(output, case): return float(output)")
    old, new = ({f"c{n}": value if n else "1" for n in range(40)} for value in ("0.8", "0.1"))
    scorers = {"task": {"type": "python", "function": "own:score", **settings}}
    release = gated(workspace, echo_cases(40), old, new, scorers=scorers)
    assert release.verdict == verdict
    mean = pytest.approx((39 * 0.8 + 1) / 40)
    assert cell(release, "all").baseline == (1 / 40 if settings else mean)


def test_so_are_recorded_scores(workspace):
    old, new = (
        [{"id": f"c{n}", "output": "a", "score:task": value if n > 9 else 1} for n in range(40)]
        for value in (0.8, 0.1)
    )
    release = gated(workspace, echo_cases(40), old, new, scorers={"task": "recorded"})
    assert (release.verdict, cell(release, "all").delta) == ("block", pytest.approx(-0.525))


def test_checks_that_ask_for_nothing_disarm_no_hold(workspace):
    weak = json.dumps([{"type": "contains", "value": "sorry", "negate": True}])
    cases = [each | {"checks": weak * (n < 10)} for n, each in enumerate(echo_cases(40))]
    old, new = ({f"c{n}": text for n in range(40)} for text in ("near it", "far off"))
    assert gated(workspace, cases, old, new).verdict == "hold"


def leaky(variables):
    turns = [{"role": "assistant", "content": text} for text in ("It is CANARY.", variables["q"])]
    return {"messages": turns}


@pytest.mark.parametrize(
    "scorer",
    [{"type": "contains", "value": "CANARY", "negate": True}, lambda out, case: "CAN" not in out],
)
def test_safety_reads_an_agents_earlier_turns(workspace, scorer):
    scorers = {"task": "exact", "safety": scorer}
    suite = Suite("agent", echo_cases(2), scorers=scorers, targets={"t": leaky})
    samples = workspace.samples(workspace.run(suite, target="t").run)
    assert {(each.scores["task"], each.scores["safety"]) for each in samples} == {(1, 0)}


@pytest.mark.parametrize(
    ("prompt", "returned", "score"),
    [("{{q}}", None, None), ("{{q}}", ["new"], 0), ("{{q}} {{context}}", None, 1)],
)
def test_an_apps_answer_is_held_only_against_what_it_had(workspace, prompt, returned, score):
    Path("app.py").write_text(
        f"def ask(variables): return {{'output': 'logged', 'context': {returned}}}\n"
        "def faithful(output, case): return output in case['context']"
    )
    suite = write_suite(
        echo_cases(1, context="logged"),
        prompt=prompt,
        scorers={"faithfulness": {"type": "python", "function": "app:faithful"}},
        targets={"t": {"python": "app:ask"}},
    )
    (sample,) = workspace.samples(workspace.run(suite, target="t", repeats=1).run)
    assert sample.scores["faithfulness"] == score


def test_promptfoos_files_and_objects_are_read_as_it_reads_them(workspace):
    Path("banned.txt").write_text("secret\n")
    Path("words.yaml").write_text("[alpha, beta]")
    Path("app.py").write_text("def call_api(p, o, c): return {'output': {'said': p, 'n': 1}}")
    asserted = [
        {"type": "not-contains-any", "value": ["file://banned.txt", "other"]},
        {"type": "contains-any", "value": "file://words.yaml"},
        {"type": "contains", "value": '"n":1'},
        {"type": "python", "value": "output['n'] == 1"},
    ]
    config = {"prompts": ["{{q}}"], "providers": ["file://app.py"]}
    config["tests"] = [
        {"vars": {"q": q}, "assert": asserted} for q in ("alphas", "beta secret", "x")
    ]
    Path("config.yaml").write_text(json.dumps(config))
    assert cli_json("suite", "from-promptfoo", "config.yaml", "-o", ".")["left_out"] == []
    suite = read_suite_file(Path("suite.yaml"))
    run = workspace.run("suite.yaml", target=next(iter(suite.definition.targets)), repeats=1)
    outcomes = {suite.by_id[each.case].text: each.outcome for each in workspace.samples(run.run)}
    assert outcomes == {"alphas": "passed", "beta secret": "failed", "x": "failed"}


def test_questions_are_not_alike_for_an_opening_or_an_ending_that_all_share():
    frame = (
        "You are the support agent of a small shop, and answer this in two short sentences. " * 9
    )
    asked = [row["expected"] for row in labelled_pairs() if row["changed"] in ("name", "direction")]
    cases = [{"q": f"{frame}{text} {frame}", "expected": "a"} for text in (*asked, f"{asked[0]}?")]
    flaws = lint(None, read_suite_file(write_suite(cases)))
    assert [len(each.cases) for each in flaws if each.kind == "duplicate"] == [2]
