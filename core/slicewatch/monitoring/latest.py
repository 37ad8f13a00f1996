"""The release by which a suite stands."""

from collections.abc import Sequence

from slicewatch.store import jobs
from slicewatch.store.database import Store
from slicewatch.store.releases import ReleaseLine

#: More smoke passes in a row than this, and the stop before them is history.
SEARCHED = 100


def deciding(store: Store, newest_first: Sequence[ReleaseLine]) -> ReleaseLine | None:
    """The newest, except that a smoke pass answers only for a gate that asked for no more."""
    for line in newest_first:
        if line.layer != "smoke":
            return line
        if line.verdict != "pass":
            asked = jobs.gate_of(store, line.candidate_run)
            if line is newest_first[0] or (asked and asked.layer != "smoke"):
                return line
            break
    return next(iter(newest_first), None)
