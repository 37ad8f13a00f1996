"""Accepting edits, in a store or in a baseline file."""

from collections.abc import Sequence
from dataclasses import asdict, replace

from pydantic import TypeAdapter

from slicewatch.clock import now
from slicewatch.decision import edits
from slicewatch.decision.edits import Terms, edits_between
from slicewatch.gate.reviews import signed_reason
from slicewatch.model.actor import Actor
from slicewatch.model.release import Acceptance, Edit
from slicewatch.model.suite import Suite
from slicewatch.reports.edit_wording import summary
from slicewatch.runs.scores import graders_of
from slicewatch.store import releases, reviews, runs
from slicewatch.store.database import Store
from slicewatch.store.schema.releases import AcceptanceRow

_ACCEPTANCES = TypeAdapter(list[Acceptance], config={"defer_build": True})


def accepted_since(store: Store, baseline_run: str) -> list[Acceptance]:
    """Oldest first. Those of a baseline file are kept with the run that it became."""
    row = runs.get(store, baseline_run)
    stored = (each.model_dump() for each in reviews.acceptances_since(store, row))
    found = _ACCEPTANCES.validate_python([*row.plan.accepted, *stored])
    return sorted(found, key=lambda each: each.created_at)


def terms_of(store: Store, run: str) -> Terms:
    graders = graders_of(store, run)
    return Terms(graders, graders.suite.definition.gate)


def edits_since(store: Store, baseline_run: str, current: Terms) -> list[Edit]:
    return edits_between(
        terms_of(store, baseline_run), current, accepted_since(store, baseline_run)
    )


def earlier_pin(store: Store, baseline_run: str) -> str | None:
    """A baseline that ran after the pin, such as a target, ran on whatever was edited by then."""
    baseline = runs.get(store, baseline_run)
    pin = None if baseline.plan.imported else releases.pinned_run(store, baseline.suite)
    return pin if pin and runs.get(store, pin).created_at < baseline.created_at else None


def run_before_edits(store: Store, baseline_run: str, current: Terms) -> str:
    """The baseline, unless only an earlier pin shows edits that are open."""
    if (pin := earlier_pin(store, baseline_run)) is None:
        return baseline_run
    with_open_edits = (
        run
        for run in (baseline_run, pin)
        if any(edit.is_open for edit in edits_since(store, run, current))
    )
    return next(with_open_edits, baseline_run)


def signed(actor: Actor, edits: Sequence[Edit], name: str, reason: str) -> Acceptance:
    name, reason = signed_reason(actor, name, reason)
    return Acceptance(name, reason, now(), tuple(replace(e, accepted_by=name) for e in edits))


def add(store: Store, baseline_run: str, acceptance: Acceptance) -> None:
    """Of edits that were accepted before, nothing is stored again."""
    known = {
        edit.sha
        for each in accepted_since(store, baseline_run)
        for edit in each.edits
        if edit.kind != "limit"  # of a limit, only the latest value counts
    }
    if new := tuple(edit for edit in acceptance.edits if edit.sha not in known):
        suite = runs.get(store, baseline_run).suite
        row = AcceptanceRow(
            suite=suite, baseline_run=baseline_run, **asdict(replace(acceptance, edits=new))
        )
        reviews.add_acceptance(store, row, f"Accepted {summary(new)}: {acceptance.reason}")


def of_saved_thresholds(name: str, before: Suite, after: Suite) -> AcceptanceRow:
    changed = edits.changed_limits(before.definition.gate, after.definition.gate)
    return AcceptanceRow(
        suite=after.name,
        name=name,
        reason="Saved as thresholds",
        edits=list(map(asdict, changed)),
    )
