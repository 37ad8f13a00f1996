"""A suite's prompt with its history, and how its cases are scored."""

from typing import Any

import streamlit as st

from pages.parts import address, controls, drafts, frame, markup
from pages.parts.goldens.case_form import HINTS, TYPES
from pages.parts.goldens.desk import Desk
from slicewatch import services
from slicewatch.model.dimensions import SCORED_DIMENSIONS
from slicewatch.model.phrases import listing
from slicewatch.model.prompt import Prompt
from slicewatch.model.scorer import Scorer
from slicewatch.services.judges import SIMILARITY, Judge

PROMPT_HELP = (
    "{{name}} is a variable. For several messages, start each with a line [system], [user] or "
    "[assistant]."
)
_VERSIONS_A_PAGE = 5


def show_prompt(desk: Desk) -> None:
    ctx, suite = desk.ctx, desk.suite
    editor, versions = st.columns(2, gap="large")
    with editor:
        _show_editor(desk)
        _show_scoring(desk)
    with versions:
        st.subheader("History", anchor=False)
        found = services.suites.prompt_history(ctx, suite.name)
        shown, page_buttons = address.paged(found, _VERSIONS_A_PAGE, "page")
        number = markup.show_linked("goldens.history", versions=shown, older=found[::-1])
        page_buttons()
        if number:
            with frame.explained():
                services.suites.restore_prompt(ctx, suite.name, int(number))
                _unsaved().pop(suite.name, None)
                desk.go(f"Restored version {number}.", view="prompt")


def _unsaved() -> dict[str, drafts.Draft[Prompt]]:
    """By suite. Unlike other drafts they outlast their view, for a look at the cases."""
    unsaved: dict[str, drafts.Draft[Prompt]] = st.session_state.setdefault("unsaved prompts", {})
    return unsaved


def _show_editor(desk: Desk) -> None:
    name, prompt = desk.suite.name, Prompt(desk.suite.definition.prompt)
    draft = _unsaved().get(name) or drafts.draft_of(prompt)
    key = f"prompt-{draft.key}"

    def keep() -> None:
        draft.values["text"] = st.session_state[key]
        _unsaved()[name] = draft

    typed = draft.values.get("text", draft.opened_on.text)
    text = st.text_area("Prompt", typed, height=260, key=key, on_change=keep)
    markup.note(f"{PROMPT_HELP} Variables now: {listing(prompt.variables)}.")
    with st.container(horizontal=True):
        saving = controls.button("Save prompt", type="primary")
        if text != prompt.text and st.button("Discard unsaved changes", type="tertiary"):
            _unsaved().pop(name, None)
            desk.go(view="prompt")
    if saving:
        with frame.explained(), draft.saving(prompt):
            saved = services.suites.set_prompt(desk.ctx, name, text, draft.replaces)
            _unsaved().pop(name, None)
            unfilled = saved.unfilled_in(Prompt(saved.definition.prompt))
            markup.say_next("hold" if unfilled else "ok", f"Saved the prompt. {unfilled or ''}")
            desk.go(view="prompt")


def _show_scoring(desk: Desk) -> None:
    ctx, definition = desk.ctx, desk.suite.definition
    judges = list(dict.fromkeys([*definition.judges, *services.judges.edited(ctx), "nli"]))
    st.subheader("Scoring", anchor=False)
    chosen = {"task": _task_scorer(definition.scorers.task, judges)}
    with st.container(horizontal=True):
        for dimension in (name for name in SCORED_DIMENSIONS if name != "task"):
            chosen[dimension] = _judge_for(
                dimension, getattr(definition.scorers, dimension), judges
            )
    length_tag = st.checkbox("Tag each case as length=short, medium or long", definition.length_tag)
    if controls.button("Save scoring"):
        with frame.explained():
            for dimension, scorer in chosen.items():
                services.suites.set_scorer(ctx, definition.name, scorer, dimension)
            services.suites.set_length_tag(ctx, definition.name, length_tag)
            desk.go("Saved the scoring.", view="prompt")


def _task_scorer(usual: Scorer | None, judges: list[str]) -> dict[str, Any] | None:
    old = usual.document() if usual else {"type": "cosine"}
    options = list(dict.fromkeys([*TYPES, old["type"]]))
    with st.container(horizontal=True):
        kind = st.selectbox(
            "Scorer",
            options,
            options.index(old["type"]),
            help="For cases without one of their own.",
        )
        scorer: dict[str, Any] = dict(old) if kind == old["type"] else {"type": kind}
        if kind == "judge":
            named = scorer.get("judge", SIMILARITY)
            names = list(dict.fromkeys([SIMILARITY, *judges, named]))
            scorer["judge"] = st.selectbox("Judge", names, names.index(named))
        if scorer.get("judge", SIMILARITY) != SIMILARITY:
            return scorer  # it has its own model and pass mark
        threshold = st.number_input("Threshold", 0.0, 1.0, usual.threshold if usual else 0.85, 0.01)
    if kind == "judge":
        hint = "provider/model. Default: the run's own"
        model = st.text_input("The judge's model", str(scorer.get("model", "")), placeholder=hint)
        scorer["model"] = model.strip() or None
    if kind in HINTS:
        markup.note(HINTS[kind])
    return scorer | {"threshold": round(threshold, 6)}


def _judge_for(dimension: str, usual: Scorer | None, judges: list[str]) -> dict[str, Any] | None:
    options: dict[str, dict[str, Any] | None] = {"not scored": None}
    options |= {f"judge {name}": {"type": "judge", "judge": name} for name in judges}
    now = (
        "not scored"
        if usual is None
        else f"judge {usual.judge}"
        if isinstance(usual, Judge)
        else usual.type
    )
    options[now] = usual.document() if usual else None
    return options[st.selectbox(dimension.capitalize(), list(options), list(options).index(now))]
