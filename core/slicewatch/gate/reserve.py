"""A gate's use of the reserve: it draws what the rule asks for, and reads both sides back."""

from collections.abc import Callable, Collection, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from slicewatch.baselines import reserve as pinned_reserve
from slicewatch.decision import rule
from slicewatch.decision.evidence import Evidence, Reserve, paired_cases, reserve_of
from slicewatch.decision.tally import Scoresheet
from slicewatch.gate import sides
from slicewatch.judges import spot_check
from slicewatch.model.budget import Budget
from slicewatch.model.case import ALL, Case
from slicewatch.model.errors import InputError
from slicewatch.model.hashing import digest
from slicewatch.model.job import GateJob
from slicewatch.model.judge import JudgeNotice
from slicewatch.model.phrases import listing
from slicewatch.model.release import ReserveDraw
from slicewatch.model.run import Depth, OnProgress, ReserveRole
from slicewatch.runs import scoring
from slicewatch.runs.browse import suite_of
from slicewatch.runs.estimate import Estimate, estimate
from slicewatch.runs.plan import Plan, create_run, replan
from slicewatch.runs.runner import Execution, copy_answers, executing, unchanged_cases
from slicewatch.runs.scores import graders_of, scoresheet
from slicewatch.store import jobs, runs, samples
from slicewatch.store.database import Store
from slicewatch.traces.as_cases import check_no_real_tool_runs

_FEWEST_PROBED, _MOST_PROBED = 3, 30
_LEAST_DIFFERENCE = 0.2
_SHARE_AS_PINNED = 0.7


def drawn_for(store: Store, baseline: str, candidate: str, budget: Budget) -> ReserveDraw | None:
    """What the two runs have so far. The baseline's answers get the candidate's scores."""
    own, asked = runs.get(store, candidate).plan.reserves, jobs.gate_of(store, candidate)
    after = own.get("candidate") or pinned_reserve.pinned_for(store, candidate)
    on_demand = own.get("baseline") if asked and asked.baseline == baseline else None
    before = on_demand or pinned_reserve.pinned_for(store, baseline)
    if not (before and after):
        return None
    graders, rows = graders_of(store, after), [runs.get(store, run) for run in (before, after)]
    cases = paired_cases(graders.suite, suite_of(store, before))
    cases &= samples.cases_of(store, before) & samples.cases_of(store, after)
    if any(rows[0].manifest[part] != rows[1].manifest[part] for part in ("judge", "dataset")):
        scoring.score_with(store, before, graders, cases, Path(rows[1].folder), budget)
    depth = Depth(0, dict.fromkeys(sorted(cases), 1))
    then, now = (
        replace(sides.side_of(store, row, graders.suite, drawn_by_gate=False), depth=depth)
        for row in rows
    )
    unscorable = [case for case in depth.deeper if graders.suite.by_id[case].needs_label]
    return spot_check.with_labels(store, ReserveDraw(baseline=then, candidate=now), unscorable)


def evidence_of(
    store: Store, draw: ReserveDraw | None, doubted: Sequence[JudgeNotice]
) -> Reserve | None:
    if draw is None:
        return None
    graders = graders_of(store, draw.candidate.run)
    cases = draw.candidate.depth.deeper.keys() & graders.suite.by_id.keys()
    before, after = (
        sides.scored(store, e, graders, cases) for e in (draw.baseline, draw.candidate)
    )
    return reserve_of(before, after, draw, doubted)


class _Telling(NamedTuple):
    """A golden case on which the sides differ, with each side's score."""

    dimension: str
    baseline: float
    candidate: float


