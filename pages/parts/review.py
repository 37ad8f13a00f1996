"""Reviewing failures one by one: a category, a note, or a mend of the case itself."""

from collections.abc import Sequence

import streamlit as st

from pages.parts import controls, drafts, frame, markup
from pages.parts.connection import current_context
from pages.parts.desk import Choice, Desk, Mark
from slicewatch import curation, runs, store, suites
from slicewatch.context import Context
from slicewatch.model.case import Case
from slicewatch.model.curation import WRONG_CASE, Failures, Note
from slicewatch.model.hashing import digest
from slicewatch.model.run import Sample
from slicewatch.runs.case_grid import Folded, GridRow

_KEYS = "123456789"
_MOST_RUNS, _CASES_AT_ONCE = 8, 25
_ABOUT = "Give each failure a category, to count what goes wrong. A key chooses one, and saves it."


def show_review(ctx: Context, found: Failures) -> None:
    number, asked = st.query_params.get("pattern", ""), st.query_params.get("case")
    if number == "others":
        cases = [case for kind in found.others for case in kind.cases]
    elif number.isdecimal():
        cases = list(curation.api.numbered(found, int(number[:9])).cases)
    else:
        cases = list(found.cases)
    if asked and asked not in cases:
        cases.append(runs.browse.suite_of(ctx, found.run).case(asked).id)
    if cases:
        _review(found.suite, found.run, cases)
    else:
        markup.note("Nothing failed here. On Runs, you can find any case and review it.")


@st.fragment
def _review(suite: str, run: str, cases: Sequence[str]) -> None:
    ctx = current_context()
    reader = runs.api.samples(ctx, run)

    def notes() -> dict[str, Note]:
        return {each.case: each for each in store.curation.notes_of(ctx, suite) if each.run == run}

    def answers(case: str) -> list[Sample]:
        return sorted(reader.of_cases({case}), key=curation.failing.worst_first)

    def view_of(case: str) -> str:
        own = answers(case)
        row = GridRow(reader.suite.by_id[case], [Folded(own, _failed_in(own))])
        return markup.render("cases.table", {"rows": [row], "titles": ["Answer"], "opened": 1})

    def save(marks: dict[str, Mark]) -> None:
        known = notes()
        for case, mark in marks.items():
            repeat = next((each.repeat for each in (known.get(case), *answers(case)) if each), 0)
            curation.api.note(ctx, run, case, repeat, category=mark.value, text=mark.note)

    names = [*curation.api.categories(store.curation.notes_of(ctx, suite))]
    names = [each for each in names if each != WRONG_CASE]
    case = Desk(
        name=digest([run, ctx.actor.name])[:16],
        parameter="case",
        ids=cases,
        start=cases[0],
        choices=[
            *(Choice(_KEYS[at : at + 1], name, name) for at, name in enumerate(names)),
            Choice("w", WRONG_CASE, "The case is wrong"),
        ],
        about=_ABOUT,
        is_labelling=False,
        may_mark=ctx.actor.role == "admin",
        most_at_once=_CASES_AT_ONCE,
        view_of=view_of,
        read=lambda: {case: Mark(each.category, each.note) for case, each in notes().items()},
        save=save,
    ).show()
    with st.container(), frame.explained():
        own = notes().get(case or "")
        if own and own.category == WRONG_CASE and ctx.actor.role == "admin":
            _mend(ctx, suite, run, answers(own.case))
    _show_counts(ctx, suite)


def _failed_in(answers: Sequence[Sample]) -> str:
    failed = (name for each in answers for name, ok in each.passes.items() if ok is False)
    return next(failed, "task")


def _mend(ctx: Context, suite: str, run: str, answers: Sequence[Sample]) -> None:
    sample, dimension = answers[0], _failed_in(answers)
    if (case := store.suites.current(ctx, suite).by_id.get(sample.case)) is None:
        markup.note(f"{sample.case} is archived. Goldens can restore it.")
        return
    draft = drafts.draft_of(case, "mend", suite, case.id)
    was: Case = draft.opened_on
    column, cells = suites.editing.expected_column(was, dimension), suites.case_table.cells_of(was)
    with st.container(border=True):
        markup.show("common.heading", title=f"Mend {case.id}")
        for name in (*was.variables, column):
            label = "Expected" if name == column else markup.plain(name)
            cells[name] = st.text_area(label, cells.get(name, ""), height=68, **draft.widget(name))
        with st.container(horizontal=True):
            # guard.js presses it on Ctrl+S, once the field has sent its text.
            saving = controls.button(
                "Save the case (Ctrl+S)", type="primary", key=f"ctrl-s-{draft.key}"
            )
            has_one = sample.output is not None and not sample.truncated
            taking = has_one and controls.button("Expect this answer", key=f"take-{draft.key}")
            archiving = controls.button("Archive it", type="tertiary", key=f"drop-{draft.key}")
        draft.offer_discarding()
    if saving and cells == suites.case_table.cells_of(case) | {column: case.expected_in(dimension)}:
        markup.notice("new", "Nothing is changed yet. Edit the case, and save it.")
        return
    if not (saving or taking or archiving):
        return
    with draft.saving(case):
        if saving:
            suites.editing.save_case(ctx, suite, cells, draft.replaces)
        elif taking:
            suites.editing.accept_output(
                ctx, run, case.id, sample.repeat, dimension, draft.replaces
            )
        else:
            suites.editing.archive_cases(ctx, suite, [case.id])
    done = "Archived" if archiving else "Mended"
    markup.rerun_saying("ok", f"{done} {case.id}. This run keeps the case as it was.")


def _show_counts(ctx: Context, suite: str) -> None:
    notes = store.curation.notes_of(ctx, suite)
    if counts := curation.api.categories(notes):
        st.header("Your categories", anchor=False)
        ids = list(dict.fromkeys(each.run for each in notes if each.category))[-_MOST_RUNS:]
        decided = {e.candidate_run: e.id for e in reversed(store.releases.newest_first(ctx, suite))}
        sides = [runs.api.get(ctx, each, judges=False) for each in ids]
        markup.show_linked("failures.categories", counts=counts, runs=sides, releases=decided)
