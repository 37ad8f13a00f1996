import csv
import threading
from pathlib import Path

import pytest

from slicewatch import InputError, RunStopped, compare, jobs, store
from slicewatch.runs.case_grid import GridFilter
from tests.support.files import echo_cases, write_suite
from tests.support.lineup import CASES, calls_to, write_lineup
from tests.support.programs import cli, cli_json, wait_until


def places(ranking):
    return {each.name: each.place for each in ranking.entries}


def test_the_answer_names_the_best_their_prices_and_the_slice_that_differs(provider):
    targets = [word for name in ("poor", "good", "twin", "expert") for word in ("-t", name)]
    found = cli_json(
        "compare", write_lineup(provider), *targets, "--csv", "g.csv", "--html", "g.html"
    )
    entries = {each["target"]: each for each in found["entries"]}
    assert found["best"] == ["good", "twin"]
    assert [each["value"] * CASES for each in entries.values()] == pytest.approx([12, 100, 100, 40])
    assert [name for name, each in entries.items() if each["on_frontier"]] == ["poor", "twin"]
    assert entries["good"]["cost"] == pytest.approx(10 * entries["twin"]["cost"])
    assert "Of those, twin is the cheapest" in found["notes"][0]
    assert found["notes"][1:][-1] == "On level=hard, expert beats good: 100.0 against 50.0."
    assert len(list(csv.DictReader(Path("g.csv").read_text("utf-8-sig").splitlines()))) == CASES
    assert Path("g.html").read_text().count('<details class="case"') == CASES
    assert "twin can't be told from it" in " ".join(
        cli("compare", found["comparison"]).stdout.split()
    )
    assert len(provider.calls) == 4 * CASES


def test_errors_count_against_an_entry_and_one_that_fails_ends_no_other(workspace, provider):
    found = workspace.compare(write_lineup(provider), targets=["shaky", "good", "down"])
    assert places(found) == {"shaky": "beaten", "good": "best", "down": "failed"}
    assert (found.entries[0].value, found.entries[0].ranked_value) == (1, 0.5)
    assert "shaky lacks 50% of its scores, which count as failures" in " ".join(found.notes)
    assert "down failed, and is not ranked" in " ".join(found.notes)


def test_an_entry_that_hangs_starves_no_other_and_a_cancel_ends_it(workspace, provider):
    suite, ctx, stops = write_lineup(provider), workspace._context, []

    def compare():
        with pytest.raises(RunStopped) as stop:
            workspace.compare(suite, targets=["hangs", "good"])
        stops.append(stop)

    workspace.run(suite, target="poor", repeats=1)
    (thread := threading.Thread(target=compare)).start()
    wait_until(lambda: ("good", "finished") in [(r.target, r.status) for r in workspace.runs()])
    workspace.cancel(jobs.lifecycle.active(ctx)[0].job)
    thread.join()
    assert len(stops) == 1


def test_runs_are_reused_unless_something_changed_or_cannot_be_known(workspace, provider):
    suite = write_lineup(provider, cases=6)

    def reused(*targets, **options):
        return [e.reused for e in workspace.compare(suite, targets=targets, **options).entries]

    assert reused("good", "shaky") == [False, False]
    assert reused("good", "shaky", "poor") == [True, False, False]
    assert reused("good", "poor", fresh=True) == [False, False]
    assert reused("good", "poor", repeats=2) == [False, False]
    assert reused("good", prompts={"same": "{{q}}", "other": "Say {{q}}"}) == [True, False]
    app = {"http": {"url": f"{provider.address}/app", "body": {"q": "{{q}}"}}}
    suite = write_suite(echo_cases(2), "app", name="app", targets={"a": app, "b": app})
    provider.answer = lambda call: call.prompt
    assert reused("a", "b") == reused("a", "b") == [False, False]


def test_a_clearly_beaten_entry_stops_early_and_a_close_one_goes_on(workspace, provider):
    suite = write_lineup(provider, cases=240)
    found = workspace.compare(suite, targets=["good", "twin", "poor"], stop_early=True)
    assert places(found) == {"good": "best", "twin": "best", "poor": "stopped early"}
    assert calls_to(provider, "twin") == 240
    assert calls_to(provider, "poor") <= 60
    with pytest.raises(InputError):
        workspace.pin_baseline(suite, run=found.entries[2].run)


def test_one_estimate_and_one_cap_cover_all_entries(provider):
    asked = ("compare", write_lineup(provider), "-t", "good", "-t", "poor")
    assert cli_json(*asked, "--estimate")["calls"] == 2 * CASES
    refused = cli(*asked, "--max-calls", 2 * CASES - 1)
    assert (refused.returncode, provider.calls) == (2, [])
    assert "2 to 24 entries" in cli(*asked[:4]).stderr


def test_the_grid_filters_and_an_edited_prompt_is_tried_on_what_is_left(workspace, provider):
    ctx = workspace._context
    name = workspace.compare(write_lineup(provider, cases=12), targets=["good", "twin"]).comparison
    grid = compare.api.grid(ctx, store.comparisons.get(ctx, name), "task")
    assert grid.find(GridFilter(show="different")) == ["c0", "c3", "c6", "c9"]
    assert grid.find(GridFilter(slice="level=easy", show="failures")) == []
    cases = grid.find(GridFilter(text="GOOD can"))
    assert cases == ["c0", "c6"]
    provider.calls.clear()
    tried = compare.api.ranking_of(ctx, compare.api.try_prompt(ctx, name, 0, "Say {{q}}", cases))
    assert sorted(call.prompt for call in provider.calls) == ["Say q0", "Say q6"]
    assert "2 chosen cases" in tried.notes[0]


def test_the_winner_is_gated_on_fresh_answers(workspace, provider):
    suite = write_lineup(provider, cases=30, gate={"repeats": 1})
    workspace.pin_baseline(suite, target="good")
    found = workspace.compare(suite, targets=["poor", "expert"])
    compare.api.gate_entry(workspace._context, found.comparison, 1)
    (release,) = workspace.releases()
    assert (release.verdict, release.candidate.target) == ("block", "expert")
    assert release.candidate.run != found.entries[1].run


def test_a_suite_that_nothing_scores_is_compared_and_never_passes(workspace, provider):
    suite = write_lineup(provider, cases=4, scorers={})
    assert "only shown side by side" in workspace.compare(suite, targets=["good", "poor"]).headline
    assert cli("gate", suite, "--baseline", "good", "-t", "poor").returncode == 3


def test_a_wide_gap_on_few_cases_is_said_to_prove_nothing(workspace, provider):
    found = workspace.compare(write_lineup(provider, cases=4), targets=["good", "expert"])
    assert found.notes[0] == "On 4 cases, even a gap of 25 points could be chance. Add cases."
