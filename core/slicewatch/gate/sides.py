"""Reads one side of a release from the store."""

from collections.abc import Collection

from slicewatch._util.bulk import batches
from slicewatch.decision.evidence import Scored
from slicewatch.model.hashing import manifest_of
from slicewatch.model.release import Side
from slicewatch.model.run import FULL_DEPTH
from slicewatch.model.suite import Suite
from slicewatch.releases import reviews
from slicewatch.runs.scores import scoresheet
from slicewatch.scorers.graders import Graders
from slicewatch.scorers.grading import is_empty
from slicewatch.store import runs, samples, suites
from slicewatch.store.database import Store
from slicewatch.store.schema.runs import RunRow


def side_of(store: Store, row: RunRow, suite: Suite, *, drawn_by_gate: bool) -> Side:
    repeats = row.plan.repeats
    redrawable = drawn_by_gate and row.provider != "recorded" and repeats < FULL_DEPTH
    return Side(
        run=row.id,
        target=f"{row.target} (variant)" if row.plan.variant else row.target,
        manifest=manifest_of(row.manifest),
        depth=row.plan.depth,
        user=row.plan.user,
        first_look=repeats if redrawable else None,
        auto=redrawable and row.plan.auto,
        overruled=tuple(reviews.overruled_samples(store, row.id, suite)),
    )


def scored(store: Store, side: Side, graders: Graders, cases: Collection[str]) -> Scored:
    empty = {
        (case, repeat)
        for ids in batches(filter(graders.ignores_silence, cases))
        for case, repeat, output, details in samples.outputs_of(
            store, side.run, ids, ["repeat", "output"]
        )
        if is_empty(output, details)
    }
    row, sheet = runs.get(store, side.run), scoresheet(store, side.run, graders, cases)
    asked = suites.load(store, row.suite_version)
    return Scored(side, sheet, asked, row.plan.is_deterministic, empty)
