"""A suite's prompt with its history, and how its cases are scored."""

from typing import Any

import streamlit as st

from pages.parts import address, frame, markup
from pages.parts.goldens.case_form import HINTS, TYPES
from pages.parts.goldens.desk import Desk
from slicewatch.goldens import editing, history
from slicewatch.phrases import listing
from slicewatch.suites.prompt import Prompt

PROMPT_HELP = (
    "{{name}} is a variable. For several messages, start each with a line [system], [user] or "
    "[assistant]."
)
_VERSIONS_A_PAGE = 5


def show_prompt(desk: Desk) -> None:
    store, suite = desk.store, desk.suite
    prompt = Prompt(suite.definition.prompt)
    editor, versions = st.columns(2, gap="large")
    with editor:
        text = st.text_area(
            "Prompt", prompt.text, height=260, key=f"prompt-{suite.name}-{prompt.version.sha}"
        )
        markup.note(f"{PROMPT_HELP} Variables now: {listing(prompt.variables)}.")
        if st.button("Save prompt", type="primary"):
            with frame.explained():
                editing.set_prompt(store, suite.name, text)
                desk.go("Saved the prompt.", view="prompt")
        _show_scoring(desk)
    with versions:
        st.subheader("History", anchor=False)
        found = history.prompt_history(store, suite.name)
        shown, page_buttons = address.paged(found, _VERSIONS_A_PAGE, "page")
        number = markup.show_linked("goldens.history", versions=shown, older=found[::-1])
        page_buttons()
        if number:
            with frame.explained():
                history.restore_prompt(store, suite.name, int(number))
                desk.go(f"Restored version {number}.", view="prompt")


def _show_scoring(desk: Desk) -> None:
    definition = desk.suite.definition
    usual = definition.scorers.task
    old = usual.document() if usual else {"type": "cosine"}
    options = list(dict.fromkeys([*TYPES, old["type"]]))
    st.subheader("For cases without a scorer of their own", anchor=False)
    with st.container(horizontal=True):
        kind = st.selectbox("Scorer", options, options.index(old["type"]))
        threshold = st.number_input("Threshold", 0.0, 1.0, usual.threshold if usual else 0.85, 0.01)
    scorer: dict[str, Any] = (old if kind == old["type"] else {"type": kind}) | {
        "threshold": round(threshold, 6)
    }
    if kind == "judge":
        hint = "provider/model. Default: the run's own"
        model = st.text_input("The judge's model", str(scorer.get("model", "")), placeholder=hint)
        scorer["model"] = model.strip() or None
    if kind in HINTS:
        markup.note(HINTS[kind])
    length_tag = st.checkbox("Tag each case as length=short, medium or long", definition.length_tag)
    if st.button("Save scoring"):
        with frame.explained():
            editing.set_task_scorer(desk.store, desk.suite.name, scorer)
            editing.set_length_tag(desk.store, desk.suite.name, length_tag)
            desk.go("Saved the scoring.", view="prompt")
