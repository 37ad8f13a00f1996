"""A server keeps a suite without its code, which is no edit of it."""

from dataclasses import replace
from pathlib import Path

import pytest

from slicewatch import Workspace
from slicewatch.context import Context, account
from slicewatch.store import suites
from slicewatch.suites import status
from slicewatch.team import api
from tests.support.files import echo_cases, write_recorded_suite

SAID = {"c0": "wrong", "c1": "q1", "c2": "q2"}
CODE = "def right(output, expected):\n    return float(output == expected)\n"


@pytest.mark.parametrize(
    "settings",
    [
        {"scorers": {"task": {"type": "python", "function": "own:right"}}},
        {
            "scorers": {"task": {"type": "judge", "judge": "own"}},
            "judges": {"own": {"python": "own:right"}},
        },
    ],
)
def test_only_a_case_that_was_edited_there_is_edited_since(workspace, settings):
    Path("own.py").write_text(CODE)
    suite = write_recorded_suite(echo_cases(3), SAID, SAID, **settings)
    workspace.pin_baseline(suite, target="old")
    workspace.export_receipt(workspace.gate(suite, target="new").release, "b.zip", bundle=True)
    Workspace("server.db").runs()
    server = Context("server.db", account())
    run = api.receive(server, Path("b.zip").read_bytes(), None, may_override=False).candidate.run

    stored = suites.current(server, "tiny")
    assert status.outdated(server, stored, status.statuses(server, stored)) == set()
    assert not status.edited_since(server, stored, "c1", run)

    first, second, third = stored.cases
    edited = replace(stored, cases=(first, replace(second, expected="other"), third))
    assert status.outdated(server, edited, status.statuses(server, edited)) == {"c1"}
