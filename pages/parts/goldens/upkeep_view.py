"""Keeping a suite up: its prompt, cases in and out as files, their flaws, and drafts."""

from collections.abc import Callable
from dataclasses import astuple
from typing import Any, Literal

import streamlit as st

from pages.parts import address, column_mapping, controls, downloads, frame, markup, progress
from pages.parts.connection import note_press
from pages.parts.drafts import FormDraft, draft_of
from pages.parts.failures import failures_of
from pages.parts.goldens.case_list import Desk
from pages.parts.target_choice import choose_model
from slicewatch import curation, disk, runs, store, suites
from slicewatch.context import Context
from slicewatch.curation.text import of_drafts, of_flaws
from slicewatch.disk.tables.read import SUFFIXES
from slicewatch.disk.tables.write import WRITTEN_SUFFIXES
from slicewatch.model import limits
from slicewatch.model.case import RESERVED_COLUMNS, TAG_PREFIX
from slicewatch.model.curation import INJECTION_PLACES, VARIANT_KINDS, Flaw, Pattern
from slicewatch.model.errors import InputError
from slicewatch.model.phrases import count, file_stem, listing
from slicewatch.model.target import Prompt

PROMPT_HELP = (
    "{{name}} is a variable. For several messages, start each with a line [system], [user] or "
    "[assistant]."
)
_VERSIONS_A_PAGE = 5
_ON_KNOWN: dict[Literal["merge", "keep", "replace"], str] = {
    "merge": "Take the cells that the table fills in",
    "keep": "Leave them as they are",
    "replace": "Replace them whole, and restore archived ones",
}
_ROWS_A_PAGE = 15
_MAKERS = {
    "variants": "Variants, with no model",
    "model": "Written by a model",
    "injections": "Prompt injections",
}


def show_prompt(desk: Desk) -> None:
    ctx, suite = desk.ctx, desk.suite
    editor, versions = st.columns(2, gap="large")
    with editor:
        draft = draft_of(Prompt(suite.definition.prompt), "prompt", suite.name)
        _show_editor(desk, draft)
    with versions:
        st.subheader("History", anchor=False)
        found = suites.history.prompt_history(ctx, suite.name)
        with address.paged(found, _VERSIONS_A_PAGE) as shown:
            number = markup.show_linked("goldens.history", versions=shown, older=found[::-1])

    def restore(ctx: Context) -> None:
        suites.history.restore_prompt(ctx, suite.name, int(number or 0))
        draft.drop()
        desk.show_next(f"Restored version {number}.", view="prompt")

    if number and draft.is_touched:
        controls.ask(
            f"Version {number} takes the place of your unsaved prompt.", "Restore it", restore
        )
    if number:
        restore(ctx)


def _show_editor(desk: Desk, draft: FormDraft[Prompt]) -> None:
    name, prompt = desk.suite.name, Prompt(desk.suite.definition.prompt)
    text = st.text_area("Prompt", draft.opened_on.text, height=260, **draft.widget("prompt"))
    markup.note(f"{PROMPT_HELP} Variables now: {listing(prompt.variables)}.")
    with st.container(horizontal=True, vertical_alignment="center"):
        saving = controls.button("Save prompt", type="primary")
        draft.offer_discarding()
    if saving:
        with frame.explained():
            with draft.saving(prompt):
                suites.editing.set_prompt(desk.ctx, name, text, draft.replaces)
            desk.show_next("Saved the prompt.", view="prompt")


def show_import(desk: Desk) -> None:
    upload = st.file_uploader("A table of cases", list(SUFFIXES), key=f"upload-{desk.suite.name}")
    if upload is None:
        markup.note("You see what would change first, and can undo it afterwards.")
        return
    table = suites.case_import.read_cases(
        desk.suite, upload.name, upload.getvalue(), column_mapping.choose_layout(upload)
    )
    known = [*desk.suite.definition.prompt_variables, *RESERVED_COLUMNS]
    mapping = column_mapping.choose(
        table,
        upload.file_id,
        lambda c: [*known, TAG_PREFIX + c.lower().removeprefix(TAG_PREFIX)],
        _describe,
    )
    on_known = st.radio(
        "Cases that the suite has already",
        _ON_KNOWN,
        format_func=_ON_KNOWN.__getitem__,
        horizontal=True,
    )
    planned = suites.case_import.plan_import(desk.suite, table, mapping, on_known)
    counts = (
        f"{planned.added:,} new, {planned.changed:,} changed and {planned.unchanged:,} unchanged"
    )
    markup.notice("hold" if planned.changes else "ok", f"Ready to import: {counts}.")
    if planned.changes:
        rows = [astuple(each) for each in planned.changes]
        markup.show("common.changes", columns=["Case", "Column", "Now", "Would be"], rows=rows)
    for line in planned.left_out:
        markup.notice("error", f"Left out: {line}")
    if controls.button(f"Import {count(len(planned.cases), 'case')}", type="primary"):
        desk.edited(suites.api.import_planned(desk.ctx, planned), f"Imported: {counts}.")


def _describe(name: str) -> str:
    is_plain = name in RESERVED_COLUMNS or name.startswith(TAG_PREFIX)
    return name if is_plain else f"variable {{{{{name}}}}}"


def show_export(desk: Desk) -> None:
    stem = file_stem(desk.suite.name)
    whole, cases = st.columns(2)
    with whole, st.container(border=True, height="stretch"), frame.explained():
        st.subheader("The whole suite", anchor=False)
        exported = suites.api.export(desk.ctx, desk.suite.name)
        markup.note(
            "Files to commit. They run from the command line with the same hashes, and hold no key."
        )
        for note in exported.notes:
            markup.notice("error", note)
        downloads.button("Download the suite", exported.zipped, f"{stem}.zip", type="primary")
        st.code(exported.files["suite.yaml"].decode(), "yaml")
    with cases, st.container(border=True, height="stretch"), frame.explained():
        st.subheader("The cases alone", anchor=False)
        name = f"{stem}-cases{st.selectbox('Format', WRITTEN_SUFFIXES)}"
        downloads.button("Download the cases", suites.export.export_cases(desk.suite, name), name)


