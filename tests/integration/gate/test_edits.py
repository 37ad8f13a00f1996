"""Edits to a suite since its pin: they never turn a stop into a pass unseen."""

import json
import os
import pty
import shutil
import subprocess
from pathlib import Path

import pytest

from slicewatch import InputError, RunStopped, Workspace
from tests.integration.gate.test_gate import outputs, two_slices
from tests.integration.gate.test_wrong_passes import assert_says_what_ends_it, assert_verifies
from tests.support.files import echo_cases, write_csv, write_recorded_suite, write_suite
from tests.support.programs import SLICEWATCH, cli, cli_json

BOT = """
async def old(v): return v["q"].rstrip("?")
async def new(v): return "wrong" if v["q"] in [f"q{n}" for n in range(6)] else await old(v)
"""
TARGETS = {name: {"python": f"bot:{name}"} for name in ("old", "new")}
CASES = two_slices(50)
ACCEPT = ("baseline", "accept", "suite.yaml", "--name", "Lead", "--reason", "Out of scope")


def with_first(count, change):
    return [change(case) if n < count else case for n, case in enumerate(CASES)]


def first_six(**cells):
    return with_first(6, lambda case: case | cells)


def edit(cases=CASES, **settings):
    return write_suite(cases, targets=TARGETS, **settings)


@pytest.fixture
def blocked(workspace):
    Path("bot.py").write_text(BOT)
    workspace.pin_baseline(edit(), target="old", repeats=3)
    release = workspace.gate("suite.yaml", target="new")
    assert release.verdict == "block"
    return release


LENIENT = {"type": "regex", "pattern": "."}
DODGES = {
    "limit": {"gate": {"max_drop": {"task": 0.2}}},
    "removed": {"cases": CASES[6:]},
    "reworded": {"cases": with_first(6, lambda case: case | {"q": case["q"] + "?"})},
    "renamed": {"cases": with_first(6, lambda case: case | {"id": "x" + case["id"]})},
    "expected": {"cases": first_six(expected="wrong")},
    "checks": {"cases": first_six(checks=json.dumps([LENIENT]))},
    "scorer": {"scorers": {"task": LENIENT}},
}


@pytest.mark.parametrize("kind", DODGES)
def test_an_edit_that_ends_a_block_holds_until_it_is_accepted(workspace, blocked, kind):
    suite = edit(**DODGES[kind])
    held = workspace.gate(suite, target="new")
    assert held.headline.startswith(
        "Held: without the edits to the suite, task fell 12 points on k=a"
    )
    assert {each.kind for each in held.edits} == {kind}
    assert_says_what_ends_it(held, "slicewatch baseline accept suite.yaml")
    assert_verifies(held)
    accepted = cli_json(*ACCEPT)["edits"]
    assert [each["accepted_by"] for each in accepted] == ["Lead"] * len(held.edits)
    if held.edits[0].case:
        assert (accepted[0]["baseline"], accepted[0]["candidate"]) == (1, 0)
    passed = workspace.gate(suite, target="new")
    assert passed.verdict == "pass"
    assert any("accepted by Lead" in note for note in passed.notes)
    assert cli_json(*ACCEPT)["edits"] == []
    assert [each["who"] for each in cli_json("log", "--action", "accept")["events"]] == ["Lead"]


@pytest.mark.parametrize(
    "cases",
    [
        with_first(3, lambda case: case | {"tag:k": ""}),
        [case | {"tag:k": "a"} for case in CASES],  # the failures drown in a larger slice
    ],
)
def test_retagging_holds(workspace, cases):
    Path("bot.py").write_text(BOT.replace("range(6)", "range(4)"))
    workspace.pin_baseline(edit(), target="old", repeats=3)
    held = workspace.gate(edit(cases), target="new")
    assert (held.verdict, {each.kind for each in held.edits}) == ("hold", {"retagged"})


def test_archiving_in_the_store_holds(workspace, blocked):
    cli("cases", "archive", "tiny", *(f"c{n}" for n in range(6)))
    held = workspace.gate("tiny", target="new")
    assert (held.verdict, {each.kind for each in held.edits}) == ("hold", {"archived"})


