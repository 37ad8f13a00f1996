"""The short ways out of a hold: more cases for the reserve, or a few answers to label."""

from functools import partial

from pages.parts import address, controls, markup
from slicewatch import gate, judges
from slicewatch.context import Context
from slicewatch.judges.audit_set import AuditSet
from slicewatch.model.job import ReserveSource
from slicewatch.model.phrases import count
from slicewatch.model.release import Release

_CAVEATS = {
    "traces": 'Write "reserve: {traces: true}" in the suite file to do this in every gate.',
    "drafts": "Nobody has reviewed the drafts, and they stay drafts.",
}


def offer_more_evidence(ctx: Context, release: Release, name: str) -> None:
    holds = (each for each in release.findings if each.severity == "hold")
    remedies = [(each, each.action) for each in holds if each.action]
    if any(action.code == "take_into_reserve" for _, action in remedies):
        _offer_cases(ctx, release)
    for _, action in remedies:
        if action.code == "take_again" and controls.button(
            "Draw more from the reserve", type="primary", icon=":material/playlist_add:"
        ):
            _settle(release, action.values["source"], ctx)
    dimensions = dict.fromkeys(
        hold.values["dimension"] for hold, action in remedies if action.code == "label_both_sides"
    )
    for dimension in dimensions:
        label = "Label the answers" + f" for {markup.plain(dimension)}" * (len(dimensions) > 1)
        if controls.button(label, type="primary", icon=":material/rate_review:"):
            audit = judges.api.open_labelling(ctx, name, dimension)
            rater = judges.api.sheet(ctx, audit).raters[0]
            address.go("labelling", audit=audit, rater=rater)


def offer_deciding(ctx: Context, audit: AuditSet) -> None:
    """Under the desk of a spot check."""
    release = judges.api.waiting_for(ctx, audit) if ctx.actor.role == "admin" else None
    if release and controls.button("Decide the release with these labels", icon=":material/gavel:"):
        address.go("releases", release=gate.api.decide_again(ctx, release))


def _offer_cases(ctx: Context, release: Release) -> None:
    offers = gate.api.offers_for_the_reserve(ctx, release)
    for source, size in offers.items():
        label = f"Take {count(size, source.removesuffix('s'))} into the reserve"
        if controls.button(label, type="primary", icon=":material/playlist_add:"):
            controls.ask(
                "Both sides are asked only as many as it takes to settle each slice in doubt, "
                f"within the suite's cap. {_CAVEATS[source]}",
                "Ask and decide again",
                partial(_settle, release, source),
            )
    if "traces" not in offers and controls.button("Import traces", icon=":material/upload:"):
        address.go("traces", suite=release.suite, view="import")
    if "drafts" not in offers and controls.button("Draft cases", icon=":material/edit_note:"):
        address.go("goldens", suite=release.suite, view="drafts")


def _settle(release: Release, source: ReserveSource, ctx: Context) -> None:
    address.go("runs", run=gate.api.settle(ctx, release.suite, release.candidate.run, source))
