"""How each prompt has scored on each model over a period."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence, Set
from dataclasses import asdict, dataclass, replace
from datetime import datetime, timedelta
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic_core import to_jsonable_python

from slicewatch.clock import now
from slicewatch.decision.tally import MOST_MISSING
from slicewatch.model.actor import reads
from slicewatch.model.errors import InputError
from slicewatch.model.run import ON_THE_MAIN_LINE
from slicewatch.runs.scores import counts, graders_of
from slicewatch.store import runs, samples, standing, suites
from slicewatch.store.database import Store
from slicewatch.store.samples import CaseResult, CaseScores
from slicewatch.store.schema.runs import RunRow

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
    #: The commonest error, if so many calls of the last run failed that it says too little.
    last_failure: str | None = None
    #: When a scorer last changed. The scores of the cases that it touched count from then on.
    ruler_changed_at: datetime | None = None
    #: Of its latest candidate on the main line, if one was gated, and the release that says so.
    standing: str | None = None
    release: str | None = None
    #: It never gave a score, and its suite has been run on something else since.
    is_abandoned: bool = False

    @property
    def word(self) -> str:
        """A key of `figures.MARKS`: the worst that is known of it."""
        if self.standing in ("block", "hold", "overridden"):
            return self.standing
        return "failed" if self.last_failure and self.state != "incomplete" else self.state

    @property
    def urgency(self) -> tuple[bool, bool, bool, float]:
        is_stopped = self.standing in ("block", "hold", "overridden")
        has_failed = bool(self.last_failure) and not self.is_abandoned
        return has_failed, self.standing == "block", is_stopped, round(self.drift or 0, 9)

    def to_dict(self) -> dict[str, Any]:
        return dict(to_jsonable_python(asdict(self)))


def drift(mean: float | None, last: float | None) -> float | None:
    """Positive is worse."""
    return (mean - last) / mean if mean and last is not None else None


@reads
def trends(store: Store, days: int = DEFAULT_DAYS) -> list[Trend]:
    """Failed ones first, then stopped ones, then the worst drift. Archived cases are left out."""
    if not 1 <= days <= MOST_DAYS:
        raise InputError(f"The period is {days} days. Choose from 1 to {MOST_DAYS}.")
    rows: defaultdict[tuple[str, str, str], _Series] = defaultdict(lambda: _Series(store))
    recent = [
        e for e in runs.since(store, now() - timedelta(days=days)) if not e.is_of_another_line
    ]
    archived = {each.name: {case.id for case in each.archived} for each in suites.readable(store)}
    for run, scores in zip(recent, samples.case_scores_of(store, recent), strict=True):
        counted = run.summary or counts(samples.outcome_counts(store, run.id))
        if gone := archived.get(run.suite, set()):
            counted = _without(counted, samples.case_results(store, run.id, gone))
        if counted["samples"]:
            rows[_prompt_name(run), run.provider, run.model].add(run, counted, scores, gone)
    standings, last_runs = (
        standing.by_run(store, None, ON_THE_MAIN_LINE),
        {run.suite: run.id for run in recent},
    )
    found = []
    for key, series in sorted(rows.items()):
        trend, last = series.trend(*key), series.runs[-1]
        gated = {run.target: standings[run.id] for run in series.runs if run.id in standings}
        if now_stands := max(reversed(gated.values()), key=lambda e: e.gravity, default=None):
            trend = replace(trend, standing=now_stands.word, release=now_stands.line.id)
        is_left = not trend.history and last_runs[last.suite] != last.id
        found.append(replace(trend, is_abandoned=is_left))
    return sorted(found, key=lambda each: each.urgency, reverse=True)


def _without(counted: Mapping[str, Any], results: Sequence[CaseResult]) -> dict[str, Any]:
    outcomes: Counter[str] = Counter()
    for each in results:
        outcomes[each.outcome] += each.samples
    return {**counted, **{name: counted[name] - n for name, n in counts(outcomes).items()}}


def _prompt_name(run: RunRow) -> str:
    """Edits of a suite's prompt share its row. A variant or a target's own prompt has another."""
    if run.plan.variant:
        return f"{run.suite} (variant {run.manifest['prompt'][:6]})"
    return f"{run.suite} ({run.target})" if "prompt" in run.plan.target else run.suite


def _scorers_by_case(store: Store, run: str) -> dict[str, list[str]]:
    graders = graders_of(store, run)
    checks = partial(graders.suite.definition.checks, dimension="task")
    return {c.id: [graders.bindings.of(e).sha for e in checks(c)] for c in graders.suite.cases}


class _Series:
    def __init__(self, store: Store) -> None:
        self._store = store
        self.counted: Counter[str] = Counter()
        self.runs: list[RunRow] = []
        self._failure: str | None = None
        self._is_incomplete = False
        self._last_scored: RunRow | None = None
        self._ruler_changed_at: datetime | None = None
        self.history: list[float] = []
        self._columns: dict[str, int] = {}
        self._columns_of: dict[int, NDArray[np.intp]] = {}
        #: For each case: the sum of its scores, their number, and its latest mean.
        self._table = np.zeros((3, 0))

    def add(
        self, run: RunRow, counted: Mapping[str, Any], scores: CaseScores, archived: Set[str]
    ) -> None:
        self.counted.update({name: counted[name] for name in counts({})})
        self.runs.append(run)
        missing, size = counted["errors"], counted["samples"]
        missing += counted["unscored"] * bool(scores.cases and run.status == "finished")
        has_failed = missing > MOST_MISSING * size
        said = "an error" if counted["errors"] else "they have no score"
        self._failure = (counted.get("commonest_error") or said) if has_failed else None
        self._is_incomplete = has_failed and counted["errors"] < size
        if not scores.cases:
            return
        if self._last_scored and self._last_scored.manifest["judge"] != run.manifest["judge"]:
            self._forget_rescored(self._last_scored, run)
        self._last_scored = run
        kept, columns = self._place(scores.cases, archived)
        if len(kept):
            totals, numbers = np.frombuffer(scores.packed, "<f8").reshape(-1, 2)[kept].T
            self._table[:2, columns] += totals, numbers
            self._table[2, columns] = totals / numbers
            self.history.append(float(self._known[2].mean()))

    @property
    def _known(self) -> NDArray[np.float64]:
        return self._table[:, self._table[1] > 0]

    def _forget_rescored(self, before: RunRow, run: RunRow) -> None:
        """Scores by two scorers can't be averaged. The other cases keep their history."""
        then, now = (_scorers_by_case(self._store, each.id) for each in (before, run))
        changed = [at for case, at in self._columns.items() if then.get(case) != now.get(case)]
        if changed:
            self._ruler_changed_at = run.created_at
            self._table[:, changed] = 0
            self.history = self.history if self._table[1].any() else []

    def _place(self, cases: list[str], archived: Set[str]) -> NDArray[np.intp]:
        """The positions of the cases that count, and their columns."""
        if id(cases) not in self._columns_of:
            found = [
                (at, self._columns.setdefault(case, len(self._columns)))
                for at, case in enumerate(cases)
                if case not in archived
            ]
            self._columns_of[id(cases)] = np.array(found, dtype=np.intp).reshape(-1, 2).T
            more = len(self._columns) - len(self._table[0])
            self._table = np.pad(self._table, ((0, 0), (0, more)))
        return self._columns_of[id(cases)]

    def trend(self, prompt: str, provider: str, model: str) -> Trend:
        last = self.history[-1] if self.history else None
        mean = float((self._known[0] / self._known[1]).mean()) if self.history else None
        counted: dict[str, Any] = dict(self.counted)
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
            state="incomplete"
            if self._is_incomplete
            else "all passed"
            if counted["passed"] == total
            else "all failed"
            if all_bad
            else "mixed",
            last_run_at=self.runs[-1].created_at,
            last_run=self.runs[-1].id,
            history=self.history,
            last_failure=self._failure,
            ruler_changed_at=self._ruler_changed_at,
        )