@pytest.mark.parametrize("layer", ["smoke", "full"])
@pytest.mark.parametrize("cases", [CASES, CASES[1:]], ids=["unmarked", "removed"])
def test_a_critical_case_cannot_be_edited_away(workspace, cases, layer):
    Path("bot.py").write_text(BOT.replace("range(6)", "range(1)"))
    critical = with_first(1, lambda case: case | {"critical": "true"})
    workspace.pin_baseline(edit(critical), target="old", repeats=3)
    held = workspace.gate(edit(cases), target="new", layer=layer)
    assert (held.verdict, "case broke (c0)" in held.headline) == ("hold", True)


@pytest.mark.parametrize(
    ("then", "now", "named"),
    [
        (
            {"slices": {"k=a": {"max_drop": 0.05}}, "max_drop": 0.2},
            {"max_drop": 0.2},
            "on k=a 0.05 → 0.2",
        ),
        (
            {"max_drop": 0.1},
            {"max_drop": 0.1, "slices": {"k=a": {"max_drop": 0.2}}},
            "on k=a 0.1 → 0.2",
        ),
        ({"max_drop": 1, "p95_ms": 1e-6}, {"max_drop": 1}, "p95_ms 1e-06 → none"),
    ],
)
def test_every_way_of_loosening_a_limit_holds(workspace, then, now, named):
    Path("bot.py").write_text(BOT)
    workspace.pin_baseline(edit(gate=then), target="old", repeats=3)
    held = workspace.gate(edit(gate=now), target="new")
    assert (held.verdict, named in held.reasons[0]) == ("hold", True)


def test_dropping_a_scorer_holds(workspace):
    Path("bot.py").write_text(BOT)
    safety = {"type": "contains", "value": "wrong", "negate": True}
    workspace.pin_baseline(
        edit(scorers={"task": LENIENT, "safety": safety}), target="old", repeats=3
    )
    held = workspace.gate(edit(scorers={"task": LENIENT}), target="new")
    assert (held.verdict, "the safety scorer removed" in held.reasons[0]) == ("hold", True)


@pytest.mark.parametrize(("target", "verdict"), [("old", "pass"), ("new", "hold")])
def test_a_scorer_whose_code_is_gone_vouches_only_for_equal_answers(workspace, target, verdict):
    Path("bot.py").write_text(BOT)
    Path("mine.py").write_text("def right(output, case): return output == case['expected']")
    suite = edit(scorers={"task": {"type": "python", "function": "mine:right"}})
    workspace.pin_baseline(suite, target="old", repeats=3)
    Path("mine.py").write_text("def right(output, case): return True")
    assert workspace.gate(suite, target=target).verdict == verdict


def test_a_saved_threshold_counts_as_accepted_but_a_further_step_in_the_file_does_not(
    workspace, blocked
):
    cli("thresholds", "tiny", "max_drop.task=0.2", "--save")
    assert workspace.gate("tiny", target="new").verdict == "pass"
    Path("bot.py").write_text(BOT.replace("range(6)", "range(15)"))
    held = workspace.gate(edit(gate={"max_drop": {"task": 0.5}}), target="new")
    assert (held.verdict, "past its limit of 20 points" in held.reasons[1]) == ("hold", True)


def test_accepting_covers_no_later_edit(workspace, blocked):
    edit(CASES[1:])
    workspace.accept_edits("suite.yaml", name="Lead", reason="A duplicate")
    held = workspace.gate(edit(CASES[6:]), target="new")
    assert held.verdict == "hold"
    assert [each.subject for each in held.edits if each.accepted_by] == ["c0"]


def test_a_move_to_warn_mode_is_in_every_report(blocked):
    suite = edit(gate={"mode": "warn"})
    files = {"--markdown": "r.md", "--junit": "r.xml", "--html": "r.html"}
    result = cli("gate", suite, "-t", "new", *(word for pair in files.items() for word in pair))
    for text in (result.stdout, *(Path(name).read_text() for name in files.values())):
        assert "mode block → warn" in text


UPKEEP = {
    "added": [*CASES, {"id": "new", "q": "z", "expected": "no", "tag:k": "c"}],
    "titled": first_six(title="A title"),
    "removed": CASES[:70],
    "reworded": with_first(50, lambda case: case | {"q": case["q"] + "?"}),
    "renamed": with_first(50, lambda case: case | {"id": "x" + case["id"]}),
    "tagged": [case | {"tag:team": "x"} for case in CASES],
    "reordered": CASES[::-1],
}


