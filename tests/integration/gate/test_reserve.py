"""A slice that 30 cases can't vouch for is held, or settled by the reserve."""

import json
from datetime import UTC, datetime
from pathlib import Path

import pytest
from scipy import stats

from slicewatch import Suite, Workspace
from slicewatch.model.curation import Draft
from slicewatch.store import curation
from tests.support.files import write_csv
from tests.support.programs import cli, cli_json
from tests.support.sliced import cell
from tests.support.swapped import GOLDEN, RESERVE, Swap, case_rows, write_swap


@pytest.fixture(autouse=True)
def _fresh_models():
    Swap.reset()


def pinned(workspace, **settings):
    suite = write_swap(**settings)
    workspace.pin_baseline(suite, target="old")
    Swap.calls.clear()
    return suite


def test_a_fall_that_could_be_large_holds_and_says_what_would_settle_it(workspace):
    release = workspace.gate(pinned(workspace), target="worse")
    fell = cell(release, "s=0")
    # 24 cases broke and 24 were fixed among the other 120.
    assert fell.loss_bound == pytest.approx(5 / 30 + stats.norm.ppf(0.9) * (0.4 / 30) ** 0.5)
    needed = 0.4 * ((stats.norm.ppf(1 - 0.05 / 6) + stats.norm.ppf(0.8)) * 6) ** 2
    assert (fell.status, fell.cause, fell.cases_to_tell) == (
        "inconclusive",
        "unsettled",
        int(needed) + 1,
    )
    assert release.headline == (
        "Held: task on s=0 fell 17 points on 30 cases, which a new model can do by chance. "
        "About 130 more cases would tell; the model changed"
    )
    assert f"--run {release.candidate.run} --reserve traces" in release.remedies[0]
    record = cli_json("false-alarms", "tiny")
    assert (record["held_for_evidence"], record["unreviewed"]) == (1, 0)


@pytest.mark.parametrize(
    "gate",
    [{"churn": "allow"}, {"max_unseen_drop": 0.4}, {"slices": {"s=0": {"max_unseen_drop": 0.4}}}],
)
def test_a_pass_names_the_fall_and_what_it_could_have_missed(workspace, gate):
    release = workspace.gate(pinned(workspace, gate=gate), target="worse")
    assert release.headline == (
        "Passed: task fell 17 points on s=0 (within chance), and the total fell 3.3 points. "
        "A loss of up to 31 points could have been missed; the model changed"
    )
    assert release.largest_unseen_drop == cell(release, "s=0").loss_bound
    assert release.to_dict()["rule"] == 3


@pytest.mark.parametrize(("target", "verdict"), [("worse", "block"), ("equal", "pass")])
def test_the_reserve_settles_it_and_the_bundle_proves_that(workspace, target, verdict):
    release = workspace.gate(pinned(workspace, reserve=True), target=target)
    settled = cell(release, "s=0")
    assert (release.verdict, settled.cases) == (verdict, 30 + settled.reserve_cases)
    assert settled.reserve_cases in (60, 180, 300)
    assert Swap.calls["old"] == 0
    assert (
        Swap.calls[target]
        == release.spent.calls
        == 150 + len(release.reserve.candidate.depth.deeper)
    )
    workspace.export_receipt(release.release, "bundle.zip", bundle=True)
    assert cli_json("receipt", "verify", "bundle.zip")["valid"]
    again = workspace.gate("suite.yaml", run=release.candidate.run)
    assert again.cells == release.cells
    assert cli_json("thresholds", "tiny", "max_cost=9")["releases"][0]["would_be"] == verdict


def test_an_unchanged_system_draws_none(workspace):
    release = workspace.gate(pinned(workspace, reserve=True), target="old")
    assert (release.verdict, release.reserve, Swap.calls["old"]) == ("pass", None, 150)


def test_a_baseline_file_carries_the_reserve(workspace):
    workspace.export_baseline(pinned(workspace, reserve=True), "baseline.json")
    release = Workspace("ci.db").gate("suite.yaml", target="worse", baseline="baseline.json")
    assert (release.verdict, Swap.calls["old"], release.edits) == ("block", 0, ())


def test_a_baseline_that_is_a_target_is_asked_on_demand(workspace):
    release = workspace.gate(write_swap(reserve=True), target="worse", baseline="old")
    assert release.verdict == "block"
    assert Swap.calls["old"] == Swap.calls["worse"] > 150


