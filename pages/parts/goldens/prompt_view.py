"""A suite's prompt with its history, and how its cases are scored."""

from typing import Any

import streamlit as st

from pages.parts import address, confirm, controls, drafts, frame, markup
from pages.parts.goldens.case_form import HINTS, TYPES
from pages.parts.goldens.desk import Desk
from slicewatch import services
from slicewatch.model.dimensions import SCORED_DIMENSIONS
from slicewatch.model.phrases import listing
from slicewatch.model.prompt import Prompt
from slicewatch.model.scorer import Scorer
from slicewatch.services.context import Context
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
        draft = drafts.draft_of(Prompt(suite.definition.prompt), "prompt", suite.name)
        _show_editor(desk, draft)
        _show_scoring(desk)
    with versions:
        st.subheader("History", anchor=False)
        found = services.suites.prompt_history(ctx, suite.name)
        shown, page_buttons = address.paged(found, _VERSIONS_A_PAGE, "page")
        number = markup.show_linked("goldens.history", versions=shown, older=found[::-1])
        page_buttons()

    def restore(ctx: Context) -> None:
        services.suites.restore_prompt(ctx, suite.name, int(number or 0))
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
                saved = services.suites.set_prompt(desk.ctx, name, text, draft.replaces)
            new = Prompt(saved.definition.prompt)
            doubt = saved.unfilled_in(new) or saved.doubt_about(new)
            markup.say_next("hold" if doubt else "ok", f"Saved the prompt. {doubt or ''}")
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
            services.suites.set_scoring(ctx, definition.name, chosen, length_tag=length_tag)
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
