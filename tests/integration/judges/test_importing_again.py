"""A table is merged into the audit set of its name, and only what differs changes."""

from dataclasses import replace
from pathlib import Path

import pytest

from slicewatch import judges
from slicewatch.judges import audit_set
from slicewatch.judges.audit_set import RaterLabel
from tests.support.files import echo_cases, write_csv, write_recorded_suite
from tests.support.programs import cli, cli_json

IMPORT = ("audit", "import", "t.csv", "--name", "set", "--dimension", "safety")


@pytest.fixture
def load(workspace):
    answers = {f"c{n}": f"- point {n}\n=1+1" for n in range(12)}
    run = workspace.run(write_recorded_suite(echo_cases(12), answers, answers), target="old").run
    own = ("--rater", "a", "--rater", "b", "--scale", "0-4", "--rubric", "Is it kind?")
    cli_json("audit", "draw", run, "--name", "set", "--dimension", "safety", *own)
    for rater, item, value in (("a", 1, 1), ("a", 10, 0), ("b", 1, 3)):
        cli(
            "audit",
            "label",
            "set",
            f"item-{item}",
            "--rater",
            rater,
            "--value",
            value,
            "--note",
            "-a note",
        )
    return lambda: audit_set.load(workspace._context, "set")


@pytest.mark.parametrize("through_a_spreadsheet", [False, True])
def test_its_own_export_changes_nothing(load, through_a_spreadsheet):
    before = load()
    cli("audit", "export", "set", "-o", "t.csv")
    if through_a_spreadsheet:  # which drops the mark that tells our apostrophes from the user's
        Path("t.csv").write_text(Path("t.csv").read_text("utf-8-sig").replace('"id"', "id", 1))
    assert "Labels that change: 0" in cli(*IMPORT).stdout
    assert load() == before


def test_one_raters_column_leaves_the_others_and_every_note(load):
    before = load()
    write_csv("t.csv", [{"key": "item-1", "mine": 2}, {"key": "item-2", "mine": 4}])
    mapped = (*IMPORT, "--map", "key=id", "--map", "mine=rater:a")
    assert "and 1 label. Labels that change: 1." in cli(*mapped, "--dry-run").stdout
    assert load() == before
    cli_json(*mapped, "--keep-labels")
    assert load().labels["a"]["item-1"] == RaterLabel(1, "-a note")
    cli_json(*mapped, "--yes")
    own = {
        "item-1": RaterLabel(2, "-a note"),
        "item-2": RaterLabel(4),
        "item-10": RaterLabel(0, "-a note"),
    }
    assert load() == replace(before, labels={"a": own, "b": before.labels["b"]})


def test_a_label_given_during_the_preview_stays(workspace, load):
    ctx = workspace._context
    table = judges.audit_table.read_table("t.csv", b"id,rater:c\nitem-3,2\n")
    planned = judges.api.plan_import(
        ctx, table, {}, judges.audit_import.Choices(name="set", dimension="safety")
    )
    judges.audit_set.give_labels(ctx, "set", "b", [("item-3", RaterLabel(4))])
    judges.api.import_planned(ctx, planned)
    assert load().values(load().sheet.items[2]) == {"b": 4, "c": 2}


def calibrated(people, judge, *options, status):
    rows = [
        {"id": n, "input": "q", "output": n, "rater:a": people(n), "judge:j": judge(n)}
        for n in range(120)
    ]
    write_csv("t.csv", rows)
    cli_json(*IMPORT)
    return cli_json("calibrate", "j", "--audit-set", "set", *options, status=status)


@pytest.mark.parametrize(
    ("people", "judge"),
    [
        (lambda n: 5 if n % 10 else 1, lambda n: int(n % 10 > 0)),
        (lambda n: int(n % 10 == 0), lambda n: 1 if n % 10 else 5),
        (lambda n: n % 5 + 1, lambda n: (n % 5 + 1) * 20),
    ],
)
def test_a_recorded_judge_is_read_on_its_own_scale(people, judge):
    found = calibrated(people, judge, status=3)
    assert (found["items"], "read on a scale of" in found["reasons"][1]) == (120, True)
    assert (found["state"], "is a guess" in found["reasons"][2]) == ("undecided", True)


def test_a_guessed_scale_retires_no_judge():
    people, judge = (lambda n: n % 2), (lambda n: 3 + 2 * (n % 2))
    assert "--judge-scale" in calibrated(people, judge, status=3)["reasons"][2]
    assert calibrated(people, judge, "--judge-scale", "3-5", status=0)["kappa"] == 1
