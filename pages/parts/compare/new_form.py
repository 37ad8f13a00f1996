"""The form that starts a comparison."""

import streamlit as st

from pages.parts import address, controls, frame, markup
from pages.parts.goldens.prompt_view import PROMPT_HELP
from pages.parts.target_choice import models_for
from slicewatch import compare, store, suites
from slicewatch.context import Context
from slicewatch.model import limits
from slicewatch.model.suite import Suite

_MOST_VERSIONS = 10


def offer_new_comparison(ctx: Context, suite: Suite) -> None:
    models = models_for(ctx, suite)
    key = f"compare-{suite.name}"
    with st.container(border=True, width=900):
        st.subheader("A new comparison", anchor=False)
        targets = st.multiselect(
            "Targets and models",
            list(dict.fromkeys([*suite.definition.targets, *models])),
            accept_new_options=True,
            placeholder="Choose, or type provider/model",
            key=f"{key}-targets",
            persist_state="session",
        )
        prompts = _choose_prompts(ctx, suite, key)
        with st.container(horizontal=True, vertical_alignment="bottom"):
            judges = dict.fromkeys([*suite.definition.judges, *store.judges.edited(ctx), *models])
            judge = st.selectbox(
                "A judge to compare each pair",
                list(judges),
                None,
                accept_new_options=True,
                placeholder="None. It helps where there is no right answer",
                key=f"{key}-judge",
            )
            repeats = st.number_input(
                "Repeats", 1, limits.REPEATS, None, placeholder="1", width=140
            )
        with st.container(horizontal=True):
            stop_early = st.checkbox("Stop an entry once it is clearly beaten")
            fresh = st.checkbox("Reuse no stored run")
        asked = compare.api.ComparisonRequest(
            targets=[each.strip() for each in targets],
            prompts=prompts,
            judge=judge and judge.strip(),
            repeats=repeats,
            stop_early=stop_early,
            fresh=fresh,
        )
        with st.container(horizontal=True, vertical_alignment="center"):
            starting = controls.button("Compare", type="primary", icon=":material/play_arrow:")
            estimating = st.button("Estimate the cost", icon=":material/calculate:")
        with frame.explained():
            if estimating:
                markup.note(f"It takes {compare.api.estimate(ctx, suite.name, asked).phrase}.")
            if starting:
                comparison = compare.api.compare(ctx, suite.name, asked)
                address.follow(address.link("compare", comparison=comparison))


def _choose_prompts(ctx: Context, suite: Suite, key: str) -> dict[str, str]:
    """Empty if each target is to have its own."""
    history = suites.history.prompt_history(ctx, suite.name)[:_MOST_VERSIONS]
    saved = {f"version {each.number}": each.text for each in history}
    newest = next(iter(saved))
    chosen = st.multiselect(
        "Saved prompts",
        list(saved),
        [newest],
        format_func=lambda name: f"{name} (now)" if name == newest else name,
        key=f"{key}-saved-{newest}",
        persist_state="session",
    )
    prompts = {name: saved[name] for name in chosen}
    for number in range(1, st.session_state.setdefault(f"{key}-drafts", 0) + 1):
        text = st.text_area(
            f"Draft {number}", saved[newest], key=f"{key}-draft-{number}", persist_state="session"
        )
        prompts |= {f"draft {number}": text} if text.strip() else {}
    if st.session_state[f"{key}-drafts"]:
        markup.note(f"{PROMPT_HELP} An empty draft is left out.")
    if st.button("Write another prompt", icon=":material/add:", type="tertiary"):
        st.session_state[f"{key}-drafts"] += 1
        st.rerun()
    return {} if list(prompts) == [newest] else prompts
