"""Each run's task scores by case, packed, so that a trend over hundreds of runs reads no sample."""

import struct
from collections.abc import Sequence
from typing import NamedTuple

from sqlmodel import col, select

from slicewatch._util.bulk import batches
from slicewatch.model.hashing import Version
from slicewatch.store import samples, versions
from slicewatch.store.bulk import insert_or_update
from slicewatch.store.database import Store
from slicewatch.store.schema.runs import CaseScoresRow, RunRow


class CaseScores(NamedTuple):
    #: Runs with the same scored cases share this list.
    cases: list[str]
    #: For each case, the sum of its scores and their number, as little-endian doubles.
    packed: bytes


def keep(store: Store, run: str) -> None:
    found = _from_samples(store, run)
    cases = Version.of(found.cases)
    with store.writing() as session:
        versions.add(session, [cases])
        row = {"run": run, "cases": cases.sha, "packed": found.packed}
        insert_or_update(session, CaseScoresRow, [row])


def of_runs(store: Store, runs: Sequence[RunRow]) -> list[CaseScores]:
    """A run that has not ended, or ended before these were kept, is read from its samples."""
    with store.reading() as session:
        kept = {
            row.run: row
            for ids in batches(run.id for run in runs if run.summary)
            for row in session.exec(select(CaseScoresRow).where(col(CaseScoresRow.run).in_(ids)))
        }
    cases = versions.documents(store, {row.cases for row in kept.values()})
    return [
        CaseScores(cases[row.cases], row.packed)
        if (row := kept.get(run.id))
        else _from_samples(store, run.id)
        for run in runs
    ]


def _from_samples(store: Store, run: str) -> CaseScores:
    rows = samples.task_totals(store, run)
    figures = [figure for _, total, number in rows for figure in (total, number)]
    return CaseScores([row[0] for row in rows], struct.pack(f"<{len(figures)}d", *figures))
