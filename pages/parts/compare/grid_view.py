"""A comparison's cases, and trying another prompt on those that are shown."""

from collections.abc import Sequence
from functools import partial

import streamlit as st

from pages.parts import address, case_table, confirm, controls, drafts, frame, markup
from pages.parts.goldens.prompt_view import PROMPT_HELP
from slicewatch import compare, runs, store, suites
from slicewatch.context import Context
from slicewatch.model.comparison import Comparison, Ranking
from slicewatch.model.phrases import count
from slicewatch.runs.case_grid import CaseGrid

_SHOWS = {"any": "Any", "failures": "Failures", "different": "Entries disagree", "error": "Errors"}


@st.cache_resource(max_entries=8, show_spinner=False)
def _grid(_ctx: Context, name: str, dimension: str) -> CaseGrid:
    return compare.api.grid(_ctx, store.comparisons.get(_ctx, name), dimension)


def show_grid(ctx: Context, comparison: Comparison, ranking: Ranking) -> None:
    st.header("Cases", anchor=False)
    grid, name = _grid(ctx, comparison.comparison, ranking.dimension), comparison.comparison
    with st.container(horizontal=True, vertical_alignment="bottom"):
        cases = grid.find(case_table.choose_filter(list(grid.suite.slices), _SHOWS))
        with st.popover("Download", icon=":material/download:"):
            for label, suffix, write in (
                ("These cases as CSV", "csv", compare.api.as_csv),
                ("All of this as HTML", "html", compare.api.as_html),
            ):
                content = partial(write, ctx, ranking, cases)
                st.download_button(
                    label, content, f"{name}.{suffix}", on_click="ignore", width="stretch"
                )
    with (
        st.expander("Edit a prompt, and try it on these cases", key=f"editor-{name}"),
        frame.explained(),
    ):
        _edit_prompt(ctx, comparison, ranking, cases)
    titles = [each.name for each in comparison.entries]
    case_table.show_cases(cases, partial(compare.api.rows, ctx, comparison, grid), titles)


def _edit_prompt(
    ctx: Context, comparison: Comparison, ranking: Ranking, cases: Sequence[str]
) -> None:
    names = [each.name for each in comparison.entries]
    usual = names[-1] if comparison.entries[-1].prompt == "edited" else ranking.best_first[0].name
    at = names.index(address.select("Start from", "entry", names, default=usual, width=360))
    draft = drafts.draft_of(
        runs.browse.prompt_of(ctx, comparison.entries[at].run),
        "trial",
        comparison.comparison,
        str(at),
    )
    text = st.text_area("Prompt", draft.opened_on.text, height=180, **draft.widget("prompt"))
    markup.note(PROMPT_HELP)

    def save(ctx: Context) -> None:
        suites.editing.set_prompt(ctx, comparison.suite, text)
        draft.is_touched = False
        number = suites.history.prompt_history(ctx, comparison.suite)[0].number
        markup.say_next("ok", f"The suite's prompt is now this one, as version {number}.")

    with st.container(horizontal=True, vertical_alignment="center"):
        trying = controls.button(
            f"Try it on {count(len(cases), 'case')}", type="primary", icon=":material/play_arrow:"
        )
        saving = controls.button("Save as a version", icon=":material/save:")
        draft.offer_discarding()
    if trying:
        tried = compare.api.try_prompt(ctx, comparison.comparison, at, text, cases)
        address.follow(address.link("compare", comparison=tried))
    if saving:
        confirm.ask(
            "This becomes the suite's prompt. Goldens keeps the earlier versions.", "Save it", save
        )