def test_a_promoted_run_answers_the_rest_of_the_reserve_once(workspace):
    workspace.promote(workspace.gate(pinned(workspace, reserve=True), target="equal").release)
    assert Swap.calls["equal"] == len(GOLDEN) + len(RESERVE)
    assert workspace.gate("suite.yaml", target="old").reserve


@pytest.mark.parametrize("is_as_pinned", [True, False])
def test_a_reserve_added_after_the_pin_needs_the_baseline_as_it_was(workspace, is_as_pinned):
    pinned(workspace)
    Swap.serves = {} if is_as_pinned else {"old": "worse"}
    release = workspace.gate(write_swap(reserve=True), target="worse")
    assert release.verdict == ("block" if is_as_pinned else "hold")
    assert is_as_pinned or "can no longer be asked as it was" in release.remedies[0]


def test_the_cap_covers_it(workspace):
    suite = pinned(workspace, reserve=True)
    release = workspace.gate(suite, target="worse", max_calls=200)
    assert (release.verdict, release.spent.calls) == ("hold", 150)
    assert "cap of 200 calls left no room for the reserve" in release.remedies[0]
    costs = cli_json("estimate", suite, "-t", "worse")
    assert (costs["reserve_at_most"]["calls"], costs["pin"]["calls"]) == (540, 690)


def test_neither_a_cap_nor_a_finished_run_passes_by_skipping_it(workspace):
    suite = pinned(workspace, reserve=True, gate={"max_drop": 0.17, "max_unseen_drop": 0.2})
    plain = workspace.run(suite, target="worse").run
    for release in (
        workspace.gate(suite, target="worse", max_calls=150),
        workspace.gate(suite, run=plain),
    ):
        assert release.headline.startswith("Held: some slices are in doubt")
    assert cli_json("receipt", "verify")["valid"]


def test_a_question_that_is_listed_often_counts_once(workspace):
    suite = write_swap(reserve=True)
    write_csv("reserve.csv", [row | {"q": "r0-29"} for row in case_rows(RESERVE)])
    release = workspace.gate(suite, target="worse", baseline="old")
    assert (release.verdict, len(release.reserve.candidate.depth.deeper)) == ("hold", 1)


def test_pinning_a_candidate_that_was_held_warns(workspace):
    workspace.gate(suite := pinned(workspace), target="worse")
    with pytest.warns(UserWarning, match="was held in"):
        workspace.pin_baseline(suite, target="worse")


def test_errors_in_the_reserve_cannot_help(workspace):
    suite = pinned(workspace, reserve=True)
    Swap.is_down = lambda model, case: case in RESERVE and not Swap.passes(model, case)
    release = workspace.gate(suite, target="worse")
    assert (release.verdict, "errors" in release.remedies[0]) == ("hold", True)


def test_cases_that_even_the_baseline_fails_settle_nothing(workspace):
    suite = write_swap(reserve=True)
    write_csv("reserve.csv", [row | {"expected": "never"} for row in case_rows(RESERVE)])
    assert workspace.gate(suite, target="worse", baseline="old").verdict == "hold"


def test_removing_reserve_cases_is_an_edit(workspace):
    suite = pinned(workspace, reserve=True)
    kept = [case for case in RESERVE if Swap.passes("worse", case) >= Swap.passes("old", case)]
    write_csv("reserve.csv", case_rows(kept))
    release = workspace.gate(suite, target="worse")
    assert (release.verdict, [each.kind for each in release.edits]) == ("hold", ["reserve"])
    assert workspace.gate(suite, target="old").verdict == "pass"


def test_recorded_files_may_hold_its_rows(workspace):
    suite = write_swap(reserve=True, recorded=True)
    workspace.pin_baseline(suite, target="old")
    assert [workspace.gate(suite, target=t).verdict for t in ("worse", "equal")] == [
        "block",
        "pass",
    ]


def test_a_graded_score_and_a_suite_in_python(workspace):
    def model(name):
        return lambda variables: str(0.25 + Swap.passes(name, variables["q"]) / 2)

    suite = Suite(
        "graded",
        case_rows(GOLDEN),
        reserve=case_rows(RESERVE),
        scorers={"task": lambda output: float(output)},
        targets={name: {"python": model(name), "deterministic": True} for name in ("old", "worse")},
    )
    release = workspace.gate(suite, target="worse", baseline="old")
    assert (release.verdict, cell(release, "s=0").reserve_cases > 0) == ("block", True)


