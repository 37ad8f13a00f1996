"""Scores production's answers with the suite's scorers, on a sample and within a daily cap."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from slicewatch._util.event_loop import all_of
from slicewatch._util.texts import whole_characters
from slicewatch.clock import now
from slicewatch.judges import roster
from slicewatch.model import limits
from slicewatch.model.batch import AT_ONCE
from slicewatch.model.budget import Budget
from slicewatch.model.definition import LiveSettings
from slicewatch.model.dimensions import DIMENSIONS
from slicewatch.model.errors import InputError
from slicewatch.model.hashing import digest
from slicewatch.model.live import ERRORS, VERSION, Observation
from slicewatch.model.phrases import one_line
from slicewatch.model.redaction import Redaction, is_masked
from slicewatch.model.scorer import Scorer, ScoringContext
from slicewatch.model.trace import Trace
from slicewatch.monitoring.falls import chance_of, key_of
from slicewatch.runs.masked import MASKED
from slicewatch.runs.plan import SuiteSource
from slicewatch.runs.scoring import answer_of
from slicewatch.scorers.graders import is_graded_by
from slicewatch.scorers.grading import Grade, grade
from slicewatch.scorers.judge import NOT_ASKED, BoundJudge, Judge
from slicewatch.scorers.reported import RecordedScore
from slicewatch.scorers.tools import Tools
from slicewatch.store.caches import StoredEmbeddings, StoredJudgements
from slicewatch.store.database import Store

_MOST_VALUES, _FEWEST_TO_WEIGH, _AT_ONCE = 50, 100, 500
#: The share of a day's cap that the server may spend before its time.
_AHEAD = 0.25
_REASON_CHARACTERS = 400
Scored = tuple[Observation, dict[str, str]]


@dataclass
class Tally:
    """What `LiveScorer` keeps from one turn to the next. It holds no text of a trace."""

    day: int = 0
    cost: float = 0.0
    calls: int = 0
    #: By combination of slices, with the older ones fading.
    traffic: dict[str, float] = field(default_factory=dict)
    #: By tag key that the cases lack, the values that it has had.
    values: dict[str, list[str]] = field(default_factory=dict)


@dataclass(frozen=True)
class Ruler:
    checks: tuple[Scorer, ...]
    sha: str
    #: False if one of its judges is not trusted.
    may_alert: bool
    is_paid: bool


class JudgesAreDown(Exception):
    pass


class LiveScorer:
    def __init__(self, store: Store, source: SuiteSource, tally: Tally, *, by_itself: bool) -> None:
        """The server pays a judge only for a suite with `live`, and spreads that over the day."""
        self._store, self._source, self._tally = store, source, tally
        self._suite, self._by_itself = source.suite, by_itself
        self._settings = self._suite.definition.live or LiveSettings()
        self._keys = {name.partition("=")[0] for name in self._suite.slices}
        self._redaction = Redaction(self._suite.definition.traces.masks)
        #: Of the dimensions that some trace could be scored in.
        self.rulers: dict[str, Ruler | None] = {}
        #: By dimension, why it is not scored or can raise no alert.
        self.notes: dict[str, str] = {}
        self.over_the_cap = 0
        self.at_once = (
            AT_ONCE if any(each.batch for each in source.env.judges.values()) else _AT_ONCE
        )

    async def score(self, traces: Sequence[Trace], *, gives_up: bool) -> list[Scored]:
        """Raises JudgesAreDown if none could be asked, unless it `gives_up` on those scores."""
        found = [(self._measured(each), dict[str, str]()) for each in traces]
        due = [
            (at, name, ruler)
            for at, (trace, (seen, _)) in enumerate(zip(traces, found, strict=True))
            if is_sampled(seen) and not trace.error
            for name, ruler in self._rulers_for(trace)
        ]
        budget, paid = Budget(), [each for each in due if each[2].is_paid]
        caches = StoredEmbeddings(self._store), StoredJudgements(self._store)
        async with Tools(self._source.env, *caches, budget) as tools:

            async def graded(at: int, name: str, ruler: Ruler) -> tuple[int, str, Grade]:
                return at, name, await _grade(traces[at], name, ruler, tools)

            free = [each for each in due if not each[2].is_paid]
            if any(check.is_slow for *_, ruler in free for check in ruler.checks):
                grades = await all_of(graded(*each) for each in free)
            else:
                grades = [await graded(*each) for each in free]
            judged = []
            while (room := self._room(budget)) and paid:  # it also counts in what was spent
                judged += await all_of(graded(*each) for each in paid[:room])
                paid = paid[room:]
        failed = [each.reason for *_, each in judged if NOT_ASKED in each.reason]
        if failed and len(failed) == len(judged) and not gives_up:
            raise JudgesAreDown(failed[0])
        self.over_the_cap += len({at for at, *_ in paid})
        for at, name, each in (*grades, *judged):
            self._record(found[at], name, each)
        return found

    def _measured(self, trace: Trace) -> Observation:
        slices = tuple(sorted(self._slices_of(trace)))
        values: dict[str, float | None] = {ERRORS: float(bool(trace.error or not trace.output))}
        figures = {"latency": trace.latency_ms, "cost": trace.cost} if not trace.error else {}
        values |= {name: value for name, value in figures.items() if value is not None}
        named = ((VERSION, trace.version), ("the model", trace.model))
        made_by = tuple(f"{kind} {one_line(name, 80)}" for kind, name in named if name)
        return Observation(trace.id, trace.timestamp, slices, values, made_by, self._weight(slices))

    def _slices_of(self, trace: Trace) -> Iterator[str]:
        """A tag such as a user's id would leave each trace with nothing to be compared to."""
        for name in self._suite.tag_slices_of(trace.as_case())[1:]:
            if (key := name.partition("=")[0]) not in self._keys:
                seen = self._tally.values.setdefault(key_of(key), [])
                if key_of(name) not in seen and len(seen) <= _MOST_VALUES:
                    seen.append(key_of(name))
                if len(seen) > _MOST_VALUES:
                    continue
            yield name

    def _weight(self, slices: tuple[str, ...]) -> float:
        """Each kind gets a part of the sample by the root of its share, so a rare one gets more."""
        traffic, share, own = self._tally.traffic, self._settings.sample, key_of(*slices)
        if share == 1:
            return 1.0
        traffic[own] = traffic.get(own, 0) + 1
        if (total := sum(traffic.values())) > limits.REPLAYED_TRACES:
            self._tally.traffic = {kind: n / 2 for kind, n in traffic.items() if n > 1}
        if total < _FEWEST_TO_WEIGH:
            return 1 / share
        roots = sum(map(math.sqrt, traffic.values()))
        return max(1.0, roots * math.sqrt(traffic[own]) / (share * total))

    def _rulers_for(self, trace: Trace) -> Iterator[tuple[str, Ruler]]:
        case, definition = trace.as_case(), self._suite.definition
        for name in definition.scoring:
            checks = definition.checks(case, name)
            lacks_context = DIMENSIONS[name].needs_context and not case.context
            if (
                not trace.output
                or lacks_context
                or any(c.objection(case.expected, "") for c in checks)
            ):
                continue
            if name not in self.rulers:
                self.rulers[name] = self._ruler(name, checks)
            if ruler := self.rulers[name]:
                yield name, ruler

    def _ruler(self, name: str, checks: Sequence[Scorer]) -> Ruler | None:
        if any(isinstance(each, RecordedScore) for each in checks):
            return None
        setting = ScoringContext(self._source.env)
        try:
            bound = [each.for_a_new_run(setting) for each in checks]
        except InputError as flaw:
            if not any(isinstance(each, Judge) for each in checks):
                raise
            self.notes[name] = f"{name} is not scored. {flaw}"
            return None
        judges = [each.scorer for each in bound if isinstance(each.scorer, BoundJudge)]
        is_paid = any(not each.spec.is_local for each in judges)
        if is_paid and self._by_itself and self._suite.definition.live is None:
            self.notes[name] = f"{name} is not scored, since its judge is paid. Save a daily cap."
            return None
        for each in bound:
            each.check(setting)
        states = {e.name: roster.trust_in(self._store, e.sha, name).state for e in judges}
        for judge, state in states.items():
            if state != "trusted":
                self.notes[name] = f'{name} raises no alert, since its judge "{judge}" is {state}.'
        sha = digest([each.sha for each in bound])[:16]
        return Ruler(tuple(each.scorer for each in bound), sha, name not in self.notes, is_paid)

    def _room(self, budget: Budget) -> int:
        """How many answers may be judged at once, so that even those in flight fit the cap."""
        tally, settings, moment = self._tally, self._settings, now()
        if tally.day != moment.toordinal():
            tally.day, tally.cost, tally.calls = moment.toordinal(), 0.0, 0
        tally.cost, tally.calls = tally.cost + budget.cost, tally.calls + budget.judge_calls
        budget.cost, budget.judge_calls = 0.0, 0
        share = min(1.0, _AHEAD + (moment.hour + 1) / 24) if self._by_itself else 1.0
        calls, dollars = (
            share * settings.max_calls - tally.calls,
            share * settings.max_cost - tally.cost,
        )
        fit = dollars * tally.calls / tally.cost if tally.cost else math.inf if tally.calls else 1
        room = min(calls, fit)
        return 0 if room < 1 else max(1, int(room / 2))  # an answer may take two calls

    def _record(self, scored: Scored, name: str, found: Grade) -> None:
        (seen, reasons), ruler = scored, self.rulers[name]
        assert ruler
        assert isinstance(seen.values, dict)
        if found.passed is not None and found.value is None:
            return
        by_score = found.passed is None or is_graded_by(name, ruler.checks)
        seen.values[name] = found.value if by_score else float(bool(found.passed))
        if not found.passed:
            reason = one_line(whole_characters(found.reason), _REASON_CHARACTERS)
            reasons[name] = self._redaction(reason)


def is_sampled(seen: Observation) -> bool:
    return seen.weight == 1 or chance_of(seen.trace, "sample") * seen.weight < 1


async def _grade(trace: Trace, name: str, ruler: Ruler, tools: Tools) -> Grade:
    output = trace.output or ""
    details: dict[str, Any] = {"messages": trace.transcript} | (
        {MASKED: True} if is_masked(output) else {}
    )
    details |= {"context": trace.context} if trace.context else {}
    answer = answer_of(trace.as_case(), name, output, details, trace.latency_ms, trace.cost)
    return await grade(ruler.checks, answer, tools)
