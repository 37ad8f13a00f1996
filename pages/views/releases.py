"""Releases: a past decision, or any two runs held against each other."""

from functools import partial

import streamlit as st

from pages.parts import address, controls, frame, markup
from pages.parts.more_evidence import offer_more_evidence
from pages.parts.release_view import offer_downloads, show_release
from pages.parts.review_forms import offer_pin, offer_review, show_edits
from slicewatch import baselines, gate, releases, runs, store, suites, team
from slicewatch.context import Context
from slicewatch.model.figures import MARKS
from slicewatch.model.phrases import count, when
from slicewatch.model.release import Release
from slicewatch.model.run import EVERY_BRANCH, place
from slicewatch.releases.view import ReleaseView
from slicewatch.store.standing import Standing

_DRILL_DOWN = ["slice", "dimension", "cases", "page", "slices_page", "gaps_page", "explain"]
_DRILL_DOWN += ["edits_page", "q"]
_CHOICE = ["release", "baseline", "candidate", "branch", "commit", *_DRILL_DOWN]

Choice = tuple[Release, dict[str, str]]


# A release never changes, so its id is all that a cache needs.
@st.cache_resource(max_entries=16, show_spinner=False)
def _release(_ctx: Context, release: str) -> Release:
    return releases.reviews.load_release(_ctx, release)


@st.cache_resource(max_entries=16, show_spinner="Comparing…")
def _comparison(_ctx: Context, baseline: str, candidate: str, state: str) -> Release:
    """`state` only keys the cache: runs gain samples, and what they are held to changes."""
    return gate.api.compare_runs(_ctx, baseline, candidate)


def _linked_suite(ctx: Context) -> str | None:
    """The suite of whatever the URL names."""
    if release := st.query_params.get("release"):
        return _release(ctx, release).suite
    for run in filter(None, map(st.query_params.get, ("baseline", "candidate"))):
        runs.api.get(ctx, run, judges=False)  # refuses a link to a run that isn't here
    if candidate := st.query_params.get("candidate"):
        return runs.api.get(ctx, candidate, judges=False).suite
    return None


def _choose_release(ctx: Context, suite: str) -> Choice | None:
    at = address.choose_git_filter(ctx, suite, EVERY_BRANCH, ["release", *_DRILL_DOWN])
    # The browser sends back the label, so two releases must never share one.
    now = store.standing.by_run(ctx, suite, at)
    labels = {
        line.id: f"{_mark_of(line.id, now[line.candidate_run])} "
        + f"{when(line.created_at)} · "
        + " · ".join(
            filter(None, [place(line.git_branch, line.git_commit), line.headline, line.id])
        )
        for line in store.releases.newest_first(ctx, suite, at=at)
    }
    if not labels:
        return None
    chosen = address.select(
        "Release", "release", labels, default=next(iter(now.values())).line.id, clears=_DRILL_DOWN
    )
    kept = {name: st.query_params.get(name, "") for name in ("branch", "commit")}
    return releases.reviews.with_reviews(ctx, _release(ctx, chosen)), {"release": chosen, **kept}


def _mark_of(release: str, now: Standing) -> str:
    if release != now.line.id:
        return "· replaced ·"
    return MARKS[now.word] + " overridden" * (now.word == "overridden")


def _choose_runs(ctx: Context, suite: str) -> Choice | None:
    labels = {
        run.run: f"{run.label} · {when(run.created_at)} · {run.run}"
        for run in runs.api.newest_first(ctx, suite)
        if run.status == "finished" and not run.partial
    }
    if len(labels) < 2:
        return None
    offered = list(labels)
    pinned = store.releases.pinned_run(ctx, suite) or offered[1]
    defaults = {"baseline": pinned, "candidate": next(run for run in offered if run != pinned)}
    chosen = {
        side: address.select(side.capitalize(), side, labels, default=run, clears=_DRILL_DOWN)
        for side, run in defaults.items()
    }
    sides = [runs.api.get(ctx, run) for run in chosen.values()]
    thresholds = suites.api.stored(ctx, suite).definition.gate
    state = repr([sides, store.reviews.overrules(ctx, suite), thresholds])
    release = _comparison(ctx, chosen["baseline"], chosen["candidate"], state)
    return release, {"view": "runs", **chosen}


