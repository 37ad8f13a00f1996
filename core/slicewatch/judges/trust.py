"""Whether a version of a judge may decide a release now."""

from datetime import timedelta

from pydantic import TypeAdapter

from slicewatch.clock import now
from slicewatch.model.actor import reads
from slicewatch.model.calibration import Calibration
from slicewatch.model.judge_standing import Trust
from slicewatch.store import judges
from slicewatch.store.database import Store

#: A week, and a day's grace for a weekly calibration that comes late.
TRUST_LASTS = timedelta(days=8)
_CALIBRATION = TypeAdapter(Calibration)


def trust_in(store: Store, sha: str, dimension: str | None = None) -> Trust:
    """Agreement on one dimension says nothing of another. Without one, the latest counts."""
    for row in judges.calibrations(store, sha=sha):
        if row.state != "undecided" and dimension in (None, row.dimension):
            basis = _CALIBRATION.validate_python(row.document)
            if basis.state == "retired":
                return Trust("retired", basis)
            stale = basis.judge_kind != "local" and now() - row.created_at > TRUST_LASTS
            return Trust("stale" if stale else "trusted", basis)
    return Trust("uncalibrated")


@reads
def history(store: Store, judge: str) -> list[Calibration]:
    """Of all its versions, newest first."""
    return [
        _CALIBRATION.validate_python(row.document)
        for row in judges.calibrations(store, judge=judge)
    ]
