"""How each prompt has scored on each model over a period."""

from collections import Counter, defaultdict
from dataclasses import asdict, dataclass, field
from datetime import datetime, timedelta
from statistics import fmean
from typing import Any

from pydantic_core import to_jsonable_python

from slicewatch.clock import now
from slicewatch.errors import InputError
from slicewatch.runs.tally import counts
from slicewatch.store import runs, samples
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
    for run in runs.since(store, now() - timedelta(days=days)):
        if results := samples.case_results(store, run.id):
            rows[_prompt_name(run), run.provider, run.model].add(run, results)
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


@dataclass
class _Series:
    outcomes: Counter[str] = field(default_factory=Counter)
    totals: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))
    scored: Counter[str] = field(default_factory=Counter)
    latest: dict[str, float] = field(default_factory=dict)
    history: list[float] = field(default_factory=list)
    runs: list[RunRow] = field(default_factory=list)

    def add(self, run: RunRow, results: list[samples.CaseResult]) -> None:
        totals: defaultdict[str, float] = defaultdict(float)
        scored: Counter[str] = Counter()
        for result in results:
            self.outcomes[result.outcome] += result.samples
            if result.score_sum is not None:
                totals[result.case_id] += result.score_sum
                scored[result.case_id] += result.scored
        for case, total in totals.items():
            self.totals[case] += total
            self.latest[case] = total / scored[case]
        self.scored += scored
        self.runs.append(run)
        if totals:
            self.history.append(fmean(self.latest.values()))

    def trend(self, prompt: str, provider: str, model: str) -> Trend:
        means = [total / self.scored[case] for case, total in self.totals.items()]
        mean, last = (fmean(means), self.history[-1]) if means else (None, None)
        counted = counts(self.outcomes)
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
