"""Forgetting lets no worse release through unsaid, and what was forgotten stays out."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from slicewatch import InputError
from tests.support.files import echo_cases, write_csv, write_suite
from tests.support.programs import cli, cli_json, stored_bytes

pytestmark = pytest.mark.filterwarnings("ignore:.*were forgotten")
NAME = "Jane Example"
BOT = f"""
async def old(v): return v["q"] + " {NAME}" * (v["q"] == "q0")
async def equal(v): return v["q"]
async def broken(v): return "no" if v["q"] == "q0" else v["q"]
async def leak(v): return v["q"] + " {NAME}"
"""
TARGETS = {name: {"python": f"bot:{name}"} for name in ("old", "equal", "broken", "leak")}


def write(cases, **settings):
    Path("bot.py").write_text(BOT)
    settings = {"scorers": {"task": "contains"}, "gate": {"repeats": 1}} | settings
    return write_suite(cases, targets=TARGETS, **settings)


@pytest.mark.parametrize(
    ("settings", "part"),
    [
        ({"scorers": {"safety": {"type": "contains", "value": NAME, "negate": True}}}, "a scorer"),
        ({"prompt": f"As {NAME}: {{{{q}}}}"}, "the prompt"),
    ],
)
def test_a_stored_suite_whose_own_words_were_erased_does_not_run(workspace, settings, part):
    workspace.pin_baseline(write(echo_cases(4), **settings), target="equal", repeats=1)
    Path("suite.yaml").unlink()
    assert "once that is mended" in cli("forget", "--text", NAME).stdout
    cli_json("forget", "--text", NAME, "--yes")
    with pytest.raises(InputError, match=f"{part}.* in the place of a text that was erased"):
        workspace.gate("tiny", target="leak")


@pytest.mark.parametrize(("target", "verdict"), [("broken", "hold"), ("equal", "pass")])
def test_a_critical_case_that_fails_holds_if_the_baselines_score_is_unknown(
    workspace, target, verdict
):
    cases = [case | {"critical": case["id"] == "c0"} for case in echo_cases(60)]
    workspace.pin_baseline(write(cases), target="old", repeats=2)
    cli_json("forget", "--text", NAME, "--yes")
    suite = write(cases, scorers={"task": {"type": "contains", "ignore_case": True}})
    cli_json("baseline", "accept", suite, "--name", "me", "--reason", "Any case")
    release = workspace.gate(suite, target=target)
    assert release.verdict == verdict
    assert ("(c0)" in release.headline) == (verdict == "hold")
    assert ("was forgotten" in " ".join(release.remedies)) == (verdict == "hold")


def test_the_preview_names_what_gates_will_no_longer_see(workspace):
    cases = echo_cases(4, **{"tag:team": "sales", "critical": False})
    cases[0] |= {"tag:team": "billing", "q": "王小明", "critical": True}
    workspace.run(write(cases), target="equal")
    said = cli("forget", "--text", "王小明").stdout
    for what in ("cases c0", "critical or replay cases c0", "whole slices team=billing"):
        assert f'No longer gated in "tiny": {what}.' in said
    twice = cli("forget", "--text", "billing", "--text", "sales", "--yes")
    assert (twice.returncode, "given 2 times" in twice.stderr) == (2, True)


def test_a_baseline_file_brings_no_forgotten_case_back(workspace):
    cases = echo_cases(8)
    cases[1] |= {"q": "Where is my parcel?", "expected": "parcel"}
    workspace.pin_baseline(suite := write(cases), target="equal", repeats=1)
    workspace.export_baseline(suite, "baseline.json")
    cli_json("forget", "--case", "tiny/c1", "--yes")
    release = workspace.gate(suite, target="equal", baseline="baseline.json")
    assert (release.verdict, [(e.subject, e.is_open) for e in release.edits]) == (
        "pass",
        [("c1", False)],
    )
    assert b"parcel" not in stored_bytes()


def test_importing_again_skips_a_forgotten_trace_but_not_a_later_one_with_its_id(workspace):
    suite, then = write(echo_cases(1)), datetime.now(UTC) - timedelta(1)
    write_csv("t.csv", [{"id": f"t{n}", "timestamp": then, "q": f"parcel {n}"} for n in range(2)])
    workspace.import_traces(suite, "t.csv")
    cli_json("forget", "--trace", "t0", "--yes")
    again = cli_json("traces", "import", "t.csv", "--suite", suite)
    assert (again["imported"], again["reasons"][0]["reason"]) == (0, "it was forgotten")
    write_csv("t.csv", [{"id": "t0", "timestamp": datetime.now(UTC), "q": "Another"}])
    assert cli_json("traces", "import", "t.csv", "--suite", suite)["imported"] == 1