def write_traces(*, expected=True):
    now = datetime.now(UTC).isoformat()
    rows = [
        row | {"timestamp": now} | ({} if expected else {"expected": ""})
        for row in case_rows(RESERVE)
    ]
    write_csv("traces.csv", rows)
    return "traces.csv"


def import_traces(workspace, **choices):
    workspace.import_traces("suite.yaml", write_traces(**choices))


def test_traces_are_a_reserve_that_travels_and_can_be_forgotten(workspace):
    suite = write_swap(reserve={"traces": True})
    import_traces(workspace)
    workspace.pin_baseline(suite, target="old")
    workspace.export_baseline(suite, "baseline.json")
    assert (
        Workspace("ci.db").gate(suite, target="worse", baseline="baseline.json").verdict == "block"
    )
    release = workspace.gate(suite, target="worse")
    gone = next(iter(release.reserve.candidate.depth.deeper))
    cli("forget", "--trace", gone, "--yes")
    workspace.export_baseline(suite, "baseline.json")
    assert f'"{gone}"' not in Path("baseline.json").read_text()
    workspace.export_receipt(release.release, "bundle.zip", bundle=True)
    assert cli_json("receipt", "verify", "bundle.zip")["valid"]


@pytest.mark.parametrize("source", ["traces", "drafts"])
def test_one_command_takes_more_cases_and_decides_again(workspace, source):
    held = workspace.gate(pinned(workspace), target="worse")
    refused = cli("gate", "suite.yaml", "--run", held.candidate.run, "--reserve", source)
    assert f"has no {source}" in refused.stderr
    if source == "traces":
        import_traces(workspace)
    else:
        drafts = [Draft(row["id"], "written by a model", row) for row in case_rows(RESERVE)]
        curation.add_drafts(workspace._context, "tiny", drafts)
    Swap.calls.clear()
    release = workspace.gate("suite.yaml", run=held.candidate.run, reserve=source)
    assert release.verdict == "block"
    assert Swap.calls["worse"] == len(release.reserve.candidate.depth.deeper)
    assert "though it was blocked" in workspace.gate("suite.yaml", target="worse").headline


def test_people_label_only_the_traces_that_the_sides_answer_differently(workspace):
    release = workspace.gate(pinned(workspace), target="worse")
    import_traces(workspace, expected=False)
    labelled = 0
    for look in range(3):
        release = workspace.gate("suite.yaml", run=release.candidate.run, reserve="traces")
        if release.verdict != "hold":
            break
        cli("audit", "draw", release.release, "--name", look, "--dimension", "task", "--rater", "a")
        cli("audit", "export", look, "-o", "labels.jsonl")
        rows = list(map(json.loads, Path("labels.jsonl").read_text().splitlines()))
        assert all(Swap.passes("old", r["input"]) != Swap.passes("worse", r["input"]) for r in rows)
        write_csv(
            "labels.csv", [{"id": r["id"], "rater:a": int(r["output"] == "right")} for r in rows]
        )
        cli("audit", "import", "labels.csv", "--name", look, "--dimension", "task")
        labelled += len(rows) // 2
    release = workspace.gate("suite.yaml", run=release.candidate.run)
    assert (release.verdict, len(release.reserve.labels)) == ("block", labelled)
    workspace.export_receipt(release.release, "bundle.zip", bundle=True)
    assert cli_json("receipt", "verify", "bundle.zip")["valid"]


def test_an_export_keeps_it_and_a_clash_of_ids_is_refused(workspace):
    cli("suite", "export", write_swap(reserve=True), "-o", "out")
    assert len(Path("out/reserve.jsonl").read_text().splitlines()) == len(RESERVE)
    assert cli_json("estimate", "out/suite.yaml", "-t", "old")["reserve_at_most"]["calls"] == 540
    write_csv("reserve.csv", [case_rows(RESERVE)[0] | {"id": GOLDEN[0]}])
    assert "ids of their own" in cli("estimate", "suite.yaml", "-t", "old").stderr
