"""Compare: several targets and prompts side by side, the answer first."""

import streamlit as st

from pages.parts import address, case_table, controls, frame, markup, progress
from pages.parts.compare import offer_new_comparison, show_grid, show_ranking
from pages.parts.connection import current_context
from pages.parts.improving import show_improving
from slicewatch import compare, jobs, runs, store, suites
from slicewatch.context import Context
from slicewatch.model.comparison import Comparison, Ranking
from slicewatch.model.messages import with_action
from slicewatch.model.phrases import listing, when

_WITHIN = ["dimension", "slices_page", "pairs_page", "entry", *case_table.PARAMETERS]


@st.cache_resource(max_entries=16, show_spinner="Ranking…")
def _ranked_otherwise(_ctx: Context, comparison: str, dimension: str) -> Ranking | None:
    return compare.api.ranking_of(_ctx, comparison, dimension)


def _show_comparison(ctx: Context, comparison: Comparison, dimension: str) -> None:
    name, job = comparison.comparison, jobs.lifecycle.latest(ctx, comparison.comparison)
    is_done = job is None or job.status == "done"
    if job and job.is_active:
        progress.follow([job.job])
    elif job and not is_done:
        said = with_action(job.error or f"It was {job.status}.", job.action, "page")
        with st.container(horizontal=True, vertical_alignment="center"):
            markup.notice("stopped", said)
            if controls.button("Resume", icon=":material/resume:", type="primary"):
                jobs.api.resume(ctx, job.job)
                st.rerun()
    is_another = is_done and dimension != comparison.dimension
    if ranking := (_ranked_otherwise if is_another else compare.api.ranking_of)(
        ctx, name, dimension
    ):
        show_ranking(ctx, ranking)
        show_grid(ctx, comparison, ranking)
    else:
        pace = 2 if job and job.is_active else None
        st.fragment(_show_entries_so_far, run_every=pace)(comparison)


def _show_entries_so_far(comparison: Comparison) -> None:
    ctx = current_context()
    found = {e.name: runs.api.get(ctx, e.run, judges=False) for e in comparison.entries}
    markup.show_linked("compare.so_far", runs=found, dimension=comparison.dimension)


def _show(ctx: Context, names: list[str]) -> None:
    asked = st.query_params.get("comparison")
    linked = store.comparisons.get(ctx, asked) if asked else None
    usual = next((each.suite for each in store.comparisons.newest_first(ctx, limit=1)), None)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        its_suite = linked.suite if linked else None
        name = address.select_suite(names, ["comparison", *_WITHIN], its_suite, usual)
        known = {each.comparison: each for each in store.comparisons.newest_first(ctx, name)}
        known |= {linked.comparison: linked} if linked and linked.suite == name else {}
        is_new = not known or st.query_params.get("view") == "new"
        is_improving = st.query_params.get("view") == "improve"
        if not (is_new or is_improving):
            labels = {
                key: f"{when(c.created_at)} · {listing((e.name for e in c.entries), 3)} · {key}"
                for key, c in known.items()
            }
            chosen = known[address.select("Comparison", "comparison", labels, clears=_WITHIN)]
            suite = runs.browse.suite_of(ctx, chosen.entries[0].run)
            dimensions = compare.ranking.dimensions_of(suite, judged=bool(chosen.judge))
            dimension = chosen.dimension
            if len(dimensions) > 1:
                dimension = address.select(
                    "Rank by", "dimension", dimensions, default=dimension, width=170
                )
            if controls.button("New comparison", icon=":material/add:"):
                address.go("compare", suite=name, view="new")
        label, view = (
            ("Back to comparisons", None) if is_improving else ("Improve the prompt", "improve")
        )
        if controls.button(label, icon=None if is_improving else ":material/auto_fix_high:"):
            address.go("compare", suite=name, view=view)
    if is_improving:
        show_improving(ctx, suites.api.find(ctx, name))
    elif is_new:
        offer_new_comparison(ctx, suites.api.find(ctx, name))
    else:
        _show_comparison(ctx, chosen, dimension)


frame.show_if_there_are_suites(_show)
