"""Small drops can't add up unseen."""

import json
import shlex
from pathlib import Path

import pytest

from slicewatch import Workspace
from tests.support.programs import cli, cli_json
from tests.support.sliced import Bot, sliced_cases, write_sliced

CASES = sliced_cases(2, 50)


def step(workspace, number, **options):
    """Each breaks two more cases of either slice, which is 4 points."""
    Bot.play(lambda case, turn: case % 50 >= 2 * number)
    return workspace.gate("suite.yaml", target="t", **options)


def two_steps_on(workspace, target=None, **gate):
    Bot.fail([])
    anchor = workspace.pin_baseline(write_sliced(CASES, target, **gate), target="t")
    for number in (1, 2):
        workspace.promote(step(workspace, number).release)
    return anchor


@pytest.mark.parametrize(
    ("target", "repeats"), [(None, "auto"), (None, 3), ({"deterministic": True}, 1)]
)
def test_the_third_step_of_four_points_is_held_until_a_person_pins(workspace, target, repeats):
    anchor = two_steps_on(workspace, target, repeats=repeats)
    held = step(workspace, 3)
    assert (held.verdict, held.anchor.run) == ("hold", anchor.run)
    assert held.headline.startswith("Held: task fell 12 points overall since the anchor")
    assert "from 100.0 to 88.0, past the limit of 10 points in all" in held.reasons[0]
    workspace.export_receipt(held.release, "bundle.zip", bundle=True)
    assert cli_json("receipt", "verify", "bundle.zip")["valid"]
    cli(*shlex.split(held.remedies[0].split('"')[1])[1:])
    assert (step(workspace, 3).verdict, step(workspace, 3).anchor) == ("pass", None)


def test_the_total_can_be_set_for_a_slice_and_previewed(workspace):
    two_steps_on(workspace, max_total_drop=0.2, slices={"s=1": {"max_total_drop": 0.11}})
    assert [each.slice for each in step(workspace, 3).creep] == ["s=1"]
    preview = cli_json("thresholds", "tiny", "max_total_drop=0.15", "--slice", "s=1")["releases"][0]
    assert (preview["was"], preview["would_be"]) == ("hold", "pass")


def test_a_total_under_max_drop_counts_from_the_first_pin(workspace):
    Bot.fail([])
    workspace.pin_baseline(write_sliced(CASES, max_total_drop=0.03), target="t")
    held = step(workspace, 1)
    assert (held.verdict, "raise max_total_drop" in held.remedies[0]) == ("hold", True)


@pytest.mark.parametrize(
    ("cases", "gate"), [(CASES, {"max_total_drop": 0.5}), (CASES[4:50] + CASES[54:], {})]
)
def test_an_edit_hides_no_creep(workspace, cases, gate):
    two_steps_on(workspace)
    write_sliced(cases, **gate)
    release = step(workspace, 3)
    assert (release.verdict, release.creep) == ("hold", ())
    assert "since the anchor" in release.unedited.finding


def test_a_baseline_file_brings_its_anchor(workspace):
    two_steps_on(workspace)
    workspace.export_baseline("suite.yaml", "baseline.json")
    held = step(Workspace("ci.db"), 3, baseline="baseline.json")
    assert (held.verdict, "baseline export" in held.remedies[-1]) == ("hold", True)
    document = json.loads(Path("baseline.json").read_text())
    del document["anchor"]
    Path("baseline.json").write_text(json.dumps(document))
    assert "seal" in cli("gate", "suite.yaml", "-t", "t", "--baseline", "baseline.json").stderr


def test_a_baseline_file_changes_by_a_line_a_changed_case(workspace):
    texts = []
    for failing in ([], [7]):
        Bot.fail(failing)
        workspace.pin_baseline(write_sliced(CASES), target="t")
        workspace.export_baseline("suite.yaml", "baseline.json")
        texts.append(Path("baseline.json").read_text().splitlines())
    changed = [line.strip() for line in texts[1] if line not in texts[0]]
    assert [line.split('"')[1] for line in changed] == ["origin", "id", "repeats", "seal"]
    assert changed[1].startswith('{"id": "c7", "task": 0.0, "case": ')
    assert len(texts[1]) < len(CASES) + 20
