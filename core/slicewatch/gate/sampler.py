"""Draws what a gate needs: smoke, the full suite, the removed cases, and redraws."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

from slicewatch.decision import rule, smoke
from slicewatch.decision.evidence import Evidence
from slicewatch.decision.ranking import worst_first
from slicewatch.decision.rule import Judged
from slicewatch.gate.comparison import RunPair
from slicewatch.gate.reserve import ReserveSampler
from slicewatch.model.budget import Budget
from slicewatch.model.gate_settings import Layer
from slicewatch.model.job import GateJob
from slicewatch.model.phrases import listing
from slicewatch.model.release import Cell
from slicewatch.model.run import Depth, OnProgress
from slicewatch.runs.estimate import Estimate, estimate
from slicewatch.runs.plan import Plan, create_run
from slicewatch.runs.runner import (
    Execution,
    copy_answers,
    executing,
    may_reuse,
    reuse_answers,
    unchanged_cases,
)
from slicewatch.store import runs
from slicewatch.store.database import Store


def first_look(store: Store | None, sides: list[Plan], layer: Layer) -> Estimate:
    """What a gate costs before any redraw."""
    total = Estimate()
    for plan in sides:
        cases = smoke.choose_cases(plan.suite) if layer == "smoke" else plan.suite.by_id
        total += estimate(store, plan, {case: plan.repeats_by_case[case] for case in cases})
    return total


#: The runs that can be redrawn, each with the id under which it has a case of the evidence.
_Routes = list[tuple[Execution, Mapping[str, str]]]


class GateSampler:
    def __init__(
        self,
        store: Store,
        request: GateJob,
        sides: list[Execution],
        budget: Budget,
        reserve: ReserveSampler,
    ) -> None:
        self._reserve = reserve
        self._store = store
        self._request = request
        self._sides = sides
        self._candidate = sides[-1]
        self._budget = budget
        self.comparison = RunPair(store, request.baseline, self._candidate.run, budget=budget)
        self.capped = False
        self._own_cases: _Routes = [(side, {c: c for c in side.plan.suite.by_id}) for side in sides]

    def draw(self) -> Layer:
        """Returns the layer that decides."""
        layer, plan = self._request.layer, self._candidate.plan
        plans = [side.plan for side in self._sides]
        cost = first_look(self._store, plans, layer)
        note = f"The {layer} layer takes {cost.phrase} at first." if cost.calls else ""
        if source := self._request.answers_of:
            same = unchanged_cases(self._store, plan.suite, runs.get(self._store, source))
            depth = Depth(plan.repeats, plan.deeper)
            copy_answers(
                self._store,
                source,
                self._candidate.run,
                same,
                lambda each: each.repeat < depth.of(each.case_id),
            )
            note = ""
        if plan.target.is_live or layer == "smoke":
            cases = smoke.choose_cases(plan.suite)
            for side in self._sides:
                side.draw(cases, "smoke", note)
            evidence, cells = self._settle(self.comparison.evidence, "smoke", self._own_cases)
            if layer == "smoke" or smoke.has_failed(evidence, cells):
                for side in () if source else self._sides:  # it has the other answers already
                    side.cut_to(cases)
                return "smoke"
            if may_reuse(plan, self._request.reuse):
                reuse_answers(self._store, self._candidate.run, plan, self._request.baseline, cases)
        self.capped = False
        for side in self._sides:
            side.draw(note=note)
        if any(each.target.is_live for each in plans):
            self._settle(self.comparison.evidence, layer, self._own_cases)
        self._reserve.settle(partial(self.comparison.evidence, layer))
        return layer

    def draw_without_edits(
        self, layer: Layer, stack: ExitStack, on_progress: OnProgress | None
    ) -> None:
        """What the second decision needs: the removed cases, and redraws of its own."""
        if not (unedited := self.comparison.unedited):
            return
        outcome = rule.decide(self.comparison.evidence(layer), layer)
        if outcome.verdict == "block" or outcome.failed_smoke:
            return
        routes: _Routes = [(self._candidate, unedited.answered(layer))]
        if plan := unedited.plan_for_the_rest(self._candidate.plan, layer):
            routes += self._draw_the_rest(plan, stack, on_progress)
        calls = None
        while calls != self._budget.calls:  # each decision's redraws are evidence for the other
            self._settle(unedited.evidence, layer, routes)
            if layer != "smoke":
                self._reserve.settle(partial(self.comparison.evidence_without_edits, layer))
            calls = self._budget.calls
            self._settle(self.comparison.evidence, layer, self._own_cases)

    def _draw_the_rest(
        self, plan: Plan, stack: ExitStack, on_progress: OnProgress | None
    ) -> _Routes:
        store, row = self._store, runs.get(self._store, self._candidate.run)
        begun, cost = runs.find(store, row.plan.unedited or ""), estimate(store, plan)
        if begun and begun.suite_version == plan.suite.version.sha:
            run, plan = begun.id, replace(plan, deeper=begun.plan.depth.deeper)
        elif cost.fits(self._budget):
            run = create_run(store, plan, "unedited")
            runs.change_plan(store, row.id, unedited=run)
        else:
            self.capped = True
            return []
        rest = stack.enter_context(executing(store, run, plan, self._budget, on_progress))
        note = f"Running the removed or reworded cases takes {cost.phrase}." if cost.calls else ""
        rest.draw(note=note)
        return [(rest, {case: case for case in plan.suite.by_id})]

    def _settle(
        self, read: Callable[[Layer], Evidence], layer: Layer, routes: _Routes
    ) -> tuple[Evidence, list[Cell]]:
        """Redraws until nothing is in doubt, or the cap allows no more."""
        live = [each for each in routes if each[0].plan.target.is_live]
        while True:
            evidence = smoke.narrowed(read(layer)) if layer == "smoke" else read(layer)
            judged = rule.examine(evidence)
            doubts = _doubts(judged, "")
            if layer == self._request.layer:  # smoke leaves them to a layer that follows
                protected = rule.redraws_of_cases(evidence, judged)
                doubts = {"critical or replay cases": protected} | doubts
            doubts |= _doubts(rule.against_anchor(evidence, layer), " against the anchor")
            if not self._redraw(doubts, live):
                return evidence, [each.cell for each in judged]

    def _redraw(self, doubts: Mapping[str, Mapping[str, int]], routes: _Routes) -> bool:
        depths: dict[str, int] = {}
        suspects, is_capped = [], any(self._budget.caps.values())
        for name, wanted in doubts.items():
            if wanted:
                more = depths | {case: max(n, depths.get(case, 0)) for case, n in wanted.items()}
                if not is_capped or self._cost(routes, more).fits(self._budget):
                    depths = more
                    suspects.append(name)
                else:
                    self.capped = True
        cost = self._cost(routes, depths)
        for side, ids in routes:
            own = _under(ids, depths)
            if due := side.plan.calls_to_reach(own):
                note = f"Asking again about {listing(suspects, 3)} takes {cost.phrase}."
                side.redraw({case: own[case] for case in due}, note)
        return cost.calls > 0

    def _cost(self, routes: _Routes, depths: Mapping[str, int]) -> Estimate:
        due = ((side.plan, side.plan.calls_to_reach(_under(ids, depths))) for side, ids in routes)
        return sum((estimate(self._store, plan, calls) for plan, calls in due), Estimate())


def _doubts(judged: list[Judged], against: str) -> dict[str, Mapping[str, int]]:
    """Worst first, since the cap may not leave room for all."""
    wanted = {id(each.cell): each.wanted for each in judged}
    return {
        f"{cell.dimension} on {cell.slice}{against}": wanted[id(cell)]
        for cell in worst_first([each.cell for each in judged if each.wanted])
    }


def _under(ids: Mapping[str, str], depths: Mapping[str, int]) -> dict[str, int]:
    return {ids[case]: depth for case, depth in depths.items() if case in ids}
