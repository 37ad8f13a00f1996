"""Two prompt variants or models, run at once and shown side by side."""

import streamlit as st

from pages.parts import address, controls, frame, markup
from pages.parts.goldens.desk import Desk
from pages.parts.target_choice import choose_target
from slicewatch.execution import background
from slicewatch.execution.browse import get_run, prompt_of, suite_of
from slicewatch.model.prompt import Prompt
from slicewatch.model.run import ACTIVE
from slicewatch.store import runs
from slicewatch.suites import status

_SIDES = ("A", "B")
_CASES_A_PAGE = 10


def show_comparison(desk: Desk) -> None:
    suite, choices = desk.suite, {}
    ids = {side: st.query_params.get(side.lower(), "") for side in _SIDES}
    for side, column in zip(_SIDES, st.columns(2), strict=True):
        with column, st.container(border=True):
            with st.container(horizontal=True):
                target = choose_target(desk.store, suite, f"compare-{side}", ids[side])
            own = suite.definition.targets.get(target.name or "")
            usual = Prompt(own.prompt if own and own.prompt else suite.definition.prompt)
            if ids[side] and get_run(desk.store, ids[side]).variant:
                usual = prompt_of(desk.store, ids[side])
            key = f"variant-{side}-{suite.name}-{usual.version.sha}"
            choices[side] = target, st.text_area(f"Prompt {side}", usual.text, height=140, key=key)
    if controls.button(
        "Run both", type="primary", icon=":material/play_arrow:", disabled=not suite.cases
    ):
        with frame.explained():
            plans = {
                side: desk.plan(target, prompt=text) for side, (target, text) in choices.items()
            }
            launched = {
                side.lower(): background.launch(desk.store, plan) for side, plan in plans.items()
            }
            desk.go(view="compare", **launched)
    if all(ids.values()):
        _show_results(desk, ids)
    else:
        markup.note("Change the model or the prompt on one side. The suite itself stays as it is.")


def _show_results(desk: Desk, ids: dict[str, str]) -> None:
    store = desk.store
    found = {side: get_run(store, run) for side, run in ids.items()}
    markup.show_linked("goldens.comparison", runs=found)
    if any(run.status in ACTIVE for run in found.values()):
        return
    suite = suite_of(store, ids["A"])
    first, second = (
        {
            case: each.word
            for case, each in status.statuses_in(
                store, runs.get(store, run), set(suite.by_id)
            ).items()
        }
        for run in ids.values()
    )
    differing = {case.id for case in suite.cases if first.get(case.id) != second.get(case.id)}
    markup.note(
        f"Cases with different outcomes come first: {len(differing):,} of {len(suite.cases):,}."
    )
    ordered = sorted(suite.cases, key=lambda case: case.id not in differing)
    shown, page_buttons = address.paged(ordered, _CASES_A_PAGE, "page")
    sides = {
        side: status.telling_samples(store, run, {case.id for case in shown})
        for side, run in ids.items()
    }
    markup.show("goldens.answers", cases=shown, sides=sides)
    page_buttons()
