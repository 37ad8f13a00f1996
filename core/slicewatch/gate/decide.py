"""Decides on finished runs, and keeps what was decided."""

import secrets
from dataclasses import replace

from slicewatch.baselines import edits
from slicewatch.clock import now
from slicewatch.gate.comparison import RunPair
from slicewatch.model.budget import Budget, CapReached
from slicewatch.model.errors import InputError
from slicewatch.model.gate_settings import GateSettings, Layer
from slicewatch.model.hashing import system_of
from slicewatch.model.release import Earlier, Release
from slicewatch.model.run import side_branch_of
from slicewatch.model.suite import Suite
from slicewatch.providers.failures import KeyRefused
from slicewatch.providers.pacing import WaitTooLong
from slicewatch.receipts.issuer import add_with_receipt
from slicewatch.releases import notes, stops
from slicewatch.releases.reviews import load_release
from slicewatch.runs.browse import finished_run, get_run, suite_of
from slicewatch.store import jobs, releases, runs, standing, suites
from slicewatch.store.database import Store
from slicewatch.store.schema.releases import ReleaseRow

_SECONDS_FOR_A_DECISION = 600


def compare(
    store: Store,
    baseline_run: str,
    candidate_run: str,
    settings: GateSettings | None = None,
    layer: Layer = "full",
    budget: Budget | None = None,
    named: tuple[str, str | None] | None = None,
) -> Release:
    """Decides without recording, and calls no target."""
    candidate = finished_run(store, candidate_run, whole=layer != "smoke")
    finished_run(store, baseline_run, candidate.suite, whole=layer != "smoke")
    try:
        comparison = RunPair(store, baseline_run, candidate_run, settings, budget)
        return comparison.release(layer, named=named)
    except (KeyRefused, WaitTooLong, CapReached) as cause:
        raise InputError(f"The baseline could not be scored again. {cause}") from None


def record(store: Store, comparison: Release) -> Release:
    if comparison.baseline.run == comparison.candidate.run:
        raise InputError(
            f"{comparison.candidate.run} is on both sides, and a run can't fail against itself. "
            "Choose another run as the candidate."
        )
    release_id = f"rel-{secrets.token_hex(5)}"
    release = replace(_with_its_past(store, comparison), release=release_id, created_at=now())
    row = ReleaseRow(
        id=release_id,
        suite=release.suite,
        baseline_run=release.baseline.run,
        candidate_run=release.candidate.run,
        verdict=release.verdict,
        layer=release.layer,
        headline=release.headline,
        created_at=release.created_at,
        document=release.to_dict(),
    )
    add_with_receipt(store, release, row)
    standing.resolve_alerts(store)
    return release


def decide(
    store: Store,
    suite: Suite,
    baseline_run: str,
    candidate_run: str,
    layer: Layer = "full",
    budget: Budget | None = None,
    named: tuple[str, str | None] | None = None,
) -> Release:
    """Records a release under the settings of `suite`, which may be newer than the candidate."""
    found = compare(store, baseline_run, candidate_run, suite.definition.gate, layer, budget, named)
    if _what_is_scored(suite) != _what_is_scored(suite_of(store, candidate_run)):
        note = (
            "The suite's cases, prompt or scorers were edited after the candidate ran. This "
            "verdict is on the older version; gate a target to test the new one."
        )
        found = replace(found, notes=(note, *found.notes))
    return record(store, found)


def decide_again(store: Store, release: Release, baseline_run: str | None = None) -> Release:
    """On the same samples, with the judges' present states and the suite's present settings."""
    run, layer = release.candidate.run, release.layer
    if runs.is_published(store, run):
        raise InputError(
            f"{release.release} was decided in CI. Run that job again: it then takes in the "
            "labels, "
            "accepted edits and overrides from here."
        )
    is_followed = suites.follows(store, release.suite, side_branch_of(release.git))
    suite = suites.current(store, release.suite) if is_followed else suite_of(store, run)
    asked = getattr(jobs.gate_of(store, run), "layer", None)
    if layer == "smoke" and asked not in (None, "smoke") and not get_run(store, run).partial:
        layer = "full"  # smoke stopped it, but had every case of so small a suite
    return decide(store, suite, baseline_run or release.baseline.run, run, layer)


def accept_and_decide_again(store: Store, release: Release, name: str, reason: str) -> Release:
    """Accepts the edits that the release showed, and no later one. A second time adds nothing."""
    waiting = [edit for edit in release.edits if edit.accepted_by is None]
    signed = edits.signed_acceptance(store.actor, waiting, name, reason)
    with store.lock(f"accept-{release.release}", _SECONDS_FOR_A_DECISION):
        newest = releases.newest_first(store, candidate_run=release.candidate.run, limit=1)[0]
        last = load_release(store, newest.id)
        if last.baseline.run == release.baseline.run and not any(e.is_open for e in last.edits):
            return last
        baseline = release.baseline.run
        for run in filter(None, (baseline, edits.earlier_pin(store, baseline))):
            edits.add(store, run, signed)
        is_published = runs.is_published(store, release.candidate.run)
        return release if is_published else decide_again(store, release)


def _with_its_past(store: Store, release: Release) -> Release:
    """Trying again until it passes must show, also if the suite was touched in between."""
    manifest = vars(release.candidate.manifest)
    lines = releases.of_manifest(store, release.suite, manifest)
    earlier = tuple(Earlier(line.id, line.verdict, line.layer, line.created_at) for line in lines)
    release = replace(release, earlier=earlier, notes=(*notes.on_earlier(earlier), *release.notes))
    system = system_of(manifest)
    blocks = tuple(
        line.id
        for line in releases.of_manifest(store, release.suite, system)
        if line.verdict == "block" and (line in lines or line.baseline_run == release.baseline.run)
    )
    if not blocks or not (release.verdict == "pass" or release.awaits_evidence):
        return release
    headline = stops.after_blocks(release.headline, len(blocks))
    return replace(release, earlier_blocks=blocks, headline=headline)


def _what_is_scored(suite: Suite) -> tuple[object, ...]:
    return suite.by_id, suite.definition.prompt, suite.definition.scoring
