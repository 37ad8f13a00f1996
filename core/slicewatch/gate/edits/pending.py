"""The edits that wait for a person, as "baseline accept" shows them."""

from dataclasses import dataclass, replace

from slicewatch.decision.edits import Terms
from slicewatch.decision.ranking import worst_edits_first
from slicewatch.gate.baseline_import import ImportedBaseline
from slicewatch.gate.decide import load_release
from slicewatch.gate.edits import acceptance
from slicewatch.model.errors import InputError, remedy
from slicewatch.model.release import Edit
from slicewatch.model.scorer import ScoringContext
from slicewatch.model.target import TargetSpec, parse_target
from slicewatch.runs.plan import SuiteSource
from slicewatch.scorers.graders import Bindings, Graders
from slicewatch.store import releases, runs
from slicewatch.store.database import Store
from slicewatch.targets.model import ModelSpec


@dataclass(frozen=True)
class PendingEdits:
    edits: list[Edit]
    _store: Store
    _baseline: ImportedBaseline | str

    def accept(self, name: str, reason: str) -> list[Edit]:
        """Exactly these, whatever was edited since they were found."""
        signed = acceptance.signed(self._store.actor, self.edits, name, reason)
        if isinstance(self._baseline, str):
            acceptance.add(self._store, self._baseline, signed)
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
        baseline = acceptance.run_before_edits(of, baseline, current)
        found = acceptance.edits_since(of, baseline, current)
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
