"""How each prompt has scored on each model over a period."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from datetime import datetime, timedelta
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic_core import to_jsonable_python

from slicewatch.clock import now
from slicewatch.errors import InputError
from slicewatch.runs.tally import counts
from slicewatch.store import case_scores, runs, samples
from slicewatch.store.case_scores import CaseScores
from slicewatch.store.database import Store
from slicewatch.store.schema import RunRow
from slicewatch.tables.write import to_csv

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

    def to_dict(self) -> dict[str, Any]:
        return dict(to_jsonable_python(asdict(self)))


def drift(mean: float | None, last: float | None) -> float | None:
    """Positive is worse."""
    return (mean - last) / mean if mean and last is not None else None


def trends(store: Store, days: int = DEFAULT_DAYS) -> list[Trend]:
    """The worst drift first."""
    if not 1 <= days <= MOST_DAYS:
        raise InputError(f"The period is {days} days. Choose from 1 to {MOST_DAYS}.")
    rows: defaultdict[tuple[str, str, str], _Series] = defaultdict(_Series)
    recent = runs.since(store, now() - timedelta(days=days))
    for run, scores in zip(recent, case_scores.of_runs(store, recent), strict=True):
        counted = run.summary or counts(samples.outcome_counts(store, run.id))
        if counted["samples"]:
            rows[_prompt_name(run), run.provider, run.model].add(run, counted, scores)
    found = [series.trend(*key) for key, series in sorted(rows.items())]
    return sorted(found, key=lambda trend: -round(trend.drift or 0, 9))


def trends_csv(found: list[Trend]) -> bytes:
    columns = (
        "prompt provider model runs passed failed errors unscored mean last drift state last_run_at"
    )
    return to_csv(columns.split(), (trend.to_dict() for trend in found))


def csv_name(days: int) -> str:
    return f"regressions-{days}d-{now().astimezone():%Y-%m-%d}.csv"


def _prompt_name(run: RunRow) -> str:
    """Edits of a suite's prompt share its row. A variant or a target's own prompt has another."""
    if run.plan["variant"]:
        return f"{run.suite} (variant {run.manifest['prompt'][:6]})"
    return f"{run.suite} ({run.target})" if "prompt" in run.plan["target"] else run.suite


class _Series:
    def __init__(self) -> None:
        self.counted: Counter[str] = Counter()
        self.history: list[float] = []
        self.runs: list[RunRow] = []
        self._columns: dict[str, int] = {}
        self._columns_of: dict[int, NDArray[np.intp]] = {}
        #: For each case: the sum of its scores, their number, and its latest mean.
        self._table = np.zeros((3, 0))

    def add(self, run: RunRow, counted: Mapping[str, Any], scores: CaseScores) -> None:
        self.counted.update({name: counted[name] for name in counts({})})
        self.runs.append(run)
        if scores.cases:
            columns = self._place(scores.cases)
            totals, numbers = np.frombuffer(scores.packed, "<f8").reshape(-1, 2).T
            self._table[:2, columns] += totals, numbers
            self._table[2, columns] = totals / numbers
            self.history.append(float(self._table[2].mean()))

    def _place(self, cases: list[str]) -> NDArray[np.intp]:
        if id(cases) not in self._columns_of:
            found = [self._columns.setdefault(case, len(self._columns)) for case in cases]
            self._columns_of[id(cases)] = np.array(found)
            self._table = np.pad(
                self._table, ((0, 0), (0, len(self._columns) - len(self._table[0])))
            )
        return self._columns_of[id(cases)]

    def trend(self, prompt: str, provider: str, model: str) -> Trend:
        last = self.history[-1] if self.history else None
        mean = float((self._table[0] / self._table[1]).mean()) if self.history else None
        counted = dict(self.counted)
        total = counted.pop("samples")
        all_bad = counted["failed"] + counted["errors"] == total
        return Trend(
            prompt=prompt,
            provider=provider,
            model=model,
            runs=total,
            **counted,
            mean=mean,
            last=last,
            drift=drift(mean, last),
            state="all passed"
            if counted["passed"] == total
            else "all failed"
            if all_bad
            else "mixed",
            last_run_at=self.runs[-1].created_at,
            last_run=self.runs[-1].id,
            history=self.history,
        )
