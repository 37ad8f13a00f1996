"""One run: its progress, what can be done with it, its classes and its samples."""

from collections import Counter

import streamlit as st

from pages.parts import address, case_table, controls, downloads, frame, markup, progress
from pages.parts.connection import current_context
from pages.parts.review_forms import offer_pin
from slicewatch import baselines, jobs, runs, store
from slicewatch.context import Context
from slicewatch.model.figures import by_slice, dimensions_in
from slicewatch.model.job import Job
from slicewatch.model.run import ACTIVE, NO_CLASS, OUTCOMES, RESUMABLE, Run
from slicewatch.reports.spreadsheets import samples_csv

_CLASSES_A_PAGE = 15
_MOST_IN_THE_MATRIX = 100
_SLICES_A_PAGE = 25


def show_classes(run: Run) -> None:
    cases = {(each.expected, each.answered or NO_CLASS): each.cases for each in run.confusion}
    mistakes = Counter[str]()
    for (expected, answered), number in cases.items():
        for name in {expected, answered} if expected != answered else ():
            mistakes[name] += round(number * 100)
    support = {each.label: each.support for each in run.classes}
    names = sorted(support, key=lambda name: -mistakes[name])[:_MOST_IN_THE_MATRIX]
    others = dict.fromkeys(answered for _, answered in cases if answered not in support)
    markup.show_linked(
        "run.confusion", run=run, names=names, others=list(others), cases=cases, support=support
    )
    worst = sorted(run.classes, key=lambda each: each.f1)
    with address.paged(worst, _CLASSES_A_PAGE) as shown:
        markup.show_linked("run.classes", run=run, classes=shown)


def show_run(ctx: Context, run: Run) -> None:
    job = jobs.lifecycle.behind(ctx, run.run)
    if job and job.is_active:
        _show_live(job.job, run.run)
    else:
        if run.status in ACTIVE:  # its job may have ended since the run was read
            run = runs.api.get(ctx, run.run, judges=False)
        _show_summary(ctx, run, job)
        if job:
            progress.show_findings(job)
        _offer_actions(ctx, run, job)
    if run.samples:
        views = {"samples": True, "slices": True, "classes": run.classes, "fields": run.fields}
        labels = {name: name.capitalize() for name, has in views.items() if has}
        match address.switch("Show", "view", labels, clears=["page"]):
            case "samples":
                _show_samples(ctx, run)
            case "slices":
                _show_slices(ctx, run)
            case "classes":
                show_classes(run)
            case "fields":
                markup.show("run.fields", fields=run.fields)


@st.fragment(run_every=0.7)
def _show_live(job_id: str, run: str) -> None:
    ctx = current_context()
    if not (job := jobs.lifecycle.get(ctx, job_id)).is_active:
        st.rerun()
    _show_summary(ctx, runs.api.get(ctx, run, judges=False), job)
    progress.show_progress(ctx, job)


def _show_summary(ctx: Context, run: Run, job: Job | None) -> None:
    """Links wait for the job's end, which draws the page again and would lose a click on one."""
    is_live = run.status in ACTIVE or bool(job and job.is_active)
    markup.show_linked(
        "run.summary",
        run=run if is_live else runs.api.get(ctx, run.run),
        spent=job.spent if job else None,
        is_baseline=store.releases.pinned_run(ctx, run.suite) == run.run,
        standing=None if is_live else store.standing.of_run(ctx, run.run),
    )


def _offer_actions(ctx: Context, run: Run, job: Job | None) -> None:
    pinned = store.releases.pinned_run(ctx, run.suite)
    if run.run == pinned:
        for warning in baselines.pins.weaknesses(ctx, run):
            markup.notice("error", warning)
        return
    if job and job.error and not run.stop_reason:  # what failed came after its last sample
        markup.notice("error", job.error)
    with frame.explained(), st.container(horizontal=True):
        is_cut_short = job.is_resumable if job else run.status in RESUMABLE
        if is_cut_short and controls.button("Resume", icon=":material/resume:", type="primary"):
            jobs.api.resume(ctx, run.run)
            st.rerun()
        if (
            is_cut_short
            and jobs.api.can_be_taken_back(ctx, job)
            and controls.button("Give up the pin", help="The run is then as it was.")
        ):
            jobs.api.cancel(ctx, run.run)
            st.rerun()
        if run.status != "finished" or run.partial or run.kind != "golden":
            return
        if pinned and st.button("Compare with the baseline", icon=":material/compare_arrows:"):
            address.go("releases", view="runs", candidate=run.run)
        if not run.variant or baselines.pins.is_of_the_saved_prompt(ctx, run):
            offer_pin(ctx, run.run)


def _show_samples(ctx: Context, run: Run) -> None:
    grid, reader = runs.api.grid(ctx, run.run), runs.api.samples(ctx, run.run)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        shows = {name: name for name in ("any", *OUTCOMES, "flaky")}
        wanted = case_table.choose_filter(list(grid.suite.slices), shows)
        cases, outcome = grid.find(wanted), wanted.show if wanted.show in OUTCOMES else None
        of_samples = runs.browse.SampleFilter(
            wanted.slice, outcome, wanted.text, _choose_answer(run)
        )
        if of_samples.answered:
            answering = {case for case, _ in reader.keys(of_samples)}
            cases = [case for case in cases if case in answering]

        def as_csv() -> bytes:
            shown = set(cases)
            keys = [key for key in reader.keys(of_samples) if key[0] in shown]
            return samples_csv(reader.read(keys), grid.suite.definition.dimensions)

        downloads.button("CSV", as_csv, f"{run.run}-samples.csv")
        advice = "Give the first of these cases a note or a category, or mend it."
        if cases and st.button("Review", icon=":material/rate_review:", help=advice):
            address.go("failures", of=run.run, view="review", case=cases[0])
    case_table.show_cases(cases, lambda shown: list(grid.rows(shown)), [run.label])


def _choose_answer(run: Run) -> str | None:
    if not run.classes:
        return None
    labels = {"": "any", **{each.label: each.label for each in run.classes}, NO_CLASS: "no class"}
    return address.select("Answered", "answered", labels, clears=["page"]) or None


def _show_slices(ctx: Context, run: Run) -> None:
    if run.status != "finished":
        markup.note("Slices are scored when the run has finished.")
        return
    rows, dimensions = list(by_slice(run.cells).items()), dimensions_in(run.cells)
    run = runs.api.get(ctx, run.run)  # with what labels make of its judges' scores
    with address.paged(rows, _SLICES_A_PAGE, "slices_page") as shown:
        markup.show_linked("run.slices", run=run, rows=dict(shown), dimensions=dimensions)