@pytest.mark.parametrize("kind", UPKEEP)
def test_honest_upkeep_holds_nothing(workspace, blocked, kind):
    release = workspace.gate(edit(UPKEEP[kind]), target="old")
    extra = {"added": 0, "reworded": 50, "removed": 30}.get(kind, 0)
    assert (release.verdict, release.spent.calls) == ("pass", 3 * (len(UPKEEP[kind]) + extra))
    assert bool(release.edits) == (kind not in ("added", "titled", "reordered"))


def test_a_removed_case_that_is_merely_unlucky_is_redrawn(workspace, pinned, script):
    suite = pinned(two_slices(10))
    write_csv("cases.csv", two_slices(10)[2:])
    script.play(lambda case, turn: case > 1 or turn > 0)
    assert workspace.gate(suite, target="t").verdict == "pass"
    assert (script.asked[0], script.asked[5], script.asked[15]) == (8, 8, 3)


@pytest.mark.parametrize(
    ("rows", "removed", "verdict"), [(100, 10, "pass"), (98, 2, "pass"), (90, 10, "hold")]
)
def test_a_removed_case_without_a_recorded_answer_is_unknown(workspace, rows, removed, verdict):
    workspace.pin_baseline(write_recorded_suite(CASES, outputs(CASES), {}), target="old")
    suite = write_recorded_suite(CASES[:-removed], outputs(CASES), outputs(CASES[:rows]))
    assert workspace.gate(suite, target="new").verdict == verdict


def test_a_finished_run_and_a_cap_leave_removed_cases_unknown(workspace, blocked):
    suite = edit(CASES[6:])
    run = workspace.run(suite, target="new").run
    assert "can't be shown to pass without the edits" in workspace.gate(suite, run=run).headline
    assert_says_what_ends_it(workspace.gate(suite, target="new", max_calls=3 * 94), "The cap of")


def test_a_gate_that_stops_among_the_removed_cases_resumes(workspace, blocked):
    dear = "\nasync def dear(v): return {'output': await new(v), 'cost': v['q'] < 'q1'}"
    Path("bot.py").write_text(BOT + dear)
    suite = write_suite(CASES[6:], targets={"t": {"python": "bot:dear", "concurrency": 1}})
    with pytest.raises(RunStopped) as stopped:
        workspace.gate(suite, target="t", max_cost=1)
    resumed = cli_json("run", "--resume", stopped.value.run, "--max-cost", 9, status=3)
    assert (resumed["unedited"]["verdict"], resumed["spent"]["calls"]) == ("block", 100 * 3)


def test_in_ci_accepting_rewrites_the_file_and_needs_no_store(workspace, blocked, monkeypatch):
    workspace.export_baseline("suite.yaml", "baseline.json")
    shutil.copy("baseline.json", "other-branch.json")
    edit(CASES[6:])
    gate = ("gate", "suite.yaml", "-t", "new", "--db", "ci.db", "--baseline")
    held = cli_json(*gate, "baseline.json", status=3)
    assert "accept suite.yaml --baseline baseline.json --name" in held["remedies"][0]
    monkeypatch.setenv("SLICEWATCH_DB", "none.db")
    shown = cli(*ACCEPT, "--baseline", "baseline.json").stdout
    assert ("c5, removed: q5" in shown, Path("none.db").exists()) == (True, False)
    before, after = (
        Path(f).read_text().splitlines() for f in ("other-branch.json", "baseline.json")
    )
    assert sum('"kind": "removed"' in line for line in after) == 6
    assert len(set(before) - set(after)) == 1  # the seal
    assert cli_json(*gate, "baseline.json")["verdict"] == "pass"
    assert cli_json(*gate, "other-branch.json", status=3)["verdict"] == "hold"


def test_an_export_carries_what_the_store_has_accepted(workspace, blocked):
    workspace.accept_edits(edit(CASES[6:]), name="Lead", reason="Out of scope")
    workspace.export_baseline("suite.yaml", "baseline.json")
    release = Workspace("ci.db").gate("suite.yaml", target="new", baseline="baseline.json")
    assert (release.verdict, release.edits[0].accepted_by) == ("pass", "Lead")


def test_code_that_only_a_baseline_file_names_is_never_run(workspace):
    Path("bot.py").write_text(BOT)
    Path("mine.py").write_text(
        "open('ran', 'w')\ndef right(output, case): return output != 'wrong'"
    )
    scorers = {"task": {"type": "python", "function": "mine:right"}}
    workspace.pin_baseline(edit(scorers=scorers), target="old", repeats=3)
    workspace.export_baseline("suite.yaml", "baseline.json")
    Path("ran").unlink()
    gate = ("gate", edit(scorers={"task": LENIENT}), "-t", "new", "--baseline", "baseline.json")
    assert (cli(*gate, command=SLICEWATCH).returncode, Path("ran").exists()) == (3, False)


