"""Failures' parts: the patterns, a review of each by keyboard, and another scorer's flips."""

from collections.abc import Callable, Sequence
from functools import partial

import streamlit as st

from pages.parts import address, case_table, controls, drafts, frame, markup, progress
from pages.parts.connection import note_press
from pages.parts.goldens.scoring_view import choose_scorer
from pages.parts.target_choice import choose_model
from slicewatch import curation, jobs, runs, scorers, store, suites
from slicewatch.context import Context
from slicewatch.curation.text import of_flips
from slicewatch.model import limits
from slicewatch.model.case import Case
from slicewatch.model.curation import WRONG_CASE, Failures, Note
from slicewatch.model.dimensions import BUILT_IN_SCORES
from slicewatch.model.errors import SlicewatchError
from slicewatch.model.hashing import digest
from slicewatch.model.phrases import count
from slicewatch.model.run import Sample
from slicewatch.runs.case_grid import Folded, GridRow

_KEYS = "123456789"
_MOST_RUNS = 8


@st.cache_resource(max_entries=8, show_spinner="Looking for patterns…")
def _found(_ctx: Context, subject: str, samples: int) -> Failures:
    return curation.api.find_failures(_ctx, subject)


def failures_of(ctx: Context, subject: str) -> Failures:
    """A run can gain samples, and is then read again."""
    is_a_run = not subject.startswith("rel-")
    return _found(ctx, subject, runs.api.get(ctx, subject, judges=False).samples if is_a_run else 0)


def show_patterns(ctx: Context, found: Failures) -> None:
    kept: Failures = st.session_state.get(key := f"retitled-{found.subject}", found)
    found = kept if kept.cases == found.cases else found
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
            markup.say_next("ok", said)
            st.rerun()
        if found.patterns:
            with st.popover("Let a model word the titles", icon=":material/edit:", type="tertiary"):
                model = choose_model(ctx, now, "titles")
                if controls.button("Ask it"):
                    with st.spinner("Asking…"):
                        st.session_state[key] = curation.api.retitled(ctx, found, model())
                    st.rerun()


def show_review(ctx: Context, found: Failures) -> None:
    cases, reader = _chosen_cases(found), runs.api.samples(ctx, found.run)
    if not cases:
        markup.note("Nothing failed here. On Runs, you can find any case and review it.")
        return
    case = st.query_params.get("case", cases[0])
    answers = sorted(
        reader.of_cases({reader.suite.case(case).id}), key=curation.failing.worst_first
    )
    notes = curation.api.notes_of(ctx, found.suite)
    _show_steps(cases, case)
    if not answers:
        markup.note("This run has no answer to this case.")
        return
    shown, desk = st.columns([3, 2], gap="large")
    with desk, st.container(border=True):
        sample = _choose_answer(answers)
        _show_desk(ctx, found, sample, notes)
    with shown:
        dimension = next((name for name, ok in sample.passes.items() if ok is False), "task")
        row = GridRow(reader.suite.by_id[case], [Folded([sample], dimension)])
        markup.show("cases.table", rows=[row], titles=["Answer"], opened=1)
        if st.session_state.get("mending") == (found.run, case):
            with st.container(border=True), frame.explained():
                _mend(ctx, found.suite, sample, dimension)
    _show_counts(ctx, found.suite, notes)


def _chosen_cases(found: Failures) -> list[str]:
    number = st.query_params.get("pattern", "")
    if number == "others":
        return [case for kind in found.others for case in kind.cases]
    if number.isdecimal():
        return list(curation.api.numbered(found, int(number[:9])).cases)
    asked = st.query_params.get("case")
    return [*found.cases, *([asked] if asked and asked not in found.cases else [])]


def _show_steps(cases: Sequence[str], case: str) -> None:
    at = cases.index(case) if case in cases else 0

    def go(step: int) -> None:
        """From the address, which an earlier key may have moved already."""
        now = st.query_params.get("case", cases[0])
        start = cases.index(now) if now in cases else 0
        st.query_params["case"] = cases[min(len(cases) - 1, max(0, start + step))]
        st.query_params.pop("repeat", None)

    with st.container(horizontal=True, vertical_alignment="center", key="steps"):
        st.button("Back", shortcut="K", on_click=go, args=(-1,), disabled=at == 0)
        st.button("Next", shortcut="J", on_click=go, args=(1,), disabled=at == len(cases) - 1)
        markup.note(f"Case {at + 1:,} of {len(cases):,}")