def _offer_second_decision(ctx: Context, release: Release, name: str) -> None:
    """Only scoring again can end a hold on a judge that has since been replaced."""
    is_doubted = any(judge.state != "trusted" for judge in release.judges)
    if is_doubted and (cost := gate.api.cost_of_scoring_again(ctx, release)):
        if controls.button("Score it again", type="primary", icon=":material/refresh:"):
            controls.ask(
                "The suite's judge has changed, so the stored answers are scored again, with up to "
                f"{count(cost.judge_calls, 'judge call')}. The baseline's are too. The target is "
                "called only if a slice is in doubt.",
                "Score and decide",
                lambda ctx: address.go("runs", run=gate.api.score_again(ctx, name)),
            )
        return
    advice = "With today's thresholds, judges' states and overrules. It calls no target."
    if controls.button("Decide again", icon=":material/refresh:", help=advice):
        address.go("releases", release=gate.api.decide_again(ctx, name))


def _anchor(release: str, ctx: Context) -> None:
    decided = baselines.api.anchor_and_decide_again(ctx, release)
    if decided == release:
        markup.say_next("ok", "Accepted. Run its job again.")
    address.go("releases", release=decided)


def _offer_actions(ctx: Context, release: Release) -> None:
    if release.release is None:
        if release.baseline.run == release.candidate.run:
            markup.note("A run can't fail against itself. Choose two runs to record a release.")
        elif controls.button("Record as a release", icon=":material/gavel:"):
            recorded = gate.api.record(ctx, release.baseline.run, release.candidate.run)
            address.go("releases", release=recorded)
        return
    if release.verdict != "pass":
        offer_more_evidence(ctx, release, release.release)
        offer_review(ctx, release)
        _offer_second_decision(ctx, release, release.release)
    if baselines.api.can_be_anchored(ctx, release):
        said = (
            "Small drops are added up since the last baseline that a person pinned. From now on "
            "they count from today's baseline, and this candidate is decided again, with no call."
        )
        if controls.button("Accept the loss so far", icon=":material/anchor:"):
            controls.ask(said, "Accept it", partial(_anchor, release.release))
    newer = (release.newer_baseline or release.verdict == "pass") and store.releases.pinned_run(
        ctx, release.suite
    )
    if (
        newer
        and newer not in (release.candidate.run, release.baseline.run)
        and controls.button("Decide against the baseline", icon=":material/refresh:")
    ):
        address.go("releases", release=gate.api.decide_again(ctx, release.release, newer))
    run = release.candidate.run
    if (
        baselines.pins.is_promotable(ctx, release)
        and store.releases.pinned_run(ctx, release.suite) != run
    ):
        offer_pin(ctx, run, release)


def _show(ctx: Context, names: list[str]) -> None:
    linked = _linked_suite(ctx)
    usual = next((line.suite for line in store.releases.newest_first(ctx, limit=1)), None)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        suite = address.select_suite(names, _CHOICE, linked, usual)
        views = {"past": "Past release", "runs": "Two runs"}
        has_releases = store.releases.newest_first(ctx, suite, limit=1)
        view = address.switch(
            "Show", "view", views, default="past" if has_releases else "runs", clears=_DRILL_DOWN
        )
        choice = _choose_release(ctx, suite) if view == "past" else _choose_runs(ctx, suite)
        if choice:
            offer_downloads(ctx, choice[0])
    if choice is None and view == "past" and has_releases:
        markup.note("No release is of that branch and commit.")
        return
    if choice is None:
        markup.empty(
            "No release yet" if view == "past" else "Nothing to compare yet",
            "A release holds one finished run against another: the pinned baseline.",
            "runs",
            "Launch a run",
        )
        return
    release, selection = choice
    markup.show_linked("release.verdict", view=ReleaseView(release, "page"))
    with frame.explained(), st.container(horizontal=True):
        _offer_actions(ctx, release)
    if sender := team.api.sender_of(ctx, release):
        markup.note(sender)
    if release.edits:
        show_edits(ctx, release)
    show_release(ctx, release, selection)


frame.show_if_there_are_suites(_show)