class ReserveSampler:
    """`golden` are the sides that the gate draws. The last is the candidate."""

    def __init__(
        self,
        store: Store,
        gate: GateJob,
        golden: Sequence[Execution],
        budget: Budget,
        stack: ExitStack,
        on_progress: OnProgress | None,
    ) -> None:
        self._store, self._gate, self._budget = store, gate, budget
        self._candidate = golden[-1].plan
        self._live_baseline = golden[0].plan if golden[1:] else None
        self._stack, self._on_progress = stack, on_progress
        self._pinned = pinned_reserve.pinned_for(store, gate.baseline)
        self._is_open = False
        #: Each side that is asked, with the runs that have some of its answers already.
        self._sides: list[tuple[Execution, list[str]]] = []
        self.capped = False

    def settle(self, read: Callable[[], Evidence]) -> None:
        """Draws until no cell wants more, one has regressed, or the cap allows no more."""
        last = None
        while self._candidate.suite.has_reserve or self._gate.taken:
            outcome = rule.decide(evidence := read(), "full")
            if outcome.verdict == "block" or not outcome.needs_reserve:
                return
            if not self._is_open:
                self._open(evidence)
                if not (self._sides or self.capped):
                    runs.change_plan(self._store, self._gate.run, has_no_reserve=True)
            elif outcome.to_draw == last or not self._draw(last := outcome.to_draw):
                return

    def _open(self, evidence: Evidence) -> None:
        self._is_open, store, gate = True, self._store, self._gate
        begun = runs.get(store, gate.run).plan.reserves.get("candidate")
        cases = (
            list(suite_of(store, begun).cases)
            if begun
            else pinned_reserve.cases_of(store, self._candidate, self._pinned, gate.taken)
        )
        if not (cases and self._candidate.target.can_answer(case.id for case in cases)):
            return
        check_no_real_tool_runs(store, self._candidate, cases, [gate.baseline, gate.run])
        own = pinned_reserve.plan_for(self._candidate, cases)
        pinned = paired_cases(own.suite, suite_of(store, self._pinned)) if self._pinned else set()
        earlier = runs.get(store, gate.answers_of).plan.reserves if gate.answers_of else {}
        if len(pinned) < len(cases) and (asked := self._baseline_on_demand(cases, evidence)):
            self._sides.append((asked, [*filter(None, (self._pinned, earlier.get("baseline")))]))
        if pinned or self._sides:
            known = [earlier["candidate"]] if "candidate" in earlier else []
            self._sides.append((self._execution("candidate", own), known))

    def _baseline_on_demand(self, cases: Sequence[Case], evidence: Evidence) -> Execution | None:
        """None if it can't be asked, or no longer answers as it did when it was pinned."""
        store, baseline = self._store, self._live_baseline
        try:
            if baseline is None:
                baseline = replan(store, runs.get(store, self._gate.baseline))
                baseline.check()
            check_no_real_tool_runs(store, baseline, cases, [self._gate.baseline])
        except InputError:
            return None
        if not baseline.target.can_answer(case.id for case in cases):
            return None
        is_in_doubt = baseline.target.is_live and not self._live_baseline
        telling = _telling_cases(evidence) if is_in_doubt else {}
        probed = [self._candidate.suite.by_id[case] for case in telling]
        plan = pinned_reserve.plan_for(baseline, [*cases, *probed], self._candidate)
        if not is_in_doubt or "baseline" in runs.get(store, self._gate.run).plan.reserves:
            return self._execution("baseline", plan)
        cost = estimate(store, plan, dict.fromkeys(telling, 1))
        self.capped |= not cost.fits(self._budget)
        if len(telling) < _FEWEST_PROBED or not cost.fits(self._budget):
            return None
        execution = self._execution("probed", plan)
        note = f"Checking that the baseline answers as it was pinned takes {cost.phrase}."
        execution.draw(telling, "settling", note)
        sheet = scoresheet(store, execution.run, graders_of(store, execution.run), telling)
        if not _is_as_pinned(sheet, telling):
            return None
        runs.name_reserve(store, self._gate.run, "baseline", execution.run)
        return execution

    def _execution(self, role: ReserveRole, plan: Plan) -> Execution:
        store, gate = self._store, self._gate
        if run := runs.get(store, gate.run).plan.reserves.get(role):
            plan = pinned_reserve.plan_for(plan, suite_of(store, run).cases)
        else:
            runs.name_reserve(store, gate.run, role, run := create_run(store, plan, "reserve"))
        found = self._stack.enter_context(
            executing(store, run, plan, self._budget, self._on_progress)
        )
        self._stack.callback(lambda: found.cut_to(samples.cases_of(store, run)))
        return found

    def _draw(self, wanting: Sequence[tuple[str, Sequence[str]]]) -> bool:
        """Worst first, as far as the cap allows. Returns whether it drew any."""
        cases: dict[str, None] = {}
        names: list[str] = []
        for name, own in wanting:
            more = cases | dict.fromkeys(own)
            if any(self._budget.caps.values()) and not self._cost(more).fits(self._budget):
                self.capped = True
            else:
                cases, names = more, [*names, name]
        if not (cases and self._sides):
            return False
        note = (
            f"The reserve of {listing(dict.fromkeys(names), 3)} takes {self._cost(cases).phrase}."
        )
        for side, sources in self._sides:
            for source in sources:
                same = unchanged_cases(self._store, side.plan.suite, runs.get(self._store, source))
                copy_answers(self._store, source, side.run, cases.keys() & same, lambda _: True)
            side.draw(cases, "settling", note)
        return True

    def _cost(self, cases: Collection[str]) -> Estimate:
        total = Estimate()
        for side, sources in self._sides:
            known = {case for run in sources for case, _ in samples.keys(self._store, run)}
            total += estimate(self._store, side.plan, {c: 1 for c in cases if c not in known})
        return total


def _telling_cases(evidence: Evidence) -> dict[str, _Telling]:
    """Only these can show that the candidate does not now answer under the baseline's name."""
    found = [
        (case, _Telling(dimension, then.mean, now.mean))
        for dimension in evidence.scored
        for case, (then, now) in evidence.now.pairs(dimension, evidence.slices[ALL]).items()
        if abs(then.mean - now.mean) >= _LEAST_DIFFERENCE
    ]
    found.sort(key=lambda each: (abs(each[1].baseline - each[1].candidate), digest(each[0])))
    return dict(found[-_MOST_PROBED:])


def _is_as_pinned(sheet: Scoresheet, telling: dict[str, _Telling]) -> bool:
    tallies = sheet.tally(Depth(1))
    nearer = sum(
        abs(own.mean - each.baseline) < abs(own.mean - each.candidate)
        for case, each in telling.items()
        if (own := tallies.get(each.dimension, {}).get(case)) and own.values
    )
    return nearer >= _SHARE_AS_PINNED * len(telling)
