"""What is wrong with the cases, and drafts of new ones."""

from collections.abc import Callable
from typing import Any

import streamlit as st

from pages.parts import address, confirm, controls, frame, jobs, markup
from pages.parts.connection import note_press
from pages.parts.failures.pattern_view import failures_of
from pages.parts.goldens.desk import Desk
from pages.parts.target_choice import choose_model
from slicewatch import curation, disk, runs, store, suites
from slicewatch.context import Context
from slicewatch.curation.text import of_drafts, of_flaws
from slicewatch.model import limits
from slicewatch.model.curation import VARIANT_KINDS, Flaw, Pattern
from slicewatch.model.errors import InputError
from slicewatch.model.phrases import count

_ROWS_A_PAGE = 15
_MAKERS = {"variants": "Variants, with no model", "model": "Written by a model"}


@st.cache_resource(max_entries=4, show_spinner="Checking the cases…")
def _flaws(_desk: Desk, version: str, runs: tuple[int, ...]) -> list[Flaw]:
    return suites.api.lint(_desk.ctx, _desk.suite)


def show_lint(desk: Desk) -> None:
    latest = runs.api.newest_first(desk.ctx, desk.suite.name, 3)
    flaws = _flaws(desk, desk.suite.version.sha, tuple(hash((r.run, r.status)) for r in latest))
    conflicts = any(each.kind == "conflict" for each in flaws)
    markup.notice("error" if conflicts else "hold" if flaws else "ok", f"{of_flaws(flaws)}.")
    shown, page_buttons = address.paged(flaws, _ROWS_A_PAGE, "page")
    markup.show_linked("failures.flaws", flaws=shown, suite=desk.suite)
    page_buttons()


def show_drafts(desk: Desk) -> None:
    here = address.link("goldens", suite=desk.suite.name, view="drafts")
    is_busy = jobs.show_latest(desk.ctx, "generate", desk.suite.name, lambda _: here)
    form, waiting = st.columns([1, 2], gap="large")
    with form, st.container(border=True), frame.explained():
        _offer_drafting(desk, is_busy)
    with waiting, frame.explained():
        _show_waiting(desk)


def _offer_drafting(desk: Desk, is_busy: bool) -> None:
    ctx, suite, like = desk.ctx, desk.suite, _linked_pattern(desk.ctx)
    maker = address.select("Drafts", "maker", [*_MAKERS], show=_MAKERS.__getitem__)
    choices: dict[str, Any] = {"like": like}
    if like:
        markup.note(f"Like the failures of: {like.title}.")
    else:
        choices["slice_name"] = address.select("For the slice", "slice", list(suite.slices))
    asked = st.query_params.get("count", "")
    usual = min(limits.DRAFTS, max(1, int(asked[:9]))) if asked.isdecimal() else 20
    number = st.number_input("How many at most", 1, limits.DRAFTS, usual)
    make = _by_a_model(desk) if maker == "model" else _as_variants(desk)
    if controls.button("Make drafts", type="primary", disabled=is_busy):
        make(ctx, number, choices)


def _as_variants(desk: Desk) -> Callable[[Context, int, dict[str, Any]], None]:
    kinds = st.multiselect("Kinds", VARIANT_KINDS, VARIANT_KINDS)
    markup.note("They are gated in slices of their own, and make no other slice larger.")

    def make(ctx: Context, number: int, choices: dict[str, Any]) -> None:
        if not kinds:
            raise InputError("Choose at least one kind.")
        found = curation.api.vary(ctx, desk.suite.name, number, kinds, **choices)
        markup.say_next("ok" if found.drafts else "hold", of_drafts(found))
        st.rerun()

    return make


def _by_a_model(desk: Desk) -> Callable[[Context, int, dict[str, Any]], None]:
    model = choose_model(desk.ctx, desk.suite, "drafts")
    files = st.file_uploader("Documents to ask about", ["txt", "md"], accept_multiple_files=True)

    def make(ctx: Context, number: int, choices: dict[str, Any]) -> None:
        texts = {each.name: disk.files.decode(each.name, each.getvalue()) for each in files}
        name = desk.suite.name
        jobs.watch(curation.api.generate(ctx, name, model(), number, documents=texts, **choices))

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
    shown, page_buttons = address.paged(waiting, _ROWS_A_PAGE, "page")
    ids = [each.id for each in shown]
    with st.container(horizontal=True, vertical_alignment="center"):
        markup.note(f"{count(len(waiting), 'draft')} to review. Check what each expects.")
        accepting = controls.button(f"Accept these {len(ids)}", key=f"accept-{hash(tuple(ids))}")
        if controls.button("Reject all", type="tertiary"):
            every = [each.id for each in waiting]
            said = f"{count(len(every), 'draft')} will not be offered again."
            confirm.ask(said, "Reject them", lambda ctx: curation.drafts.reject(ctx, name, every))
    pressed = markup.show_linked(
        "failures.drafts", drafts=shown, may_edit=ctx.actor.role == "admin"
    )
    page_buttons()
    verb, _, draft = (pressed or "").partition(" ")
    if verb == "reject":
        note_press()
        curation.drafts.reject(ctx, name, [draft])
        st.rerun()
    if accepting or draft:
        note_press()
        added = curation.drafts.accept(ctx, name, [draft] if draft else ids)
        place = {"case": added[0].id} if verb == "edit" else {"view": "drafts"}
        desk.go(f"Added {count(len(added), 'case')}.", **place)
