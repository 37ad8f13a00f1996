"""A gate from its first call to its release: smoke, the full suite, redraws and replay."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace

from slicewatch.decision import rules, smoke
from slicewatch.decision.evidence import Evidence
from slicewatch.decision.ranking import worst_first
from slicewatch.execution.estimate import Estimate, estimate
from slicewatch.execution.ownership import owning
from slicewatch.execution.plan import Plan, create_run
from slicewatch.execution.reuse import may_reuse, reuse_answers
from slicewatch.execution.runner import Execution, executing, ready_to_resume
from slicewatch.gate.comparison import Comparison
from slicewatch.gate.decide import finished_run, record
from slicewatch.gate.replay import trace_run
from slicewatch.model.budget import Budget
from slicewatch.model.errors import InputError, RunStopped
from slicewatch.model.phrases import listing, suggest
from slicewatch.model.release import LAYERS, Cell, Layer, Release
from slicewatch.model.run import OnProgress
from slicewatch.receipts import keys
from slicewatch.reports import notes
from slicewatch.reports.advice import Named
from slicewatch.store import releases, runs
from slicewatch.store.database import Store


@dataclass(frozen=True)
class Request:
    """Kept with the candidate's run, so that a gate which was cut short can go on."""

    baseline: str
    live_baseline: bool
    layer: Layer
    reuse: bool | None
    max_traces: int | None = None
    #: The suite and the baseline as they were typed, if either was a file.
    named: tuple[str, str | None] | None = None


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
    named: Named | None = None,
) -> str:
    """Stores the runs of a gate that fits the cap, and returns the candidate's."""
    keys.signing_key()  # a key that can't be had must cost no call
    sides = [side for side in (baseline, candidate) if isinstance(side, Plan)]
    first_look(store, sides, layer).check_against(budget)
    if layer == "replay":
        trace_run.check(store, candidate, max_traces)
    baseline_run = baseline if isinstance(baseline, str) else create_run(store, baseline)
    typed = (named.suite, named.baseline) if named else None
    request = Request(baseline_run, isinstance(baseline, Plan), layer, reuse, max_traces, typed)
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
    request = Request(**runs.get(store, run).plan.gate or {})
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
            gate.draw_without_edits(layer, stack, on_progress)
            if layer == "replay":
                trace_run.replay(store, run, plan, budget, request.max_traces, on_progress)
    except RunStopped as stop:  # whichever side stopped, the candidate's run resumes both
        raise RunStopped(run, stop.reason, misconfigured=stop.misconfigured) from None
    with owning(store, run):  # so that a resume does not decide it too
        return _record(store, request, gate.comparison, layer, capped=gate.capped)


def conclude(store: Store, run: str) -> Release:
    """Decides a gate that has all its samples."""
    row = runs.get(store, run)
    request = Request(**row.plan.gate or {})
    ended_in_smoke = row.plan.only or (request.layer == "replay" and not row.plan.replay)
    layer: Layer = "smoke" if ended_in_smoke else request.layer
    return _record(store, request, Comparison(store, request.baseline, run), layer)


def _record(
    store: Store, request: Request, comparison: Comparison, layer: Layer, *, capped: bool = False
) -> Release:
    named = Named(*request.named) if request.named else None
    release = comparison.release(layer, capped=capped, named=named)
    return record(store, _with_newer_baseline(store, release))


def _with_newer_baseline(store: Store, release: Release) -> Release:
    began, pins = (
        runs.get(store, release.candidate.run).created_at,
        releases.pins(store, release.suite),
    )
    then = next((pin.run for pin in pins if pin.created_at <= began), None)
    if then != release.baseline.run or pins[0].run == then:
        return release
    release = replace(release, newer_baseline=pins[0].run)
    return replace(release, notes=(*notes.on_newer_baseline(release), *release.notes))


#: The runs that can be redrawn, each with the id under which it has a case of the evidence.
_Routes = list[tuple[Execution, Mapping[str, str]]]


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
        self._own_cases: _Routes = [(side, {c: c for c in side.plan.suite.by_id}) for side in sides]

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
            evidence, cells = self._settle(self.comparison.evidence, "smoke", self._own_cases)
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
            self._settle(self.comparison.evidence, layer, self._own_cases)
        return layer

    def draw_without_edits(
        self, layer: Layer, stack: ExitStack, on_progress: OnProgress | None
    ) -> None:
        """What the second decision needs: the removed cases, and redraws of its own."""
        if not (unedited := self.comparison.unedited):
            return
        outcome = rules.current.decide(self.comparison.evidence(layer), layer)
        if outcome.verdict == "block" or outcome.failed_smoke:
            return
        routes: _Routes = [(self._candidate, unedited.answered(layer))]
        if plan := unedited.plan_for_the_rest(self._candidate.plan, layer):
            routes += self._draw_the_rest(plan, stack, on_progress)
        calls = None
        while calls != self._budget.calls:  # each decision's redraws are evidence for the other
            self._settle(unedited.evidence, layer, routes)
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
        rule, live = rules.current, [each for each in routes if each[0].plan.target.is_live]
        while True:
            evidence = smoke.narrowed(read(layer)) if layer == "smoke" else read(layer)
            cells = rule.judge_cells(evidence)
            doubts = {
                f"{cell.dimension} on {cell.slice}": wanted
                for cell, wanted in rule.redraws_of_cells(evidence, worst_first(cells))
            }
            if layer == self._request.layer:  # smoke leaves them to a layer that follows
                doubts = {
                    "critical or replay cases": rule.redraws_of_cases(evidence, cells)
                } | doubts
            if not self._redraw(doubts, live):
                return evidence, cells

    def _redraw(self, doubts: Mapping[str, Mapping[str, int]], routes: _Routes) -> bool:
        depths: dict[str, int] = {}
        suspects, cost = [], Estimate()
        for name, wanted in doubts.items():
            if wanted:
                more = depths | {case: max(n, depths.get(case, 0)) for case, n in wanted.items()}
                if (with_it := self._cost(routes, more)).fits(self._budget):
                    depths, cost = more, with_it
                    suspects.append(name)
                else:
                    self.capped = True
        for side, ids in routes:
            own = _under(ids, depths)
            if due := side.plan.calls_to_reach(own):
                note = f"Redrawing {listing(suspects, 3)} takes {cost.phrase}."
                side.redraw({case: own[case] for case in due}, note)
        return cost.calls > 0

    def _cost(self, routes: _Routes, depths: Mapping[str, int]) -> Estimate:
        due = ((side.plan, side.plan.calls_to_reach(_under(ids, depths))) for side, ids in routes)
        return sum((estimate(self._store, plan, calls) for plan, calls in due), Estimate())


def _under(ids: Mapping[str, str], depths: Mapping[str, int]) -> dict[str, int]:
    return {ids[case]: depth for case, depth in depths.items() if case in ids}
