"""Failures: what they have in common, a review of each, and what another scorer would say."""

import streamlit as st

from pages.parts import address, frame, markup
from pages.parts.failures import failures_of, show_patterns, show_rescoring
from pages.parts.review import show_review
from slicewatch import releases, runs, store
from slicewatch.context import Context
from slicewatch.model.phrases import one_line, when

_VIEWS = {"patterns": show_patterns, "review": show_review, "rescore": show_rescoring}
_WITHIN = ["pattern", "case", "page", "trial", "job", "dimension"]
_MOST_OFFERED = 50


def _suite_of(ctx: Context, subject: str) -> str:
    if subject.startswith("rel-"):
        return releases.reviews.load_release(ctx, subject).suite
    return runs.api.get(ctx, subject, judges=False).suite


def _subjects(ctx: Context, suite: str) -> dict[str, str]:
    """Releases first."""
    releases = store.releases.newest_first(ctx, suite, limit=_MOST_OFFERED)
    offered = runs.api.newest_first(ctx, suite, _MOST_OFFERED)
    return {
        each.id: f"{when(each.created_at)} · {one_line(each.headline, 90)}" for each in releases
    } | {
        each.run: f"{when(each.created_at)} · the run of {each.label} · {each.run}"
        for each in offered
        if each.status == "finished"
    }


def _show(ctx: Context, names: list[str]) -> None:
    asked = st.query_params.get("of")
    linked = _suite_of(ctx, asked) if asked else None
    usual = next((each.suite for each in store.releases.newest_first(ctx, limit=1)), None)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        suite = address.select_suite(names, ["of", *_WITHIN], linked, usual)
        subjects = ({asked: asked} if asked and linked == suite else {}) | _subjects(ctx, suite)
        if subjects:
            subject = address.select("Release or run", "of", subjects, clears=_WITHIN)
            view = address.switch(
                "Show", "view", {n: n.capitalize() for n in _VIEWS}, clears=_WITHIN
            )
    if subjects:
        _VIEWS[view](ctx, failures_of(ctx, subject))
    else:
        markup.note("This suite has no finished run yet. Launch one on Runs.")


frame.show_if_there_are_suites(_show)
