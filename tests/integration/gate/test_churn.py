"""A change of model fails other cases, and under `churn: allow` that stops nothing."""

from pathlib import Path

import pytest

from tests.support.files import write_recorded_suite, write_suite
from tests.support.programs import cli, cli_json
from tests.support.sliced import Bot, cell, sliced_cases, write_sliced

CASES = sliced_cases(6, 30)
#: Each slice fails its first five cases. The swap fails three others in the place of three.
OLD = [n for n in range(180) if n % 30 < 5]
SWAP = [n for n in range(180) if 3 <= n % 30 < 8]
#: The first slice then breaks two more, and the second mends two more.
UNEVEN = [*(set(SWAP) - {33, 34}), 8, 9, 10]
MODES = pytest.mark.parametrize(
    ("target", "repeats"), [({}, "auto"), ({}, 3), ({"deterministic": True}, "auto")]
)


def gated(workspace, old, new, cases=CASES, target=None, **gate):
    suite = write_sliced(cases, target, **{"churn": "allow"} | gate)
    Bot.fail(old)
    workspace.pin_baseline(suite, target="t", repeats=None if target else 8)
    Bot.fail(new)
    return workspace.gate(suite, target="t")


@MODES
@pytest.mark.parametrize(("slices", "size", "broken"), [(1, 30, 3), (2, 20, 8), (17, 30, 2)])
def test_cases_that_only_break_block(workspace, target, repeats, slices, size, broken):
    cases = sliced_cases(slices, size)
    release = gated(workspace, [], range(broken), cases, target, repeats=repeats)
    assert (release.verdict, cell(release, "s=0").status) == ("block", "regressed")
    assert cell(release, "s=0").churn == 0


@MODES
def test_an_equal_swap_passes_and_names_the_slice_that_fell(workspace, target, repeats):
    release = gated(workspace, OLD, UNEVEN, target=target, repeats=repeats)
    fell = cell(release, "s=0")
    assert (release.verdict, fell.status, fell.within_churn) == ("pass", "ok", True)
    assert (fell.broken, fell.fixed, fell.churn) == (6, 3, pytest.approx((15 + 17) / 150))
    assert release.headline.startswith(
        "Passed: task fell 10 points on s=0 (within chance), and the total fell 0.6 points. A loss"
    )
    assert (
        "(6 broken, 3 fixed), past its limit of 5 points (max_drop), but cases changed both ways"
        in release.notes[0]
    )
    assert (
        f"Its 30 cases can show a drop of {100 * fell.detectable_drop:.0f} points; about"
        in release.notes[0]
    )
    # By the normal approximation, 0.21 * ((2.45 + 0.84) / 0.05)² is 920. Redraws and steps add.
    assert 900 < fell.cases_to_tell < 1400
    workspace.export_receipt(release.release, "bundle.zip", bundle=True)
    assert cli_json("receipt", "verify", "bundle.zip")["valid"]


@MODES
def test_a_slice_that_collapses_in_a_swap_blocks(workspace, target, repeats):
    release = gated(workspace, OLD, [*SWAP, *range(8, 20)], target=target, repeats=repeats)
    assert [c.slice for c in release.cells if c.status == "regressed"] == ["s=0"]


@MODES
@pytest.mark.parametrize(("churn", "verdict"), [("hold", "hold"), ("Block", "block")])
def test_a_suite_can_refuse_the_allowance(workspace, target, repeats, churn, verdict):
    release = gated(workspace, OLD, UNEVEN, target=target, repeats=repeats, churn=churn)
    assert release.verdict == verdict
    assert ("--override REASON" in "".join(release.remedies)) == (verdict == "hold")


def test_safety_and_protected_cases_get_no_allowance(workspace):
    cases = [case | {"critical": case["id"] == "c5"} for case in CASES]
    assert gated(workspace, OLD, SWAP, cases).headline.startswith("Blocked: 1 critical")
    suite = write_sliced(CASES, scorers={"safety": "exact"}, min_safety=0.5, max_drop=0.05)
    Bot.fail(OLD)
    workspace.pin_baseline(suite, target="t", reuse=False)
    Bot.fail(UNEVEN)
    assert cell(workspace.gate(suite, target="t"), "s=0", "safety").status == "regressed"