def _choose_answer(answers: Sequence[Sample]) -> Sample:
    named = {str(each.repeat): each for each in answers}
    if len(named) == 1:
        return answers[0]
    labels = {name: f"{each.repeat + 1}: {each.outcome}" for name, each in named.items()}
    return named[address.select("Answer", "repeat", [*named], show=labels.__getitem__)]


def _show_desk(ctx: Context, found: Failures, sample: Sample, notes: list[Note]) -> None:
    """Each control is bound to the sample on screen, so a quick key can't land on the next."""
    place = found.run, sample.case, sample.repeat
    own = next((n for n in notes if (n.run, n.case, n.repeat) == place), None)
    key, is_viewer = digest(list(place))[:12], ctx.actor.role != "admin"

    def save(category: str | None = None, text: str | None = None) -> None:
        try:
            curation.api.note(ctx, *place, category=category, text=text)
        except SlicewatchError as error:
            markup.say_next("error", error)

    def typed(field: str) -> Callable[[], None]:
        return lambda: save(**{field: st.session_state[f"review-{field}-{key}"]})

    def blame_the_case() -> None:
        save(category=WRONG_CASE)
        st.session_state["mending"] = place[:2]

    # In an order that stays, so that a key keeps its meaning while the page is open.
    known = st.session_state.setdefault(f"categories-{found.suite}", [])
    known += [n for n in curation.api.categories(notes) if n not in (*known, WRONG_CASE)]
    with st.container(horizontal=True):
        for at, name in enumerate(known):
            is_chosen = own is not None and own.category == name
            st.button(
                markup.plain(name),
                key=f"category-{at}-{key}",
                shortcut=_KEYS[at : at + 1] or None,
                type="primary" if is_chosen else "secondary",
                on_click=partial(save, category="" if is_chosen else name),
                disabled=is_viewer,
            )
        st.button(
            "The case is wrong",
            key=f"wrong-{key}",
            shortcut="W",
            type="primary" if own and own.category == WRONG_CASE else "secondary",
            on_click=blame_the_case,
            disabled=is_viewer,
        )
    for field, label, value, most in (
        ("category", "A new category (C)", "", 60),
        ("text", "Note (N)", own.note if own else "", limits.NOTE_CHARACTERS),
    ):
        name = f"review-{field}-{key}"
        st.text_input(label, value, most, key=name, on_change=typed(field), disabled=is_viewer)
    markup.note(f"Saved, by {own.author}." if own else "Enter saves, and so does each key.")


def _mend(ctx: Context, suite: str, sample: Sample, dimension: str) -> None:
    case = store.suites.current(ctx, suite).case(sample.case)
    draft = drafts.draft_of(case, "mend", suite, case.id)
    was: Case = draft.opened_on
    column = (
        f"expected:{dimension.lower()}" if dimension.lower() in was.expectations else "expected"
    )
    cells = suites.case_table.cells_of(was)
    for name in (*was.variables, column):
        label = "Expected" if name == column else markup.plain(name)
        cells[name] = st.text_area(label, cells.get(name, ""), height=68, **draft.widget(name))
    said = scorers.grading.without_reasoning(sample.output or "").strip()
    with st.container(horizontal=True):
        saving = controls.button("Save the case", type="primary", shortcut="Ctrl+S")
        taking = bool(said) and not sample.truncated and controls.button("Expect this answer")
        archiving = controls.button("Archive it", type="tertiary")
    if saving or taking:
        with draft.saving(case):
            suites.editing.save_case(
                ctx, suite, cells | ({column: said} if taking else {}), draft.replaces
            )
    elif archiving:
        suites.editing.archive_cases(ctx, suite, [case.id])
    else:
        return
    del st.session_state["mending"]
    done = "Archived" if archiving else "Mended"
    markup.say_next("ok", f"{done} {case.id}. This run keeps the case as it was.")
    st.rerun()


def _show_counts(ctx: Context, suite: str, notes: list[Note]) -> None:
    if counts := curation.api.categories(notes):
        st.header("Your categories", anchor=False)
        ids = list(dict.fromkeys(each.run for each in notes if each.category))[-_MOST_RUNS:]
        releases = {
            e.candidate_run: e.id for e in reversed(store.releases.newest_first(ctx, suite))
        }
        sides = [runs.api.get(ctx, each, judges=False) for each in ids]
        markup.show_linked("failures.categories", counts=counts, runs=sides, releases=releases)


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
    job = jobs.lifecycle.latest(ctx, trial)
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

    if controls.button("Keep this scorer", icon=":material/save:"):
        controls.ask(f"It takes the place of the suite's scorer for {dimension}.", "Keep it", keep)
