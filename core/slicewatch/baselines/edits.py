"""Accepting a suite's edits since its pin, in a store or in a baseline file."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

from pydantic import TypeAdapter

from slicewatch.baselines.importing import ImportedBaseline
from slicewatch.clock import now
from slicewatch.decision import edits as decision_edits
from slicewatch.decision.edits import Terms, edits_between
from slicewatch.decision.ranking import worst_edits_first
from slicewatch.model.actor import Actor
from slicewatch.model.edit import Acceptance, Edit
from slicewatch.model.errors import InputError, remedy
from slicewatch.model.scorer import ScoringContext
from slicewatch.model.suite import Suite
from slicewatch.model.target import TargetSpec, parse_target
from slicewatch.releases.reviews import load_release, signed_reason
from slicewatch.releases.text import edits_summary
from slicewatch.runs.plan import SuiteSource
from slicewatch.runs.scores import graders_of
from slicewatch.scorers.graders import Bindings, Graders
from slicewatch.store import releases, reviews, runs
from slicewatch.store.database import Store
from slicewatch.store.schema.releases import AcceptanceRow
from slicewatch.targets.model import ModelSpec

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


def signed_acceptance(actor: Actor, edits: Sequence[Edit], name: str, reason: str) -> Acceptance:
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
        reviews.add_acceptance(store, row, f"Accepted {edits_summary(new)}: {acceptance.reason}")


def of_saved_thresholds(name: str, before: Suite, after: Suite) -> AcceptanceRow:
    changed = decision_edits.changed_limits(before.definition.gate, after.definition.gate)
    return AcceptanceRow(
        suite=after.name,
        name=name,
        reason="Saved as thresholds",
        edits=list(map(asdict, changed)),
    )


@dataclass(frozen=True)
class PendingEdits:
    edits: list[Edit]
    _store: Store
    _baseline: ImportedBaseline | str

    def accept(self, name: str, reason: str) -> list[Edit]:
        """Exactly these, whatever was edited since they were found."""
        signed = signed_acceptance(self._store.actor, self.edits, name, reason)
        if isinstance(self._baseline, str):
            add(self._store, self._baseline, signed)
        elif signed.edits:
            self._baseline.accept(signed)
        return list(signed.edits)


def pending_edits(
    of: Store, source: SuiteSource, baseline: ImportedBaseline | str, target: str | None
) -> PendingEdits:
    """A baseline file needs no store. `target` is for a judge that borrows the target's model."""
    suite, store = source.suite, of.if_it_exists
    last = next(iter(releases.newest_first(store, suite.name, limit=1)), None) if store else None
    spec: TargetSpec | None = suite.target(target) if target else None
    if store and last and not spec:
        spec = parse_target(runs.get(store, last.candidate_run).plan.target)
    current = Terms(Graders(suite, _bindings(source, spec)), suite.definition.gate)
    if isinstance(baseline, str):
        baseline = run_before_edits(of, baseline, current)
        found = edits_since(of, baseline, current)
    else:
        found = baseline.edits_to(current)
    measured = {e.sha: e for e in load_release(store, last.id).edits} if store and last else {}
    edits = [
        replace(edit, baseline=seen.baseline, candidate=seen.candidate)
        for edit in found
        if edit.accepted_by is None and (seen := measured.get(edit.sha, edit))
    ]
    return PendingEdits(worst_edits_first(edits), of, baseline)


def _bindings(source: SuiteSource, spec: TargetSpec | None) -> Bindings:
    scorers = source.suite.every_scorer()
    try:
        return Bindings.make(scorers, ScoringContext(source.env, spec))
    except InputError:
        if spec is None:  # it is another fault if any model's would not do either
            Bindings.make(scorers, ScoringContext(source.env, ModelSpec(model="any/model")))
            raise InputError(
                "A judge borrows the target's model, so the candidate must be named.",
                remedy("give", option="target"),
            ) from None
        raise
