"""Compare's search for a better prompt, and what it found."""

import streamlit as st

from pages.parts import address, controls, frame, markup, progress
from pages.parts.target_choice import targets_and_models
from slicewatch import improve
from slicewatch.context import Context
from slicewatch.model.budget import RunOptions
from slicewatch.model.suite import Suite

_USUAL_CALLS = 600


def show_improving(ctx: Context, suite: Suite) -> None:
    models, key = targets_and_models(ctx, suite), f"improve-{suite.name}"
    here = address.link("compare", suite=suite.name, view="improve")
    markup.note("It searches on half of the cases, and gates what it finds on the other half.")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        typed = "Choose, or type provider/model"
        target = st.selectbox("Target", models, accept_new_options=True, placeholder=typed, key=key)
        writer = st.selectbox(
            "Model that writes prompts",
            models,
            None,
            accept_new_options=True,
            placeholder="The target",
            key=f"{key}-writer",
        )
        calls = st.number_input("Calls at most", 40, None, _USUAL_CALLS, 100, width=160)
        pressed = controls.button("Search", type="primary", disabled=not target)
    with st.container(), frame.explained():
        if pressed and target:
            caps = RunOptions(max_calls=calls)
            progress.watch(improve.api.improve(ctx, suite.name, target.strip(), caps, writer))
    if progress.show_latest(ctx, "improve", suite.name, lambda _: here):
        return
    if found := improve.api.latest(ctx, suite.name):
        is_known = found.target in suite.definition.targets or "/" in found.target
        is_saved = is_known and suite.prompt_for(suite.target(found.target)).text == found.prompt
        markup.show("compare.improvement", found=found, is_saved=is_saved)
        with st.container(), frame.explained():
            if found.verdict == "pass" and not is_saved and controls.button("Accept this prompt"):
                said = "It takes the place of the present one. Gate it before it ships."
                controls.ask(
                    said, "Accept it", lambda ctx: improve.api.accept(ctx, suite.name, found.job)
                )
