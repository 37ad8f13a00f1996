"""Failures' parts: the patterns, and another scorer's flips."""

import json
from dataclasses import replace

import streamlit as st

from pages.parts import address, case_table, controls, frame, markup, progress
from pages.parts.connection import note_press
from pages.parts.goldens.scoring_view import choose_scorer
from pages.parts.target_choice import choose_model
from slicewatch import curation, erasure, jobs, runs, store, suites
from slicewatch.context import Context
from slicewatch.model.curation import Failures
from slicewatch.model.dimensions import BUILT_IN_SCORES
from slicewatch.model.phrases import count


@st.cache_resource(max_entries=8, show_spinner="Looking for patterns…")
def _found(_ctx: Context, subject: str, samples: int) -> Failures:
    return curation.api.find_failures(_ctx, subject)


def failures_of(ctx: Context, subject: str) -> Failures:
    """A run can gain samples, and is then read again."""
    is_a_run = not subject.startswith("rel-")
    return _found(ctx, subject, runs.api.get(ctx, subject, judges=False).samples if is_a_run else 0)


def show_patterns(ctx: Context, found: Failures) -> None:
    key = f"titles-{erasure.api.count_so_far(ctx)}"  # a model's title may quote a case
    titles: dict[tuple[str, str], str] = st.session_state.setdefault(key, {})
    worded = (
        replace(e, title=titles.get((found.subject, e.rule), e.title)) for e in found.patterns
    )
    found = replace(found, patterns=tuple(worded))
    now = store.suites.current(ctx, found.suite)
    pressed = markup.show_linked(
        "failures.patterns",
        found=found,
        cases=runs.browse.suite_of(ctx, found.run).by_id,
        slices=now.slices,
        may_edit=ctx.actor.role == "admin",
    )
    with frame.explained():
        if pressed and pressed.isdecimal():
            note_press()
            pattern = curation.api.numbered(found, int(pressed))
            tag = curation.api.make_a_slice(ctx, found, pattern)
            said = (
                f"Tagged {count(len(pattern.members), 'case')} as {tag}. It is gated from now on."
            )
            markup.rerun_saying("ok", said)
        if found.patterns:
            with st.popover("Let a model word the titles", icon=":material/edit:", type="tertiary"):
                model = choose_model(ctx, now, "titles")
                if controls.button("Ask it"):
                    with st.spinner("Asking…"):
                        new = curation.api.retitled(ctx, found, model()).patterns
                    titles |= {(found.subject, each.rule): each.title for each in new}
                    st.rerun()


def show_rescoring(ctx: Context, found: Failures) -> None:
    definition = suites.api.find(ctx, found.suite).definition
    form, result = st.columns([1, 2], gap="large")
    with form, st.container(border=True), frame.explained():
        names = list(definition.scoring) or ["task"]
        dimension = address.select("Dimension", "dimension", names, clears=["trial", "page"])
        judges = list(dict.fromkeys([*definition.judges, *store.judges.edited(ctx), "nli"]))
        trial = st.query_params.get("trial", "")
        trial = trial if trial and curation.api.source_of(ctx, trial) == found.run else ""
        shown = runs.browse.suite_of(ctx, trial).definition if trial else definition
        key = f"trial-{found.suite}-{dimension}-{trial}"
        read = choose_scorer(shown.scorer_of(dimension), judges, key, is_task=dimension == "task")
        rubric = st.text_area("Another rubric, if a model judges", key=f"rubric-{key}", height=68)
        if controls.button("Try it on the stored answers", type="primary"):
            new = curation.api.rescore(
                ctx, found.run, dimension=dimension, scorer=read(), rubric=rubric.strip()
            )
            address.go("failures", of=found.subject, view="rescore", dimension=dimension, trial=new)
    with result:
        if trial:
            _show_trial(ctx, found.suite, trial, dimension)
        else:
            markup.note(
                "This calls no target and changes nothing. It uses the expected answers as they "
                "are now, so it also shows what your mends did."
            )


def _show_trial(ctx: Context, suite: str, trial: str, dimension: str) -> None:
    job = jobs.lifecycle.latest(ctx, trial)
    if job is None or job.status == "done":
        flips = [e for e in curation.rescoring.flips(ctx, trial) if e.dimension == dimension]
        markup.notice("hold" if flips else "new", curation.rescoring.outcome(ctx, trial, dimension))
        _offer_keeping(ctx, suite, trial, dimension)
        if flips:
            case_table.show_cases(
                [each.case for each in flips],
                lambda cases: curation.api.rescored_rows(ctx, trial, cases, dimension),
                ["As it was scored", "As it would be"],
            )
    elif job.is_active:
        progress.follow([job.job])
    else:
        progress.show_stop(ctx, job)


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

    if controls.button(f"Keep the {markup.plain(tried.type)} scorer", icon=":material/save:"):
        written = json.dumps(tried.written(), ensure_ascii=False)
        said = f"The one that was tried, {written}, becomes the suite's scorer for {dimension}."
        controls.ask(said, "Keep it", keep)