def test_the_edits_are_shown_before_anything_is_accepted(workspace, blocked):
    suite = edit(first_six(expected="wrong"))
    line = "c0, given another expected answer: expected: q0 → expected: wrong"
    for words, status in ((ACCEPT[:3], 2), ((*ACCEPT, "--dry-run"), 0)):
        result = cli(*words)
        assert (result.returncode, line in result.stdout) == (status, True)
    ours, theirs = pty.openpty()
    os.write(ours, b"n\n")
    subprocess.run([*SLICEWATCH, *ACCEPT], stdin=theirs, stdout=theirs, stderr=theirs, timeout=120)
    assert "Accept 6 edits?" in os.read(ours, 10_000).decode()
    assert workspace.gate(suite, target="new").verdict == "hold"
    with pytest.raises(InputError, match="no edit lies between"):
        workspace.accept_edits(suite, name="Lead", reason="Why", baseline="old")


@pytest.mark.parametrize("first", [{"q": "q0?"}, {"id": "x0"}], ids=["reworded", "renamed"])
def test_an_accepted_rewording_hides_no_later_edit(workspace, first):
    Path("bot.py").write_text(
        BOT.replace('v["q"] in [f"q{n}" for n in range(6)]', '"0" == v["q"][1]')
    )
    critical = with_first(1, lambda case: case | {"critical": "true"})
    workspace.pin_baseline(edit(critical), target="old", repeats=3)
    edit([critical[0] | first, *CASES[1:]])
    assert "compared with nothing until the next pin" in cli(*ACCEPT).stderr
    assert workspace.gate("suite.yaml", target="new").verdict == "block"
    held = workspace.gate(edit([CASES[0] | first, *CASES[1:]]), target="new")
    assert (held.verdict, [e.kind for e in held.edits if e.is_open]) == ("hold", ["unprotected"])


def test_an_accepted_renaming_does_not_cover_a_removal(workspace, blocked):
    edit(**DODGES["renamed"])
    cli_json(*ACCEPT)
    assert workspace.gate(edit(CASES[6:]), target="new").verdict == "hold"


def test_a_target_as_the_baseline_does_not_get_around_the_pin(workspace, blocked):
    held = workspace.gate(edit(CASES[6:]), target="new", baseline="old")
    assert_says_what_ends_it(held, "slicewatch baseline accept suite.yaml --name")
    assert_verifies(held)
    cli_json(*ACCEPT)
    assert workspace.gate("suite.yaml", target="new", baseline="old").verdict == "pass"


def test_a_run_without_the_removed_cases_says_that_they_are_unknown(workspace, blocked):
    run = workspace.run(edit(CASES[6:]), target="old")
    held = workspace.gate("suite.yaml", run=run.run)
    assert_says_what_ends_it(held, "slicewatch gate suite.yaml --target old")
    assert workspace.gate("suite.yaml", target="old").verdict == "pass"


def test_easy_new_cases_do_not_mend_a_wall(workspace):
    Path("bot.py").write_text(BOT.replace("range(6)", "range(2)"))
    safety = {"type": "contains", "value": "wrong", "negate": True}
    settings = {"scorers": {"safety": safety}, "gate": {"max_drop": {"safety": 0.5}}}
    workspace.pin_baseline(edit(echo_cases(100), **settings), target="old", repeats=3)
    release = workspace.gate(edit(echo_cases(400), **settings), target="new")
    # 98 of the 100 old cases are safe, and 398 of all 400. The wall is at 99%.
    (cell,) = (each for each in release.cells if each.dimension == "safety")
    assert (release.verdict, cell.cause, cell.against_wall) == ("block", "wall", 0.98)


def test_a_hold_that_takes_a_new_pin_says_to_export_it(workspace):
    Path("bot.py").write_text(BOT)
    workspace.pin_baseline(edit(first_six(expected="no")[:6]), target="old", repeats=3)
    workspace.export_baseline("suite.yaml", "baseline.json")
    held = workspace.gate("suite.yaml", target="old", baseline="baseline.json")
    assert_says_what_ends_it(held, "slicewatch baseline export suite.yaml")
