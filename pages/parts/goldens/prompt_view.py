"""A suite's prompt with its history."""

import streamlit as st

from pages.parts import address, confirm, controls, drafts, frame, markup
from pages.parts.goldens.desk import Desk
from slicewatch import suites
from slicewatch.context import Context
from slicewatch.model.phrases import listing
from slicewatch.model.target import Prompt

PROMPT_HELP = (
    "{{name}} is a variable. For several messages, start each with a line [system], [user] or "
    "[assistant]."
)
_VERSIONS_A_PAGE = 5


def show_prompt(desk: Desk) -> None:
    ctx, suite = desk.ctx, desk.suite
    editor, versions = st.columns(2, gap="large")
    with editor:
        draft = drafts.draft_of(Prompt(suite.definition.prompt), "prompt", suite.name)
        _show_editor(desk, draft)
    with versions:
        st.subheader("History", anchor=False)
        found = suites.history.prompt_history(ctx, suite.name)
        shown, page_buttons = address.paged(found, _VERSIONS_A_PAGE, "page")
        number = markup.show_linked("goldens.history", versions=shown, older=found[::-1])
        page_buttons()

    def restore(ctx: Context) -> None:
        suites.history.restore_prompt(ctx, suite.name, int(number or 0))
        draft.drop()
        desk.go(f"Restored version {number}.", view="prompt")

    if number and draft.is_touched:
        confirm.ask(
            f"Version {number} takes the place of your unsaved prompt.", "Restore it", restore
        )
    if number:
        restore(ctx)


def _show_editor(desk: Desk, draft: drafts.Draft[Prompt]) -> None:
    name, prompt = desk.suite.name, Prompt(desk.suite.definition.prompt)
    text = st.text_area("Prompt", draft.opened_on.text, height=260, **draft.widget("prompt"))
    markup.note(f"{PROMPT_HELP} Variables now: {listing(prompt.variables)}.")
    with st.container(horizontal=True, vertical_alignment="center"):
        saving = controls.button("Save prompt", type="primary")
        draft.offer_discarding()
    if saving:
        with frame.explained():
            with draft.saving(prompt):
                saved = suites.editing.set_prompt(desk.ctx, name, text, draft.replaces)
            new = Prompt(saved.definition.prompt)
            doubt = saved.unfilled_in(new) or saved.doubt_about(new)
            markup.say_next("hold" if doubt else "ok", f"Saved the prompt. {doubt or ''}")
            desk.go(view="prompt")
