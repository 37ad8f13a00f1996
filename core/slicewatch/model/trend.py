"""How one prompt has scored on one model over a period."""

from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Any

from pydantic_core import to_jsonable_python

DEFAULT_DAYS = 30
MOST_DAYS = 90


@dataclass(frozen=True, kw_only=True)
class Trend:
    """One prompt on one model. Scores are task scores, and a run here is one sample."""

    prompt: str
    provider: str
    model: str
    runs: int
    passed: int
    failed: int
    errors: int
    unscored: int
    #: The mean, over cases, of each case's mean in the period.
    mean: float | None
    #: The mean, over cases, of each case's latest score.
    last: float | None
    drift: float | None
    state: str
    last_run_at: datetime
    last_run: str
    #: `last` as it stood after each run.
    history: list[float]
    #: The commonest error, if every call of the last run failed.
    last_failure: str | None = None
    #: When the scorers or the embedder last changed. The scores count from then on.
    ruler_changed_at: datetime | None = None

    def to_dict(self) -> dict[str, Any]:
        return dict(to_jsonable_python(asdict(self)))


def drift(mean: float | None, last: float | None) -> float | None:
    """Positive is worse."""
    return (mean - last) / mean if mean and last is not None else None
