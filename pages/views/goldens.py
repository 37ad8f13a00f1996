"""Goldens: write a suite's prompt and cases, and try them on any provider."""

from contextlib import suppress
from functools import partial

import streamlit as st

from pages.parts import address, controls, frame, markup, progress
from pages.parts.connection import current_context
from pages.parts.goldens import upkeep_view
from pages.parts.goldens.case_form import show_case
from pages.parts.goldens.case_list import Desk, show_cases
from pages.parts.goldens.scoring_view import show_scoring
from pages.parts.settings import ask_to_erase
from slicewatch import erasure, jobs, store, suites
from slicewatch.context import Context
from slicewatch.model import limits
from slicewatch.model.errors import InputError, SlicewatchError
from slicewatch.model.phrases import count, file_stem
from slicewatch.model.run import IN_GIT

_VIEWS = {
    "cases": show_cases,
    "prompt": upkeep_view.show_prompt,
    "scoring": show_scoring,
    "lint": upkeep_view.show_lint,
    "drafts": upkeep_view.show_drafts,
    "import": upkeep_view.show_import,
    "export": upkeep_view.show_export,
}
_TITLES = {"lint": "Flaws"}
_WITHIN_A_VIEW = ["case", "page", "slice", "bucket", "status", "q", "dimension"]
_WITHIN_A_VIEW += ["of", "pattern", "count", "job"]


def _create_suite(ctx: Context) -> None:
    with st.form("new-suite", width=760):
        st.subheader("A new suite", anchor=False)
        name = st.text_input("Name", placeholder="support-answers")
        prompt = st.text_area(
            "Prompt", height=180, placeholder="Answer in one sentence: {{question}}"
        )
        markup.note(upkeep_view.PROMPT_HELP)
        if controls.submit("Create suite", type="primary"):
            with frame.explained():
                address.go("goldens", suite=suites.api.create(ctx, name, prompt), view="add")
    with st.expander("Or move over from promptfoo", width=760), frame.explained():
        _create_from_promptfoo(ctx)


def _create_from_promptfoo(ctx: Context) -> None:
    upload = st.file_uploader("Its YAML, or a table of its tests", ["yaml", "yml", "json", "csv"])
    markup.note('If it refers to other files, use "slicewatch suite from-promptfoo".')
    if upload is None:
        return
    name = st.text_input("Name of the suite", upload.name.rpartition(".")[0])
    if controls.button("Move it over"):
        found = suites.case_import.from_promptfoo(ctx, name, upload.name, upload.getvalue())
        said = f"Imported {count(len(found.suite.cases), 'case')}."
        Desk(ctx, found.suite).show_next(
            "\n".join([said, *(f"Left out: {e}" for e in found.left_out)])
        )


def _follow_file(ctx: Context, name: str) -> None:
    suites.history.follow_file(ctx, name)
    address.go("goldens", suite=name)


_EDITS_NAMED = 20


def _ask_to_write_back(ctx: Context, name: str) -> None:
    def write(ctx: Context) -> None:
        done = suites.write_back.write_own(ctx, name)
        markup.say_next("ok", f"{done.file} has {done.phrase}.")

    if (planned := suites.write_back.plan_own(ctx, name)).is_empty:
        raise InputError("The file has these cases already. For other edits, export the suite.")
    controls.ask(f"{planned.file} will have {planned.phrase}.", "Write it", write)


def _show_edits(ctx: Context, name: str, *, has_file: bool) -> None:
    edits = suites.write_back.edits_of(ctx, name)
    if not edits.lines:
        return
    label = f"Not yet in git: {len(edits.lines):,}"
    panel = st.popover(label, icon=":material/commit:", key=f"unsent-{name}", on_change="rerun")
    with panel:
        markup.note(f"{'; '.join(edits.lines[:_EDITS_NAMED])}. To take them, in any checkout:")
        st.code("slicewatch cases write-back SUITE.yaml --from URL", None, wrap_lines=True)
        markup.note("URL is this server, or the file of edits.")
        stem = file_stem(name)
        st.download_button("The edits", edits.content(), f"{stem}-edits.json", on_click="ignore")
        with suppress(SlicewatchError):  # writing them says why there can be no patch
            if has_file and panel.open:
                patch = suites.write_back.plan_own(ctx, name).as_a_patch()
                st.download_button("A patch for git", patch, f"{stem}.patch", on_click="ignore")


def _open(ctx: Context, name: str) -> Desk:
    with st.container(), frame.explained():  # a broken file must not hide what is stored
        suites.api.stored(ctx, name)
        if file := suites.history.file_left_behind(ctx, name):
            has_file, file = file != IN_GIT, file.replace(IN_GIT, "git")
            with st.container(horizontal=True, vertical_alignment="center"):
                markup.notice("new", f"These edits are not in {file}.")
                _show_edits(ctx, name, has_file=has_file)
                if has_file and controls.button("Write the cases to it"):
                    _ask_to_write_back(ctx, name)
                if controls.button("Use the file's version"):
                    said = f"The edits made here are set aside, and {file} counts again."
                    controls.ask(said, "Use the file", lambda ctx: _follow_file(ctx, name))
        elif suites.history.dropped_edits(ctx, name) and controls.button(
            "Bring the dropped edits back", icon=":material/undo:"
        ):
            suites.history.bring_edits_back(ctx, name)
            st.rerun()
    return Desk(ctx, store.suites.current(ctx, name))


def _offer_rename_and_delete(ctx: Context, name: str) -> None:
    key = f"suite-{name}-{controls.asked()}"
    with st.popover("Rename or delete", key=key), frame.explained():
        with st.form(f"rename-{name}", border=False):
            new = st.text_input("New name", name, limits.NAME_CHARACTERS)
            is_renamed = controls.submit("Rename")
        if is_renamed:
            address.go("goldens", suite=suites.renaming.rename(ctx, name, new))
        if controls.button("Delete this suite", icon=":material/delete:", type="tertiary"):
            cases = count(len(store.suites.current(ctx, name).cases), "case")
            erase = partial(erasure.api.delete, kind="suite", name=name)
            ask_to_erase(ctx, "Delete it", erase, f'"{name}" goes, with its {cases}.\n')


def _show(ctx: Context) -> None:
    names = store.suites.names(ctx)
    asked = st.query_params.get("view")
    if not names or asked == "new":
        _create_suite(ctx)
        return
    case = st.query_params.get("case")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = address.select_suite(names, ["view", *_WITHIN_A_VIEW])
        if case or asked == "add":
            view = None
            if st.button("All cases", icon=":material/arrow_back:"):
                address.go("goldens", suite=name)
        else:
            view = address.switch(
                "Show",
                "view",
                {each: _TITLES.get(each, each.capitalize()) for each in _VIEWS},
                clears=_WITHIN_A_VIEW,
            )
        st.space("stretch")
        if case and controls.button("Add a case", icon=":material/add:"):
            address.go("goldens", suite=name, view="add")
        if view:
            _offer_rename_and_delete(ctx, name)
        if view and controls.button("New suite", icon=":material/add:"):
            address.go("goldens", view="new")
    desk = _open(ctx, name)
    with st.container():
        if running := [job.job for job in jobs.lifecycle.active(ctx) if job.run]:
            progress.follow(running)
    if view:
        _VIEWS[view](desk)
    else:
        jobs.workers.warm_up(ctx, name)
        show_case(desk, desk.suite.case(case) if case else None)


_show(current_context())
