"""How deep a gate's first look and a pin are drawn, and topping up the last pin after an edit."""

from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from slicewatch.decision.evidence import Look
from slicewatch.model.budget import Budget
from slicewatch.model.dimensions import scored_among
from slicewatch.model.hashing import SYSTEM_PARTS, digest, moved_between
from slicewatch.model.job import PinJob
from slicewatch.model.messages import warn
from slicewatch.model.phrases import count
from slicewatch.model.run import (
    AUTO_DEPTHS,
    FULL_DEPTH,
    NOISY_PIN,
    STEADY_PIN,
    UNLIMITED,
    Depth,
    SampleKey,
)
from slicewatch.runs import scoring
from slicewatch.runs.estimate import Estimate, estimate
from slicewatch.runs.plan import Plan
from slicewatch.runs.runner import Execution, copy_answers, unchanged_cases
from slicewatch.runs.scores import graders_of, scoresheet
from slicewatch.stats.permutation import within_case_test
from slicewatch.stats.power import sample_variance
from slicewatch.store import releases, runs, samples
from slicewatch.store.database import Store

_MOST_STEADY_VARIANCE = 0.04
_FEWEST_PROBED, _MOST_PROBED = 10, 100
#: One case is probed for this many answers that are taken over.
_ANSWERS_A_PROBE = 64
_LEVEL = 0.01


def is_noisy(store: Store, run: str) -> bool:
    """By the mean variance within a case, in any dimension. Without repeats, it may be."""
    graders = graders_of(store, run)
    tallies = scoresheet(store, run, graders, graders.suite.by_id).tally(Depth(UNLIMITED))
    variances = [
        fmean(map(sample_variance, repeated))
        for name in scored_among(tallies)
        if (repeated := [c.values for c in tallies[name].values() if len(c.values) > 1])
    ]
    return max(variances, default=1) > _MOST_STEADY_VARIANCE


def for_a_gate(store: Store | None, plan: Plan, baseline_run: str | None) -> Plan:
    """A baseline that has yet to run is taken to be noisy."""
    if not plan.auto or plan.spec.deterministic:
        return plan
    is_steady = store and baseline_run and not is_noisy(store, baseline_run)
    return plan if is_steady else replace(plan, repeats=AUTO_DEPTHS[1])


def is_chosen_by_noise(plan: Plan) -> bool:
    return plan.suite.definition.gate.is_auto and not plan.spec.deterministic


def for_a_pin(plan: Plan) -> int:
    """Depth serves the test, so where none is made the suite's repeats are enough."""
    if plan.suite.definition.gate.rule != "test" or plan.spec.deterministic:
        return plan.repeats
    return max(plan.repeats, STEADY_PIN if is_chosen_by_noise(plan) else FULL_DEPTH)


def deepening_cost(
    store: Store | None, plan: Plan, depth: int, free: Container[SampleKey] = ()
) -> Estimate:
    """`free` are the answers that need no call."""
    calls = plan.calls_to_reach(dict.fromkeys(plan.suite.by_id, depth))
    if free:
        calls = {
            c: sum((c, n) not in free for n in range(depth - due, depth))
            for c, due in calls.items()
        }
    return estimate(store, plan, calls)


