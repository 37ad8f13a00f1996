"""What pages say when they are empty, busy, stopped or given a bad link."""

import pytest

from slicewatch import jobs, suites
from slicewatch.jobs import lifecycle
from slicewatch.model.job import InferJob
from tests.integration.pages.app import press, text, visit
from tests.integration.runs.test_jobs import ended
from tests.support.files import echo_cases, write_suite
from tests.support.judged import JudgedSuite
from tests.support.programs import CHECKOUT, cli_json

PAGES = sorted(file.stem for file in (CHECKOUT / "pages/views").glob("[a-z]*.py"))


@pytest.mark.parametrize("page", PAGES)
def test_a_page_opens_on_an_empty_store(page):
    app = visit(page)
    assert (app.title[0].value, list(app.exception)) == (page.capitalize(), [])


@pytest.mark.parametrize(
    ("page", "query"),
    [("runs", {"run": "run-0"}), ("releases", {"release": "rel-0"}), ("traces", {"job": "job-0"})],
)
def test_a_link_to_nothing_says_so_and_names_no_command(workspace, page, query):
    suites.api.stored(workspace._context, write_suite(echo_cases(2)))
    said = text(visit(page, **query))
    assert ("There is no" in said, "slicewatch " in said) == (True, False)


def test_a_hold_names_a_button_where_the_terminal_names_a_command(workspace, script, pinned):
    suite = pinned(echo_cases(10), repeats=2)
    script.play(lambda case, turn: case > 4)
    write_suite(echo_cases(10)[5:], targets={"t": script._provider.target()})
    assert "slicewatch baseline accept" in workspace.gate(suite, target="t").remedies[0]
    said = text(visit("releases"))
    assert ("look them over below" in said, "baseline accept" in said) == (True, False)


def test_a_warning_of_the_engine_reaches_the_page(workspace):
    suite = write_suite([case | {"tag:k": "aA"[n % 2]} for n, case in enumerate(echo_cases(4))])
    with pytest.warns(UserWarning, match="two slices"):
        suites.api.stored(workspace._context, suite)
    assert "are two slices" in text(visit("goldens"))


def test_a_double_click_launches_once(workspace, provider, monkeypatch):
    monkeypatch.setattr("pages.parts.connection._SECONDS_OF_A_DOUBLE_CLICK", 600)
    suite = write_suite(echo_cases(2), targets={"t": provider.target()})
    suites.api.stored(workspace._context, suite)
    app = press(press(visit("runs"), "Launch"), "Launch")
    (job,) = jobs.api.recent(workspace._context)
    assert (ended(job.job).status, len(provider.calls)) == ("done", 6)
    monkeypatch.setattr("pages.parts.connection._SECONDS_OF_A_DOUBLE_CLICK", 0)
    press(app, "Launch")
    assert len([ended(job.job) for job in jobs.api.recent(workspace._context)]) == 2


def test_a_calibration_outlives_its_page_and_tells_its_result(workspace, provider):
    judged = JudgedSuite(provider)
    judged.lax = True
    press(visit("calibration", judge="strict"), "Calibrate")
    job = ended(jobs.api.recent(workspace._context)[0].job)
    assert '"strict" is retired' in text(visit("calibration", judge="strict", job=job.job))


def test_a_job_shows_progress_and_once_cut_off_offers_to_resume(workspace):
    ctx = workspace._context
    suites.api.stored(ctx, write_suite(echo_cases(2)))
    job = lifecycle.create(ctx, InferJob(suite="tiny", days=90, near=0.65), "tiny")
    with pytest.raises(KeyboardInterrupt), lifecycle.working(ctx, job, None):  # noqa: PT012
        app = visit("traces", view="coverage")
        assert len(app.get("progress")) == 1
        press(app, "Cancel")
        raise KeyboardInterrupt
    app = visit("traces", view="coverage")
    assert ("It was interrupted" in text(app), app.button[-1].label) == (True, "Resume")
    assert cli_json("jobs", "list")["jobs"][0]["status"] == "interrupted"
