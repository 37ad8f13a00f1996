"""Releases: a past decision, or any two runs held against each other."""

import streamlit as st

from pages.parts import address, controls, frame, markup
from pages.parts.connection import current_store
from pages.parts.edits_view import show_edits
from pages.parts.pinning import offer_pin
from pages.parts.release_view import offer_downloads, show_release
from pages.parts.review_forms import offer_review
from slicewatch.execution.browse import get_run, list_runs
from slicewatch.gate import reviews
from slicewatch.gate.baselines import is_promotable
from slicewatch.gate.decide import compare, decide_again, load_release, record
from slicewatch.judges.notices import with_judges
from slicewatch.model.phrases import when
from slicewatch.model.release import Release
from slicewatch.reports.figures import MARKS
from slicewatch.store import releases, suites
from slicewatch.store import reviews as stored_reviews
from slicewatch.store.database import Store

_DRILL_DOWN = ["slice", "dimension", "cases", "page", "slices_page", "gaps_page", "explain"]
_DRILL_DOWN += ["edits_page"]
_CHOICE = ["release", "baseline", "candidate", *_DRILL_DOWN]

Choice = tuple[Release, dict[str, str]]


# A release never changes, so its id is all that a cache needs.
@st.cache_resource(max_entries=16, show_spinner=False)
def _release(_store: Store, release: str) -> Release:
    return load_release(_store, release)


@st.cache_resource(max_entries=16, show_spinner="Comparing…")
def _comparison(_store: Store, baseline: str, candidate: str, state: str) -> Release:
    """`state` only keys the cache: runs gain samples, and judges and overrules change."""
    return compare(_store, baseline, candidate)


def _linked_suite(store: Store) -> str | None:
    """The suite of whatever the URL names, or else of the latest release."""
    if release := st.query_params.get("release"):
        return _release(store, release).suite
    for run in filter(None, map(st.query_params.get, ("baseline", "candidate"))):
        get_run(store, run)  # refuses a link to a run that isn't here
    if candidate := st.query_params.get("candidate"):
        return get_run(store, candidate).suite
    return next((line.suite for line in releases.newest_first(store, limit=1)), None)


def _choose_release(store: Store, suite: str) -> Choice | None:
    # The browser sends back the label, so two releases must never share one.
    labels = {
        line.id: f"{MARKS[line.verdict]} {when(line.created_at)} · {line.headline} · {line.id}"
        for line in releases.newest_first(store, suite)
    }
    if not labels:
        return None
    chosen = address.select(
        "Release", "release", list(labels), show=labels.__getitem__, clears=_DRILL_DOWN
    )
    return reviews.attached(store, _release(store, chosen)), {"release": chosen}


def _choose_runs(store: Store, suite: str) -> Choice | None:
    labels = {
        run.run: f"{run.label} · {when(run.created_at)} · {run.run}"
        for run in list_runs(store, suite)
        if run.status == "finished" and not run.partial
    }
    if len(labels) < 2:
        return None
    runs = list(labels)
    pinned = releases.pinned_run(store, suite) or runs[1]
    defaults = {"baseline": pinned, "candidate": next(run for run in runs if run != pinned)}
    chosen = {
        side: address.select(
            side.capitalize(), side, runs, default=run, show=labels.__getitem__, clears=_DRILL_DOWN
        )
        for side, run in defaults.items()
    }
    sides = [with_judges(store, get_run(store, run)) for run in chosen.values()]
    state = repr([sides, stored_reviews.overrules(store, suite)])
    return _comparison(store, chosen["baseline"], chosen["candidate"], state), {
        "view": "runs",
        **chosen,
    }


def _offer_actions(store: Store, release: Release) -> None:
    if release.release is None:
        if release.baseline.run == release.candidate.run:
            markup.note("A run can't fail against itself. Choose two runs to record a release.")
        elif controls.button("Record as a release", icon=":material/gavel:"):
            address.follow(address.link("releases", release=record(store, release).release))
        return
    if release.verdict != "pass":
        offer_review(store, release)
        advice = "With today's thresholds, judges' states and overrules. It calls no target."
        if controls.button("Decide again", icon=":material/refresh:", help=advice):
            address.follow(address.link("releases", release=decide_again(store, release).release))
    newer = release.newer_baseline and releases.pinned_run(store, release.suite)
    if (
        newer
        and newer != release.candidate.run
        and controls.button("Decide against the new baseline", icon=":material/refresh:")
    ):
        decided = decide_again(store, release, newer)
        address.follow(address.link("releases", release=decided.release))
    run = release.candidate.run
    if is_promotable(release) and releases.pinned_run(store, release.suite) != run:
        offer_pin(store, run, release)


def _show(store: Store) -> None:
    names = suites.names(store)
    if not names:
        frame.no_suites()
        return
    linked = _linked_suite(store)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        suite = address.select("Suite", "suite", names, default=linked, clears=_CHOICE, width=180)
        views = {"past": "Past release", "runs": "Two runs"}
        has_releases = releases.newest_first(store, suite, limit=1)
        view = address.switch(
            "Show", "view", views, default="past" if has_releases else "runs", clears=_DRILL_DOWN
        )
        choice = _choose_release(store, suite) if view == "past" else _choose_runs(store, suite)
        if choice:
            offer_downloads(store, choice[0])
    if choice is None:
        markup.show_linked(
            "common.empty",
            title="No release yet" if view == "past" else "Nothing to compare yet",
            message="A release holds one finished run against another: the pinned baseline.",
            page="runs",
            invitation="Launch a run",
        )
        return
    release, selection = choice
    markup.show_linked("release.verdict", release=release)
    with frame.explained(), st.container(horizontal=True):
        _offer_actions(store, release)
    if release.edits:
        show_edits(store, release)
    show_release(store, release, selection)


_show(current_store())
