"""Importing cases again keeps what was done to them meanwhile."""

import pytest

from slicewatch import store, suites
from slicewatch.model.errors import EditConflict
from tests.support.files import echo_cases, write_csv
from tests.support.programs import cli, cli_json


@pytest.fixture
def suite(workspace):
    ctx = workspace._context
    suites.api.create(ctx, "mine", "{{q}}")
    write_csv("t.csv", echo_cases(3, **{"tag:k": ""}))
    cli_json("cases", "import", "mine", "t.csv")
    suites.editing.tag_cases(ctx, "mine", ["c0"], "k=v")
    suites.api.change_case(
        ctx, store.suites.current(ctx, "mine"), {"id": "c1", "expected": "mended"}
    )
    suites.editing.archive_cases(ctx, "mine", ["c2"])
    return lambda: store.suites.current(ctx, "mine")


@pytest.mark.parametrize(
    ("options", "changed"),
    [([], ["expected"]), (["--only-new"], []), (["--replace"], ["tag:k", "expected", "status"])],
)
def test_each_choice_changes_what_its_preview_says_and_can_be_undone(suite, options, changed):
    before, command = suite(), ("cases", "import", "mine", "t.csv", *options)
    assert [each["column"] for each in cli_json(*command, "--dry-run")["changes"]] == changed
    cli_json(*command, "--yes")
    cases = suite().by_id
    is_changed = {
        "tag:k": not cases["c0"].tags,
        "expected": cases["c1"].expected == "q1",
        "status": "c2" in cases,
    }
    assert [column for column, has in is_changed.items() if has] == changed
    if changed:
        assert (cli("cases", "undo", "mine").returncode, suite().version) == (0, before.version)


def test_ids_and_one_column_are_enough(suite):
    write_csv("t.csv", [{"id": "c1", "tag:k": "w"}])
    cli_json("cases", "import", "mine", "t.csv")
    assert (suite().by_id["c1"].tags, suite().by_id["c1"].expected) == ({"k": ("w",)}, "mended")


def test_a_case_whose_inputs_were_edited_is_not_overwritten_by_its_old_row(workspace, suite):
    write_csv("t.csv", [{"q": "old", "expected": "x"}])
    cli_json("cases", "import", "mine", "t.csv")
    suites.api.change_case(workspace._context, suite(), {"id": suite().cases[-1].id, "q": "new"})
    added = [cli_json("cases", "import", "mine", "t.csv")["added"] for _ in range(2)]
    assert (added, [case.variables["q"] for case in suite().cases[2:]]) == ([1, 0], ["new", "old"])


def test_an_edit_during_the_preview_is_not_overwritten(workspace, suite):
    ctx, table = (
        workspace._context,
        suites.case_import.read_cases(suite(), "t.csv", b"id,title\nc0,T\n"),
    )
    planned = suites.case_import.plan_import(suite(), table, {})
    suites.editing.tag_cases(ctx, "mine", ["c0"], "k=other")
    with pytest.raises(EditConflict):
        suites.api.import_planned(ctx, planned)
