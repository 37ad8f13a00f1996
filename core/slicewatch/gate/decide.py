"""Decides on finished runs, and keeps what was decided."""

import secrets
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from pydantic import TypeAdapter

from slicewatch.clock import now
from slicewatch.errors import InputError
from slicewatch.gate import notes, reviews
from slicewatch.gate.comparison import Comparison
from slicewatch.gate.receipts.issuing import add_with_receipt
from slicewatch.gate.release import Earlier, Layer, Release
from slicewatch.runs.browse import get_run, suite_of
from slicewatch.runs.results import Run
from slicewatch.store import releases, runs, suites
from slicewatch.store.database import Store
from slicewatch.store.schema import ReleaseRow
from slicewatch.suites.gate_settings import GateSettings
from slicewatch.suites.suite import Suite
from slicewatch.targets.budget import Budget, CapReached
from slicewatch.targets.failures import KeyRefused
from slicewatch.targets.retries import WaitTooLong

_RELEASE = TypeAdapter(Release)


def finished_run(store: Store, run: str, suite: str | None = None, *, whole: bool = True) -> Run:
    found = get_run(store, run)
    if suite is not None and found.suite != suite:
        raise InputError(f'{run} belongs to the suite "{found.suite}". Choose a run of "{suite}".')
    if found.status != "finished":
        raise InputError(
            f"{run} is {found.status}, and only finished runs are compared. "
            f"Let it finish, or continue it: slicewatch run --resume {run}"
        )
    if found.kind != "golden":
        raise InputError(f"{run} is the {found.kind} run of a release. Choose a run of the suite.")
    if whole and found.partial:
        raise InputError(f"{run} covers only some of the suite's cases. Run the whole suite.")
    return found


def compare(
    store: Store,
    baseline_run: str,
    candidate_run: str,
    settings: GateSettings | None = None,
    layer: Layer = "full",
    budget: Budget | None = None,
) -> Release:
    """Decides without recording, and calls no target."""
    candidate = finished_run(store, candidate_run, whole=layer != "smoke")
    finished_run(store, baseline_run, candidate.suite, whole=layer != "smoke")
    try:
        return Comparison(store, baseline_run, candidate_run, settings, budget).release(layer)
    except (KeyRefused, WaitTooLong, CapReached) as cause:
        raise InputError(f"The baseline could not be scored again. {cause}") from None


def record(store: Store, comparison: Release) -> Release:
    earlier = tuple(
        Earlier(line.id, line.verdict, line.layer, line.created_at)
        for line in releases.of_manifest(
            store, comparison.suite, vars(comparison.candidate.manifest)
        )
    )
    release_id = f"rel-{secrets.token_hex(5)}"
    release = replace(
        comparison,
        release=release_id,
        created_at=now(),
        earlier=earlier,
        notes=(*notes.on_earlier(earlier), *comparison.notes),
    )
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
    return release


def decide(
    store: Store,
    suite: Suite,
    baseline_run: str,
    candidate_run: str,
    layer: Layer = "full",
    budget: Budget | None = None,
) -> Release:
    """Records a release under the settings of `suite`, which may be newer than the candidate."""
    found = compare(store, baseline_run, candidate_run, suite.definition.gate, layer, budget)
    if _what_is_scored(suite) != _what_is_scored(suite_of(store, candidate_run)):
        note = (
            "The suite's cases, prompt or scorers were edited after the candidate ran. This "
            "verdict is on the older version; gate a target to test the new one."
        )
        found = replace(found, notes=(note, *found.notes))
    return record(store, found)


def decide_again(store: Store, release: Release) -> Release:
    """On the same samples, with the judges' present states and the suite's present settings."""
    suite = suites.current(store, release.suite)
    run, layer = release.candidate.run, release.layer
    asked = runs.get(store, run).plan.get("gate", {}).get("layer")
    if layer == "smoke" and asked not in (None, "smoke") and not get_run(store, run).partial:
        layer = "full"  # smoke stopped it, but had every case of so small a suite
    return decide(store, suite, release.baseline.run, run, layer)


def load_release(store: Store, release: str) -> Release:
    """As it was decided, with what people have said of it since."""
    return reviews.attached(store, as_decided(releases.get(store, release).document))


def as_decided(document: Mapping[str, Any]) -> Release:
    return _RELEASE.validate_python(document)


def _what_is_scored(suite: Suite) -> tuple[object, ...]:
    return suite.by_id, suite.definition.prompt, suite.definition.scorers
