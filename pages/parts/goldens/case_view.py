"""One case: its form beside its last result."""

import streamlit as st

from pages.parts import controls, drafts, frame, markup
from pages.parts.goldens.case_form import case_form
from pages.parts.goldens.desk import Desk
from pages.parts.target_choice import choose_target
from slicewatch import runs, scorers, suites
from slicewatch.model.case import Case


def show_case(desk: Desk, case: Case | None) -> None:
    """Without a case, the form adds one."""
    draft = drafts.draft_of(case or Case(id=""), "case", desk.suite.name, case.id if case else "")
    form, result = st.columns(2, gap="large")
    with form:
        st.subheader("Edit the case" if case else "Add a case", anchor=False)
        read_cells = case_form(desk.suite, draft)
    with result:
        with st.container(horizontal=True):
            target = choose_target(desk.ctx, desk.suite, "goldens")
        with frame.explained(), st.container(horizontal=True):
            running = controls.button("Save and run", type="primary", icon=":material/play_arrow:")
            saving = controls.button("Save", icon=":material/check:")
            if case:
                _offer_copy_and_archive(desk, case)
            if running or saving:
                if running:
                    target.confirmed()
                with draft.saving(case or draft.replaces):
                    replaced = draft.replaces if case else None
                    saved = suites.editing.save_case(
                        desk.ctx, desk.suite.name, read_cells(), replaced
                    )
                if running:
                    with frame.said_next():
                        desk.launch(target, [saved.id])
                desk.go("" if running else "Saved.", case=saved.id)
        draft.offer_discarding()
        if case:
            _show_result(desk, case, draft)


def _offer_copy_and_archive(desk: Desk, case: Case) -> None:
    advice = "Copies the case as it was last saved."
    if controls.button("Duplicate", type="tertiary", icon=":material/content_copy:", help=advice):
        copy = suites.api.duplicate_case(desk.ctx, desk.suite.name, case.id)
        desk.go("This is the copy.", case=copy)
    if controls.button("Archive", type="tertiary", icon=":material/archive:"):
        after = suites.editing.archive_cases(desk.ctx, desk.suite.name, [case.id])
        desk.edited(after, 'Archived. The status "archived" shows it.')


def _show_result(desk: Desk, case: Case, draft: drafts.Draft[Case]) -> None:
    ctx, suite = desk.ctx, desk.suite
    for run in runs.api.newest_first(ctx, suite.name, limit=1):
        if run.status == "stopped" and not run.errors:
            markup.notice("stopped", f"The last run stopped: {run.stop_reason}")
    last = suites.status.statuses(ctx, suite)[case.id]
    if last.run is None or last.word == "running":
        markup.show("goldens.waiting", word=last.word)
        return
    sample = suites.status.telling_samples(ctx, last.run, {case.id})[case.id]
    by_cosine = [check.type for check in suite.definition.checks(case, "task")] == ["cosine"]
    markup.show_linked(
        "goldens.result",
        case=case,
        sample=sample,
        run=runs.api.get(ctx, last.run, judges=False),
        outdated=suites.status.edited_since(ctx, suite, case.id, last.run),
        measure="Similarity" if by_cosine else "Score",
    )
    differs = scorers.grading.without_reasoning(sample.output or "").strip() not in (
        "",
        case.expected,
    )
    advice = "Save or discard your changes first." if draft.is_touched else None
    if differs and controls.button(
        "Accept as the expected output",
        icon=":material/done_all:",
        disabled=draft.is_touched,
        help=advice,
    ):
        with frame.explained():
            suites.editing.accept_output(ctx, last.run, case.id, sample.repeat)
            draft.drop()
            desk.go("That answer is now the expected output.", case=case.id)
