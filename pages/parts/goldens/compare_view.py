"""Two prompt variants or models, run at once and shown side by side."""

import streamlit as st

from pages.parts import address, controls, frame, markup
from pages.parts.goldens.desk import Desk
from pages.parts.target_choice import choose_target
from slicewatch import services
from slicewatch.model.prompt import Prompt
from slicewatch.model.run import ACTIVE

_SIDES = ("A", "B")
_CASES_A_PAGE = 10


def show_comparison(desk: Desk) -> None:
    suite, choices = desk.suite, {}
    ids = {side: st.query_params.get(side.lower(), "") for side in _SIDES}
    for side, column in zip(_SIDES, st.columns(2), strict=True):
        with column, st.container(border=True):
            with st.container(horizontal=True):
                target = choose_target(desk.ctx, suite, f"compare-{side}", ids[side])
            own = suite.definition.targets.get(target.name or "")
            usual = Prompt(own.prompt if own and own.prompt else suite.definition.prompt)
            if ids[side] and services.runs.get(desk.ctx, ids[side], judges=False).variant:
                usual = services.runs.prompt_of(desk.ctx, ids[side])
            key = f"variant-{side}-{suite.name}-{usual.version.sha}"
            choices[side] = (
                target,
                st.text_area(
                    f"Prompt {side}", usual.text, height=140, key=key, persist_state="session"
                ),
            )
    if controls.button(
        "Run both", type="primary", icon=":material/play_arrow:", disabled=not suite.cases
    ):
        with frame.explained():
            sides = [(target.confirmed(), text) for target, text in choices.values()]
            first, second = services.runs.run_side_by_side(desk.ctx, suite.name, sides)
            desk.go(view="compare", a=first, b=second)
    if all(ids.values()):
        _show_results(desk, ids)
    else:
        markup.note("Change the model or the prompt on one side. The suite itself stays as it is.")


def _show_results(desk: Desk, ids: dict[str, str]) -> None:
    ctx = desk.ctx
    found = {side: services.runs.get(ctx, run, judges=False) for side, run in ids.items()}
    markup.show_linked("goldens.comparison", runs=found)
    if all(run.status in ACTIVE for run in found.values()):
        return
    suite = services.runs.suite_of(ctx, ids["A"])
    first, second = (
        {
            case: each.word
            for case, each in services.cases.statuses_in(ctx, run, set(suite.by_id)).items()
        }
        for run in ids.values()
    )
    differing = {case.id for case in suite.cases if first.get(case.id) != second.get(case.id)}
    if not any(run.status in ACTIVE for run in found.values()):
        markup.note(
            f"Cases with different outcomes come first: {len(differing):,} of {len(suite.cases):,}."
        )
    ordered = sorted(suite.cases, key=lambda case: case.id not in differing)
    shown, page_buttons = address.paged(ordered, _CASES_A_PAGE, "page")
    sides = {
        side: services.cases.telling_samples(ctx, run, {case.id for case in shown})
        if found[side].status not in ACTIVE
        else {}
        for side, run in ids.items()
    }
    markup.show("goldens.answers", cases=shown, sides=sides)
    page_buttons()
