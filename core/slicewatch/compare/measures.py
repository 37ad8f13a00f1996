"""Each entry's value, cost and latency on each case."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from slicewatch.decision.tally import MOST_MISSING, ROUNDING, CaseTally
from slicewatch.model.run import Depth
from slicewatch.runs.scores import graders_of, scoresheet
from slicewatch.stats.best import Values
from slicewatch.store import runs
from slicewatch.store.database import Store


@dataclass(frozen=True)
class Measures:
    """`cases` are in the comparison's order, with None for one that is not the dimension's."""

    cases: Sequence[CaseTally | None]
    costs: Sequence[float] = ()
    latencies: Sequence[float] = ()

    @property
    def missing_share(self) -> float:
        shares = [each.missing / each.samples for each in self.cases if each]
        return fmean(shares) if shares else 0.0

    @property
    def scored(self) -> Values:
        return np.array([c.mean if c and c.values else np.nan for c in self.cases])

    @property
    def ranked(self) -> Values:
        """Errors often fall on the hard cases, so an entry with many would gain by them."""
        if self.missing_share <= MOST_MISSING + ROUNDING:
            return self.scored
        return np.array([sum(c.values) / c.samples if c else np.nan for c in self.cases])


def measures_of(store: Store, run: str, cases: Sequence[str], dimension: str) -> Measures:
    """Without a gate's redraws, which fell on the cases that it doubted."""
    sheet = scoresheet(store, run, graders_of(store, run), set(cases))
    tallies = sheet.tally(Depth(runs.get(store, run).plan.depth.repeats))
    return Measures(
        list(map(tallies.get(dimension, {}).get, cases)),
        [each.mean for each in tallies.get("cost", {}).values() if each.values],
        [ms for each in tallies.get("latency", {}).values() for ms in each.values],
    )


def mean_of(values: Values) -> float | None:
    known = values[~np.isnan(values)]
    return float(known.mean()) if len(known) else None
