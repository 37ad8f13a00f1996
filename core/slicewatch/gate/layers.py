"""A gate from its first call to its release: smoke, the full suite, redraws and replay."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import asdict, dataclass

from slicewatch.errors import InputError, RunStopped
from slicewatch.gate import rule, smoke
from slicewatch.gate.comparison import Comparison
from slicewatch.gate.decide import finished_run, record
from slicewatch.gate.evidence import Evidence
from slicewatch.gate.receipts import keys
from slicewatch.gate.release import LAYERS, Cell, Layer, Release
from slicewatch.gate.replay import drawing
from slicewatch.gate.wording import worst_first
from slicewatch.phrases import listing, suggest
from slicewatch.runs.estimate import Estimate, estimate
from slicewatch.runs.plan import Plan, create_run
from slicewatch.runs.results import OnProgress
from slicewatch.runs.reuse import may_reuse, reuse_answers
from slicewatch.runs.runner import Execution, executing, ready_to_resume
from slicewatch.store import runs
from slicewatch.store.database import Store
from slicewatch.targets.budget import Budget


@dataclass(frozen=True)
class Request:
    """Kept with the candidate's run, so that a gate which was cut short can go on."""

    baseline: str
    live_baseline: bool
    layer: Layer
    reuse: bool | None
    max_traces: int | None = None


def checked_layer(layer: str) -> Layer:
    for known in LAYERS:
        if layer == known:
            return known
    raise InputError(f'There is no layer "{layer}". {suggest(layer, LAYERS, "Layers")}')


def first_look(store: Store | None, sides: list[Plan], layer: Layer) -> Estimate:
    """What a gate costs before any redraw."""
    total = Estimate()
    for plan in sides:
        cases = smoke.choose_cases(plan.suite) if layer == "smoke" else plan.suite.by_id
        total += estimate(store, plan, {case: plan.repeats_by_case[case] for case in cases})
    return total


def prepare(
    store: Store,
    candidate: Plan,
    baseline: Plan | str,
    layer: Layer,
    budget: Budget,
    reuse: bool | None = None,
    max_traces: int | None = None,
) -> str:
    """Stores the runs of a gate that fits the cap, and returns the candidate's."""
    keys.signing_key()  # a key that can't be had must cost no call
    sides = [side for side in (baseline, candidate) if isinstance(side, Plan)]
    first_look(store, sides, layer).check_against(budget)
    if layer == "replay":
        drawing.check(store, candidate, max_traces)
    baseline_run = baseline if isinstance(baseline, str) else create_run(store, baseline)
    request = Request(baseline_run, isinstance(baseline, Plan), layer, reuse, max_traces)
    return create_run(store, candidate, gate=asdict(request), caps=budget.caps)


def carry_out(
    store: Store,
    run: str,
    plan: Plan,
    budget: Budget,
    on_progress: OnProgress | None = None,
    baseline_plan: Plan | None = None,
) -> Release:
    """Starts the gate of a prepared run, or goes on with it."""
    request = Request(**runs.get(store, run).plan["gate"])
    try:
        with ExitStack() as stack:
            candidate = stack.enter_context(executing(store, run, plan, budget, on_progress))
            sides = [candidate]
            if request.live_baseline and runs.get(store, request.baseline).status != "finished":
                live = baseline_plan or ready_to_resume(store, request.baseline)
                baseline = executing(store, request.baseline, live, budget, on_progress)
                sides.insert(0, stack.enter_context(baseline))
            else:
                finished_run(store, request.baseline)
            gate = _Gate(store, request, sides, budget)
            layer = gate.draw()
            if layer == "replay":
                drawing.replay(store, run, plan, budget, request.max_traces, on_progress)
    except RunStopped as stop:  # whichever side stopped, the candidate's run resumes both
        raise RunStopped(run, stop.reason, misconfigured=stop.misconfigured) from None
    return record(store, gate.comparison.release(layer, capped=gate.capped))


class _Gate:
    def __init__(
        self, store: Store, request: Request, sides: list[Execution], budget: Budget
    ) -> None:
        self._store = store
        self._request = request
        self._sides = sides
        self._candidate = sides[-1]
        self._budget = budget
        self.comparison = Comparison(store, request.baseline, self._candidate.run, budget=budget)
        self.capped = False

    def draw(self) -> Layer:
        """Returns the layer that decides."""
        layer, plan = self._request.layer, self._candidate.plan
        plans = [side.plan for side in self._sides]
        cost = first_look(self._store, plans, layer)
        note = f"The {layer} layer takes {cost.phrase}, before any redraw." if cost.calls else ""
        if plan.target.is_live or layer == "smoke":
            cases = smoke.choose_cases(plan.suite)
            for side in self._sides:
                side.draw(cases, "smoke", note)
            evidence, cells = self._settle(lambda: smoke.narrowed(self.comparison.evidence(cases)))
            if layer == "smoke" or smoke.has_failed(evidence, cells):
                for side in self._sides:
                    side.cut_to(cases)
                return "smoke"
            if may_reuse(plan, self._request.reuse):
                reuse_answers(self._store, self._candidate.run, plan, self._request.baseline, cases)
        self.capped = False
        for side in self._sides:
            side.draw(note=note)
        if any(each.target.is_live for each in plans):
            self._settle(self.comparison.evidence)
        return layer

    def _settle(self, read: Callable[[], Evidence]) -> tuple[Evidence, list[Cell]]:
        """Redraws until no cell is in doubt, or the cap allows no more."""
        while True:
            evidence = read()
            cells = rule.judge_cells(evidence)
            if not self._redraw(evidence, cells):
                return evidence, cells

    def _redraw(self, evidence: Evidence, cells: list[Cell]) -> bool:
        live = [side for side in self._sides if side.plan.target.is_live]
        depths: dict[str, int] = {}
        suspects, cost = [], Estimate()
        for cell in worst_first(cells):
            if wanted := rule.wanted_redraw(evidence, cell):
                more = depths | {case: max(n, depths.get(case, 0)) for case, n in wanted.items()}
                if (with_it := self._cost(live, more)).fits(self._budget):
                    depths, cost = more, with_it
                    suspects.append(f"{cell.dimension} on {cell.slice}")
                else:
                    self.capped = True
        for side in live:
            if due := side.plan.calls_to_reach(depths):
                note = f"Redrawing {listing(suspects, 3)} takes {cost.phrase}."
                side.redraw({case: depths[case] for case in due}, note)
        return cost.calls > 0

    def _cost(self, sides: list[Execution], depths: Mapping[str, int]) -> Estimate:
        plans = (side.plan for side in sides)
        return sum(
            (estimate(self._store, plan, plan.calls_to_reach(depths)) for plan in plans), Estimate()
        )
