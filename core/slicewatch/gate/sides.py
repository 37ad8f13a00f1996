"""Reads one side of a release from the store."""

from collections.abc import Collection

from slicewatch._util.batches import batches
from slicewatch.decision.evidence import Scored
from slicewatch.execution.scores import scoresheet
from slicewatch.gate import overrules
from slicewatch.model.depth import FULL_DEPTH
from slicewatch.model.manifest import Manifest
from slicewatch.model.release import Side
from slicewatch.model.suite import Suite
from slicewatch.scorers.graders import Graders
from slicewatch.scorers.grading import is_empty
from slicewatch.store import runs, samples
from slicewatch.store.database import Store
from slicewatch.store.schema import RunRow


def side_of(store: Store, row: RunRow, suite: Suite, *, drawn_by_gate: bool) -> Side:
    repeats = row.plan.repeats
    redrawable = drawn_by_gate and row.provider != "recorded" and repeats < FULL_DEPTH
    return Side(
        run=row.id,
        target=f"{row.target} (variant)" if row.plan.variant else row.target,
        manifest=Manifest(**row.manifest),
        depth=row.plan.depth,
        first_look=repeats if redrawable else None,
        overruled=tuple(overrules.cleared(store, row.id, suite)),
    )


def scored(store: Store, side: Side, graders: Graders, cases: Collection[str]) -> Scored:
    empty = {
        (case, repeat)
        for ids in batches(filter(graders.ignores_silence, cases))
        for case, repeat, output in samples.answers_of(store, side.run, ids)
        if is_empty(output)
    }
    return Scored(side, scoresheet(store, side.run, graders, cases), empty)


def both_deterministic(store: Store, *run_ids: str) -> bool:
    return all(runs.get(store, run).plan.is_deterministic for run in run_ids)