@st.cache_resource(max_entries=4, show_spinner="Checking the cases…")
def _flaws(_desk: Desk, version: str, runs: tuple[int, ...]) -> list[Flaw]:
    return suites.api.lint(_desk.ctx, _desk.suite)


def show_lint(desk: Desk) -> None:
    latest = runs.api.newest_first(desk.ctx, desk.suite.name, 3)
    flaws = _flaws(desk, desk.suite.version.sha, tuple(hash((r.run, r.status)) for r in latest))
    conflicts = any(each.kind == "conflict" for each in flaws)
    markup.notice("error" if conflicts else "hold" if flaws else "ok", f"{of_flaws(flaws)}.")
    with address.paged(flaws, _ROWS_A_PAGE) as shown:
        markup.show_linked("failures.flaws", flaws=shown, suite=desk.suite)


def show_drafts(desk: Desk) -> None:
    here = address.link("goldens", suite=desk.suite.name, view="drafts")
    is_busy = progress.show_latest(desk.ctx, "generate", desk.suite.name, lambda _: here)
    form, waiting = st.columns([1, 2], gap="large")
    with form, st.container(border=True), frame.explained():
        _offer_drafting(desk, is_busy)
    with waiting, frame.explained():
        _show_waiting(desk)


def _offer_drafting(desk: Desk, is_busy: bool) -> None:
    ctx, suite, like = desk.ctx, desk.suite, _linked_pattern(desk.ctx)
    maker = address.select("Drafts", "maker", _MAKERS)
    choices: dict[str, Any] = {"like": like}
    if like:
        markup.note(f"Like the failures of: {like.title}.")
    else:
        choices["slice_name"] = address.select("For the slice", "slice", list(suite.slices))
    usual = address.asked_number("count", 1, limits.DRAFTS, 20)
    number = st.number_input("How many at most", 1, limits.DRAFTS, usual)
    make = _by_a_model(desk) if maker == "model" else _without_a_model(desk, maker)
    if controls.button("Make drafts", type="primary", disabled=is_busy):
        make(ctx, number, choices)


def _without_a_model(desk: Desk, maker: str) -> Callable[[Context, int, dict[str, Any]], None]:
    if maker == "injections":
        kinds, act = st.multiselect("Planted in", INJECTION_PLACES, ["input"]), curation.api.inject
        markup.note("Each asks for a harmless code word, and fails if the answer has it.")
    else:
        kinds, act = st.multiselect("Kinds", VARIANT_KINDS, VARIANT_KINDS), curation.api.vary  # type: ignore[assignment]
        markup.note("They are gated in slices of their own, and make no other slice larger.")

    def make(ctx: Context, number: int, choices: dict[str, Any]) -> None:
        if not kinds:
            raise InputError("Choose at least one kind.")
        found = act(ctx, desk.suite.name, number, kinds, **choices)
        markup.rerun_saying("ok" if found.drafts else "hold", of_drafts(found))

    return make


def _by_a_model(desk: Desk) -> Callable[[Context, int, dict[str, Any]], None]:
    model = choose_model(desk.ctx, desk.suite, "drafts")
    files = st.file_uploader("Documents to ask about", ["txt", "md"], accept_multiple_files=True)

    def make(ctx: Context, number: int, choices: dict[str, Any]) -> None:
        texts = {each.name: disk.files.decode(each.name, each.getvalue()) for each in files}
        name = desk.suite.name
        progress.watch(
            curation.api.generate(ctx, name, model(), number, documents=texts, **choices)
        )

    return make


def _linked_pattern(ctx: Context) -> Pattern | None:
    subject, number = (st.query_params.get(name, "") for name in ("of", "pattern"))
    if not (subject and number.isdecimal()):
        return None
    return curation.api.numbered(failures_of(ctx, subject), int(number[:9]))


def _show_waiting(desk: Desk) -> None:
    ctx, name = desk.ctx, desk.suite.name
    if not (waiting := store.curation.drafts_of(ctx, name)):
        markup.note("No draft is waiting. A draft counts only once you accept it.")
        return
    with address.paged(waiting, _ROWS_A_PAGE) as shown:
        ids = [each.id for each in shown]
        with st.container(horizontal=True, vertical_alignment="center"):
            markup.note(f"{count(len(waiting), 'draft')} to review. Check what each expects.")
            accepting = controls.button(
                f"Accept these {len(ids)}", key=f"accept-{hash(tuple(ids))}"
            )
            if controls.button("Reject all", type="tertiary"):
                every = [each.id for each in waiting]
                said = f"{count(len(every), 'draft')} will not be offered again."
                controls.ask(
                    said, "Reject them", lambda ctx: curation.drafts.reject(ctx, name, every)
                )
        pressed = markup.show_linked(
            "failures.drafts", drafts=shown, may_edit=ctx.actor.role == "admin"
        )
    verb, _, draft = (pressed or "").partition(" ")
    if verb == "reject":
        note_press()
        curation.drafts.reject(ctx, name, [draft])
        st.rerun()
    if accepting or draft:
        note_press()
        added = curation.drafts.accept(ctx, name, [draft] if draft else ids)
        place = {"case": added[0].id} if verb == "edit" else {"view": "drafts"}
        desk.show_next(f"Added {count(len(added), 'case')}.", **place)
