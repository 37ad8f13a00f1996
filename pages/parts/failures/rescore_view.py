"""Another scorer or rubric on the stored answers, and the cases that it would flip."""

import streamlit as st

import slicewatch
from pages.parts import address, case_table, confirm, controls, frame, jobs, markup
from pages.parts.goldens.scorer_form import choose_scorer
from slicewatch import curation, runs, store, suites
from slicewatch.context import Context
from slicewatch.curation.text import of_flips
from slicewatch.model.curation import Failures
from slicewatch.model.dimensions import BUILT_IN_SCORES


def show_rescoring(ctx: Context, found: Failures) -> None:
    definition = suites.api.find(ctx, found.suite).definition
    form, result = st.columns([1, 2], gap="large")
    with form, st.container(border=True), frame.explained():
        names = list(definition.scoring) or ["task"]
        dimension = address.select("Dimension", "dimension", names, clears=["trial", "page"])
        judges = list(dict.fromkeys([*definition.judges, *store.judges.edited(ctx), "nli"]))
        key = f"trial-{found.suite}-{dimension}"
        read = choose_scorer(
            definition.scorer_of(dimension), judges, key, is_task=dimension == "task"
        )
        rubric = st.text_area("Another rubric, if a model judges", key=f"rubric-{key}", height=68)
        if controls.button("Try it on the stored answers", type="primary"):
            new = curation.api.rescore(
                ctx, found.run, dimension=dimension, scorer=read(), rubric=rubric.strip()
            )
            where = {"of": found.subject, "view": "rescore", "dimension": dimension, "trial": new}
            address.follow(address.link("failures", **where))
    with result:
        trial = st.query_params.get("trial")
        if trial and curation.api.source_of(ctx, trial) == found.run:
            _show_trial(ctx, found.suite, trial, dimension)
        else:
            markup.note(
                "This calls no target and changes nothing. It uses the expected answers as they "
                "are now, so it also shows what your mends did."
            )


def _show_trial(ctx: Context, suite: str, trial: str, dimension: str) -> None:
    job = slicewatch.jobs.lifecycle.latest(ctx, trial)
    if job is None or job.status == "done":
        flips = [e for e in curation.rescoring.flips(ctx, trial) if e.dimension == dimension]
        markup.notice("hold" if flips else "ok", of_flips(flips))
        _offer_keeping(ctx, suite, trial, dimension)
        if flips:
            case_table.show_cases(
                [each.case for each in flips],
                lambda cases: curation.api.rescored_rows(ctx, trial, cases, dimension),
                ["As it was scored", "As it would be"],
            )
    elif job.is_active:
        jobs.follow([job.job])
    else:
        jobs.show_stop(ctx, job)


def _offer_keeping(ctx: Context, suite: str, trial: str, dimension: str) -> None:
    tried = runs.browse.suite_of(ctx, trial).definition.scorer_of(dimension)
    if tried is None or tried == store.suites.current(ctx, suite).definition.scorer_of(dimension):
        return

    def keep(ctx: Context) -> None:
        if dimension in BUILT_IN_SCORES:
            suites.editing.set_scorer(ctx, suite, tried.written(), dimension)
        else:
            suites.editing.set_metric(ctx, suite, dimension, tried.written())
        markup.say_next("ok", "The suite has this scorer now. A rubric is saved on Calibration.")

    if controls.button("Keep this scorer", icon=":material/save:"):
        confirm.ask(f"It takes the place of the suite's scorer for {dimension}.", "Keep it", keep)