def test_allowing_churn_after_the_pin_is_an_edit(workspace):
    assert gated(workspace, OLD, UNEVEN, churn="block").verdict == "block"
    release = workspace.gate(write_sliced(CASES, churn="allow"), target="t")
    assert (release.verdict, [edit.subject for edit in release.edits]) == ("hold", ["churn"])


def test_a_preview_tries_another_policy_on_the_same_samples(workspace):
    gated(workspace, OLD, UNEVEN)
    previews = cli_json("thresholds", "tiny", "churn=block")["releases"]
    assert [(each["was"], each["would_be"]) for each in previews] == [("pass", "block")]


def test_a_cap_that_keeps_churn_from_being_measured_holds(workspace):
    release = gated(workspace, OLD, UNEVEN, max_calls=1440)
    assert release.verdict == "pass"
    capped = workspace.gate("suite.yaml", target="t", max_calls=400)
    assert (capped.verdict, "cap of 400 calls" in capped.remedies[0]) == ("hold", True)


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [(OLD, UNEVEN, "pass"), (OLD, [*SWAP, *range(8, 24)], "block"), ([], range(3), "hold")],
)
def test_recorded_outputs_are_tested_on_their_flips(workspace, old, new, verdict):
    outputs = ({f"c{n}": "no" if n in each else f"q{n}" for n in range(180)} for each in (old, new))
    suite = write_recorded_suite(CASES, *outputs, gate={"churn": "allow"})
    assert workspace.gate(suite, baseline="old", target="new").verdict == verdict


@pytest.mark.parametrize(("extra", "verdict"), [(0, "pass"), (0.25, "block")])
def test_graded_scores_churn_by_their_own_step(workspace, extra, verdict):
    write_sliced(CASES)
    Path("read.py").write_text("def score(output, case):\n    return float(output)\n")
    suite = write_suite(
        CASES,
        targets={"t": {"python": "sliced:answer"}},
        scorers={"task": {"type": "judge", "judge": "read"}},
        judges={"read": {"python": "read:score", "scale": "0-4"}},
        gate={"repeats": "auto", "allow_uncalibrated": True},
    )
    Bot.play(lambda case, turn: 2)
    workspace.pin_baseline(suite, target="t")
    # Half rise by a quarter and half fall, but in the first slice 19 of 30 fall.
    moved = {n: 1 if n % 2 or n < 8 else 3 for n in range(180)}
    Bot.play(lambda case, turn: moved[case] - 4 * extra * (case < 30))
    release = workspace.gate(suite, target="t")
    assert (release.verdict, cell(release, "s=0").churn) == (verdict, pytest.approx(0.25**2))
    assert cell(release, "s=0").within_churn == (verdict == "pass")


def test_overlapping_slices_each_measure_churn_outside_themselves(workspace):
    cases = [case | {"tag:half": n % 2} for n, case in enumerate(CASES)]
    release = gated(workspace, OLD, UNEVEN, cases)
    assert release.verdict == "pass"
    # Only 90 cases lie outside a half, so it is measured on all 180.
    assert cell(release, "half=0").churn == cell(release, "all").churn == pytest.approx(41 / 180)


def test_reports_name_the_slice_before_the_table(workspace):
    release = gated(workspace, OLD, UNEVEN)
    shown = cli("releases", release.release, "--markdown", "r.md", "--html", "r.html").stdout
    for text in (" ".join(shown.split()), Path("r.md").read_text(), Path("r.html").read_text()):
        assert text.index("cases changed both ways") < text.index("6/3")


def test_no_cell_claims_to_detect_more_than_it_has(workspace):
    release = gated(workspace, range(1, 10), range(1, 10), sliced_cases(10, 10))
    assert (cell(release, "s=0").baseline, cell(release, "s=0").detectable_drop) == (0.1, None)
    assert 0 < cell(release, "s=1").detectable_drop < 1


def test_an_interval_that_reaches_zero_beside_a_proof_is_explained(workspace):
    release = gated(workspace, [], range(2), sliced_cases(2, 30))
    assert (cell(release, "s=0").interval.high > 0, cell(release, "s=0").p_value < 0.001) == (
        True,
        True,
    )
    assert any("The test is about these very cases" in note for note in release.notes)
