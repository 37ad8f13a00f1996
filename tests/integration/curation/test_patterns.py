import json
import random

import numpy as np
import pytest

from slicewatch import suites
from slicewatch.curation.patterns import Traits
from slicewatch.frontends.demo import AGENT
from slicewatch.model.case import Case
from slicewatch.model.suite import Suite
from slicewatch.stats.subgroups import confirm, discover
from tests.support import planted
from tests.support.files import write_recorded_suite
from tests.support.programs import cli, cli_json


def test_three_planted_faults_are_found_in_a_run_and_in_a_release(workspace):
    cases = random.Random(0).sample(planted.questions(), 3000)
    faults = planted.faults_in(cases)
    release = workspace.gate(planted.write_faulty(cases, faults), baseline="old", target="new")
    broken = {each.case for each in release.changes if each.broken}
    for subject, known in ((release.candidate.run, None), (release.release, broken)):
        found = cli_json("patterns", subject)["patterns"]
        assert [len(p["cases"]) for p in found] == sorted(len(p["cases"]) for p in found)[::-1]
        for name, ids in faults.items():
            assert min(planted.best_match(found[:5], ids & (known or ids))) >= 0.8, name


@pytest.mark.parametrize(("size", "rate"), [(200, 0.3), (1000, 0.1)])
def test_failures_at_random_seldom_give_a_pattern(workspace, size, rate):
    rows, chance = random.Random(1).sample(planted.questions(), size), np.random.default_rng(0)
    definition = suites.api.find(workspace._context, write_pair()).definition
    cases = tuple(Case(r["id"], {"q": r["q"]}, expected=r["expected"]) for r in rows)
    traits, first = Traits(Suite(definition, cases), {}), np.arange(size) % 2 == 0
    claims = 0
    for failed in chance.random((200, size)) < rate:
        groups = discover(traits.matrix, failed, first, traits.joinable, traits.likeness)
        claims += bool(confirm(groups, traits.matrix, failed, ~first))
    assert claims / 200 <= 0.05


def write_pair(**settings):
    """Every fourth question says "invoice", and the candidate fails those and c1."""
    cases = [
        {
            "id": f"c{n}",
            "q": f"my {'parcel' if n % 4 else 'invoice'} number {n}",
            "expected": f"a{n}",
        }
        for n in range(80)
    ]
    old = {case["id"]: case["expected"] for case in cases}
    new = old | {f"c{n}": "No idea." for n in (1, *range(0, 76, 4))}
    return write_recorded_suite(cases, old, new, **settings)


def test_a_pattern_says_what_sets_it_apart_and_becomes_a_gated_slice(workspace):
    release = workspace.gate(write_pair(), baseline="old", target="new")
    found = cli_json("patterns", release.release)
    (pattern,) = found["patterns"]
    assert (pattern["title"], pattern["rate"]) == ('Cases that say "invoice"', 19 / 20)
    assert (pattern["other_rate"], pattern["kinds"][0]["title"]) == (1 / 60, 'answer "No idea."')
    assert found["others"] == [{"title": "fail in task", "cases": ["c1"]}]
    assert "there is no pattern 2" in cli("patterns", release.release, "--tag", 2).stderr
    assert (
        "Tagged 20 cases as pattern=invoice" in cli("patterns", release.release, "--tag", 1).stdout
    )
    again = workspace.gate("tiny", baseline="old", target="new")
    (cell,) = (each for each in again.cells if each.slice == "pattern=invoice")
    assert (cell.cases, cell.candidate, cell.status) == (20, 0.05, "regressed")


def test_a_model_may_word_the_titles_and_changes_nothing_else(workspace, provider):
    targets = {"new": {"recorded": "new.csv"}, "m": provider.target()}
    run = workspace.run(write_pair(targets=targets), target="new").run
    provider.answer = lambda call: "Sure! " + json.dumps({"title": "Invoices"})
    (plain,), (worded,) = (
        cli_json("patterns", run, *o)["patterns"] for o in ((), ("--model", "m"))
    )
    assert worded == plain | {"title": "Invoices"}
    provider.answer = lambda call: "I would rather not."
    assert "The model gave no title" in cli("patterns", run, "--model", "m").stderr


def test_an_agents_broken_cases_name_the_skipped_tool(workspace):
    release = workspace.gate(AGENT, baseline="v1", target="v2")
    assert "10 skip refund" in cli("patterns", release.release).stdout


def test_notes_and_categories_are_counted_across_runs(workspace):
    first, second = (workspace.run(write_pair(), target="new").run for _ in range(2))
    for run, case, category in (
        (first, "c0", "Gives up"),
        (first, "c4", "gives  up"),
        (second, "c0", "gives up"),
    ):
        assert cli("cases", "note", run, case, "--category", category).returncode == 0
    cli("cases", "note", second, "c0", "=1+1 twice")
    found = cli_json("patterns", second)
    assert found["categories"] == {"Gives up": {first: 2, second: 1}}
    assert [(n["category"], n["note"]) for n in found["notes"]] == [("Gives up", "=1+1 twice")]
    cli("cases", "note", second, "c0", "", "--category", "")
    assert cli_json("patterns", second)["notes"] == []
    assert "no answer number 3" in cli("cases", "note", first, "c0", "x", "--repeat", 3).stderr