@dataclass(frozen=True)
class TopUp:
    #: The pinned run, and the answers that it has to cases which still ask the same.
    source: str
    answers: frozenset[SampleKey]
    #: Asked again, like protected cases: if an app was mended unseen, they could break again.
    failing: frozenset[str]

    @property
    def cases(self) -> set[str]:
        return {case for case, _ in self.answers}

    @property
    def probe(self) -> list[str]:
        """The cases to ask again. Each pin has others, so that no change hides for long."""
        size = max(_FEWEST_PROBED, min(_MOST_PROBED, len(self.answers) // _ANSWERS_A_PROBE))
        return sorted(self.cases, key=lambda case: digest([self.source, case]))[:size]

    @property
    def asked(self) -> list[str]:
        return sorted(self.failing.union(self.probe))

    def without_mended(self, store: Store, run: str) -> "TopUp":
        mended = self.failing & {case for case, n in samples.keys(store, run, "passed") if n == 0}
        return replace(self, answers=frozenset(key for key in self.answers if key[0] not in mended))

    def copy(self, store: Store, run: str, depth: int) -> None:
        copy_answers(store, self.source, run, sorted(self.cases), lambda each: each.repeat < depth)

    def agrees(self, store: Store, run: str, plan: Plan, budget: Budget) -> bool:
        """Whether the answers that `run` has so far could have come from the pin."""
        if samples.reused_from(store, run, self.source):  # it agreed before it was interrupted
            return True
        then, now = (
            {model for model, _ in samples.served_by(store, r)} for r in (self.source, run)
        )
        if then - {None} != now - {None}:
            return False
        graders, cases = graders_of(store, run), set(self.probe)
        if runs.get(store, run).plan.settled:  # a finished run has answers to every case
            cases = self.cases & samples.cases_of(store, run)
        scoring.score_with(store, self.source, graders, cases, plan.source.env.folder, budget)
        sheets = (scoresheet(store, each, graders, cases) for each in (self.source, run))
        pinned, drawn = (sheet.tally(Depth(UNLIMITED)) for sheet in sheets)
        look = Look(pinned, drawn)
        paired = [look.pairs(name, sorted(cases)) for name in plan.suite.definition.dimensions]
        if 2 * len(set[str]().union(*paired)) <= len(self.probe):
            return False
        return all(
            _are_alike([(a.values, b.values) for a, b in pairs.values()], plan.spec.deterministic)
            for pairs in paired
        )


def top_up_for(store: Store | None, plan: Plan, reuse: bool | None = None) -> TopUp | None:
    """Pinning a suite that was not edited is a wish for fresh answers, unless `reuse` is true."""
    pinned = store and releases.pinned_run(store, plan.suite.name, plan.source.env.folder)
    if store is None or not pinned or reuse is False or not plan.target.is_live:
        return None
    source = runs.get(store, pinned)
    moved = set(moved_between(source.manifest, plan.manifest))
    if source.plan.is_foreign or not moved.isdisjoint(SYSTEM_PARTS) or not (moved or reuse):
        return None
    if source.plan.user != plan.user_sha:
        return None
    by_case = samples.outcomes_by_case(store, pinned)
    protected = {case.id for case in plan.suite.cases if case.is_protected}
    cases = set(unchanged_cases(store, plan.suite, source)) - protected
    failing = frozenset(
        c for c in cases & by_case.keys() if 2 * by_case[c]["failed"] >= by_case[c].total()
    )
    errors = samples.keys(store, pinned, "error")
    answers = frozenset(key for key in samples.keys(store, pinned) if key[0] in cases) - {*errors}
    return TopUp(pinned, answers, failing) if answers else None


def _are_alike(cases: Sequence[tuple[Sequence[float], Sequence[float]]], exactly: bool) -> bool:
    """Neither better nor worse on the whole, and no further from each case's usual score."""
    if exactly:
        return all(set(now) <= set(then) for then, now in cases)
    shift = within_case_test(cases)
    closeness = (
        ([1 - abs(v - usual) for v in then], [1 - abs(v - usual) for v in now])
        for then, now in cases
        for usual in [fmean([*then, *now])]
    )
    return min(2 * shift.worse, 2 * shift.better, within_case_test(closeness).worse) > _LEVEL


def pin_cost(store: Store | None, plan: Plan, depth: int, old: TopUp | None) -> Estimate:
    """Of a fresh run to this depth, if the target agrees with the pin that it tops up."""
    if old is None:
        return estimate(store, plan) + deepening_cost(store, plan, depth)
    free = old.answers - {(case, 0) for case in old.asked}
    return deepening_cost(store, replace(plan, repeats=0), depth, free)


def draw_pin(store: Store, execution: Execution, pin: PinJob, budget: Budget) -> TopUp | None:
    """Returns what it took over from the last pin."""
    run, plan = execution.run, execution.plan
    old = top_up_for(store, plan, pin.reuse)
    whole = pin_cost(store, plan, pin.repeats, old)
    is_new = not samples.outcome_counts(store, run)
    note = f"Pinning takes {whole.phrase}." if is_new and whole.calls else ""
    if old:
        asking = f"{count(len(old.asked), 'unchanged case')} show whether the last pin still holds."
        execution.probe(old.asked, f"{note} {asking}" if note else "")
        if old.agrees(store, run, plan, budget):
            old = old.without_mended(store, run)
            old.copy(store, run, plan.repeats)
        else:
            warn("pin_drawn_afresh", run=old.source)
            old, note = None, f"Pinning takes {pin_cost(store, plan, pin.repeats, None).phrase}."
    execution.draw(note=note)
    if samples.outcome_counts(store, run).keys() & {"passed", "failed"}:
        is_whole = _deepen(store, execution, pin.repeats, budget, old)
        if pin.by_noise and is_whole and is_noisy(store, run):
            _deepen(store, execution, NOISY_PIN, budget, old)
        if pin.by_noise:
            _deepen_protected_cases(store, execution, budget)
    return old


def _deepen_protected_cases(store: Store, execution: Execution, budget: Budget) -> None:
    """Against fewer repeats, no fall of a single case could be proven."""
    plan = execution.plan
    depths = {case.id: FULL_DEPTH for case in plan.suite.cases if case.is_protected}
    due = estimate(store, plan, calls := plan.calls_to_reach(depths))
    if calls and due.fits(budget):
        note = f"Critical and replay cases take {due.phrase}."
        execution.redraw(dict.fromkeys(calls, FULL_DEPTH), note)


def _deepen(
    store: Store, execution: Execution, wanted: int, budget: Budget, old: TopUp | None
) -> bool:
    """Returns whether the cap allowed all of it."""
    plan, free = execution.plan, old.answers if old else ()
    depths = range(wanted, plan.repeats, -1)
    costs = ((depth, deepening_cost(store, plan, depth, free)) for depth in depths)
    depth, due = next((each for each in costs if each[1].fits(budget)), (plan.repeats, Estimate()))
    if depth < wanted and plan.target.is_live:
        warn("pin_cut_short", cap=budget.cap, depth=depth, wanted=wanted)
    if depth > plan.repeats and plan.target.is_live:
        if old:
            old.copy(store, execution.run, depth)
        execution.deepen(depth, f"Drawing it to {depth} repeats takes {due.phrase}.")
    return depth >= wanted
