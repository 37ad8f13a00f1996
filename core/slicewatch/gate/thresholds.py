"""Edits to a suite's gate settings, and what they would have made of past releases."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from typing import Any

from slicewatch.baselines.edits import of_saved_thresholds
from slicewatch.gate.comparison import outcome_under
from slicewatch.model.actor import reads, writes
from slicewatch.model.errors import EditConflict, InputError
from slicewatch.model.gate_settings import GateSettings, Verdict, spread_over, with_user_drops
from slicewatch.model.phrases import suggest
from slicewatch.model.release import Review
from slicewatch.model.spec import checked
from slicewatch.model.suite import Suite
from slicewatch.releases.reviews import load_release
from slicewatch.releases.stops import headline
from slicewatch.runs.browse import suite_of
from slicewatch.store import releases, suites
from slicewatch.store.database import Store

RELEASES = 20


@dataclass(frozen=True)
class Previewed:
    release: str
    created_at: datetime
    target: str
    was: Verdict
    #: Under the thresholds that are saved now.
    as_saved: Verdict
    #: "hold" may also mean that the gate would have redrawn a slice, which a preview can't.
    would_be: Verdict
    headline: str
    review: Review | None

    @property
    def differs(self) -> bool:
        return self.as_saved != self.would_be


def changed(
    suite: Suite, settings: GateSettings, values: Mapping[str, Any], slice_name: str | None = None
) -> GateSettings:
    """A name is a key under `gate`, or one such as "max_drop.task". None unsets it."""
    if slice_name is not None and slice_name not in suite.slices:
        advice = suggest(slice_name, suite.slices, "Slices")
        raise InputError(f'No case is in the slice "{slice_name}". {advice}')
    others = suite.definition.other_dimensions
    whole = settings.written_for(others)
    section = whole.setdefault("slices", {}).setdefault(slice_name, {}) if slice_name else whole
    for name, value in values.items():
        group, dot, inner = name.partition(".")
        if dot and not isinstance(section.setdefault(group, {}), dict):
            raise InputError(f'"{group}" has no parts. Write {group}=VALUE.')
        holder, key = (section[group], inner) if dot else (section, name)
        holder[key] = {} if value is None and key in ("max_drop", "slices") else value
    if whole.get("churn", "") is None:  # unset, it is the user default again
        del whole["churn"]
    found = checked(GateSettings, **spread_over(with_user_drops(whole, others), others))
    if stray := suite.definition.model_copy(update={"gate": found}).stray_limit():
        raise InputError(stray[1])
    kept = {name: each for name, each in found.slices.items() if each.document()}
    return found.model_copy(update={"slices": kept})


@writes
def save(
    store: Store, name: str, settings: GateSettings, editing: GateSettings | None = None
) -> Suite:
    """Saving accepts them. `editing` is the settings as the user last saw them."""

    def change(suite: Suite) -> Suite:
        if editing and suite.definition.gate != editing:
            raise EditConflict("Someone else changed these thresholds meanwhile. Look again.")
        return replace(suite, definition=suite.definition.model_copy(update={"gate": settings}))

    return suites.edit(store, name, change, accepted=partial(of_saved_thresholds, store.actor.name))


@reads
def past_releases(store: Store, suite: str) -> list[str]:
    """But for any whose cases were all forgotten."""
    latest = releases.newest_first(store, suite, limit=RELEASES)
    return [line.id for line in latest if suite_of(store, line.candidate_run).cases]


@reads
def preview(store: Store, release: str, settings: GateSettings, saved: GateSettings) -> Previewed:
    """Against the `saved` ones, so that only this change's flips count."""
    past = load_release(store, release)
    outcome = outcome_under(store, past, settings)
    return Previewed(
        release=release,
        created_at=past.created_at,
        target=past.candidate.target,
        was=past.verdict,
        as_saved=(outcome if saved == settings else outcome_under(store, past, saved)).verdict,
        would_be=outcome.verdict,
        headline=headline(outcome, past.layer, past.moved, past.changed_files),
        review=past.review,
    )
