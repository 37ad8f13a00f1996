"""Reads one side of a release from the store."""

from collections.abc import Collection

from slicewatch.gate import overrules
from slicewatch.gate.evidence import Scored
from slicewatch.gate.release import Side
from slicewatch.runs.depth import FULL_DEPTH, Depth
from slicewatch.runs.rulers import Rulers
from slicewatch.runs.tally import Scoresheet
from slicewatch.scoring.grading import is_empty
from slicewatch.store import runs, samples
from slicewatch.store.bulk import batches
from slicewatch.store.database import Store
from slicewatch.store.schema import RunRow
from slicewatch.suites.manifest import Manifest
from slicewatch.suites.suite import Suite


def side_of(store: Store, row: RunRow, suite: Suite, *, drawn_by_gate: bool) -> Side:
    repeats = row.plan["repeats"]
    redrawable = drawn_by_gate and row.provider != "recorded" and repeats < FULL_DEPTH
    return Side(
        run=row.id,
        target=f"{row.target} (variant)" if row.plan["variant"] else row.target,
        manifest=Manifest(**row.manifest),
        depth=Depth.of_run(row),
        first_look=repeats if redrawable else None,
        overruled=tuple(overrules.cleared(store, row.id, suite)),
    )


def scored(store: Store, side: Side, rulers: Rulers, cases: Collection[str]) -> Scored:
    empty = {
        (case, repeat)
        for ids in batches(filter(rulers.ignores_silence, cases))
        for case, repeat, output in samples.answers_of(store, side.run, ids)
        if is_empty(output)
    }
    return Scored(side, Scoresheet.read(store, side.run, rulers, cases), empty)


def both_deterministic(store: Store, *run_ids: str) -> bool:
    return all(runs.get(store, run).plan["target"].get("deterministic") for run in run_ids)
