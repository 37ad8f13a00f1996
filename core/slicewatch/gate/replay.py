"""The replay layer: runs recent traces as the cases of a run of their own, and judges the gaps."""

from collections.abc import Sequence
from dataclasses import asdict, fields, replace

from slicewatch.decision import gaps as rule
from slicewatch.decision.evidence import Evidence
from slicewatch.decision.ranking import worst_gaps_first
from slicewatch.decision.tally import MOST_MISSING
from slicewatch.model.budget import Budget
from slicewatch.model.case import ALL, CONVERSATION, Case
from slicewatch.model.definition import Definition
from slicewatch.model.errors import InputError, remedy
from slicewatch.model.gate_settings import GateSettings
from slicewatch.model.job import GateJob
from slicewatch.model.judge import JudgeNotice
from slicewatch.model.phrases import count
from slicewatch.model.replay import Gap, Replay, Selection
from slicewatch.model.run import Depth, OnProgress
from slicewatch.model.scorer import Scorer
from slicewatch.model.spec import derived
from slicewatch.model.suite import Suite
from slicewatch.runs.browse import suite_of
from slicewatch.runs.estimate import Estimate, estimate
from slicewatch.runs.plan import Plan, SuiteSource, create_run
from slicewatch.runs.runner import executing, ready_to_resume
from slicewatch.runs.scores import graders_of, scoresheet
from slicewatch.store import runs
from slicewatch.store.database import Store
from slicewatch.traces import traffic
from slicewatch.traces.as_cases import as_case, check_no_real_tool_runs, unsendable_to
from slicewatch.traces.importer import expire
from slicewatch.traces.traffic import coverage


def check(store: Store, candidate: Plan, max_traces: int | None, golden: Sequence[str]) -> None:
    """Raises InputError for whatever would waste the replay. `golden` are the runs so far."""
    if plan := _plan(store, candidate, max_traces)[0]:
        plan.target.check(list(plan.suite.by_id))
        check_no_real_tool_runs(store, candidate, plan.suite.cases, golden)


def cost(store: Store, candidate: Plan) -> Estimate | None:
    """None if there is nothing to replay, or it can't be scored."""
    try:
        plan, _ = _plan(store, candidate, None)
    except InputError:
        return None
    return estimate(store, plan) if plan else None


def replay(
    store: Store,
    gate: GateJob,
    candidate: Plan,
    budget: Budget,
    on_progress: OnProgress | None,
) -> None:
    """Starts the replay of the gate's candidate, or goes on with it."""
    run = gate.run
    row, plan = runs.get(store, run), None
    if row.plan.replay:
        selection = Selection(**row.plan.replay)
    else:
        expire(store, row.suite, candidate.suite.definition.traces.keep_days)
        plan, selection = _affordable(store, candidate, gate.max_traces, budget)
        if plan:
            check_no_real_tool_runs(store, candidate, plan.suite.cases, [gate.baseline, run])
            is_new = row.manifest["prompt"] != runs.get(store, gate.baseline).manifest["prompt"]
            are_many = selection.as_messages > MOST_MISSING * len(plan.suite.cases)
            is_skipped = CONVERSATION not in candidate.suite.prompt_for(candidate.spec).variables
            selection = replace(
                selection,
                run=create_run(store, plan, "replay"),
                skips_the_prompt=is_new and are_many and is_skipped,
            )
        runs.change_plan(store, run, replay=asdict(selection))
    if selection.run and runs.get(store, selection.run).status != "finished":
        plan = plan or ready_to_resume(store, selection.run)
        note = f"Replay takes {estimate(store, plan).phrase}."
        with executing(store, selection.run, plan, budget, on_progress) as execution:
            execution.draw(step="replaying", note=note)


def _affordable(
    store: Store, candidate: Plan, max_traces: int | None, budget: Budget
) -> tuple[Plan | None, Selection]:
    plan, selection = _plan(store, candidate, max_traces)
    if plan is None or (whole := estimate(store, plan)).fits(budget):
        return plan, selection
    total = len(plan.suite.cases)
    calls, dollars = whole.calls / total, whole.cost / total
    sizes = (n for n in range(total, 0, -1) if budget.allows(round(n * calls), n * dollars))
    if size := next(sizes, 0):
        return _plan(store, candidate, size)
    raise budget.refusal()


def _plan(store: Store, candidate: Plan, max_traces: int | None) -> tuple[Plan | None, Selection]:
    suite, gate = candidate.suite, candidate.suite.definition.gate
    most = gate.max_traces if max_traces is None else max_traces
    derived(GateSettings, max_traces=most)
    # A trace has its user's words already.
    definition = suite.definition.with_scoring(_shared_scorers(suite)).model_copy(
        update={"user": None}
    )
    recent = traffic.recent(store, suite, gate.replay_days)
    chosen = sorted(traffic.sample(recent, most, gate.seed))
    cases = [as_case(trace, suite) for trace in traffic.read(store, suite.name, chosen)]
    usable = _usable(definition, candidate, cases)
    selection = Selection(
        run=None,
        window_days=gate.replay_days,
        available=len(recent),
        unusable=len(cases) - len(usable),
        as_messages=sum(bool(case.conversation) for case in usable),
        seed=gate.seed,
    )
    if not usable:
        return None, selection
    target = candidate.target
    is_usual = not candidate.spec.concurrency and candidate.concurrency == target.usual_concurrency
    is_timed = any(gate.wall(name, "latency") for name in (ALL, *gate.slices))
    plan = replace(
        candidate,
        source=SuiteSource(Suite(definition, tuple(usable)), candidate.source.env),
        repeats=1,
        concurrency=target.untimed_concurrency
        if is_usual and not is_timed
        else candidate.concurrency,
        only=None,
        deeper={},
    )
    return plan, selection


def _shared_scorers(suite: Suite) -> dict[str, Scorer]:
    """Those of the suite's own that the offline run used too, and that ask for what a trace has."""
    apart = {name for case in suite.cases for name in case.expectations}
    used = {
        name: scorer
        for name, scorer in suite.definition.scoring.items()
        if scorer in suite.scorers(name) and name.lower() not in apart
    }
    if not used:
        raise InputError(
            "Traces are scored by the suite's own scorers, but every case has checks of its own "
            'instead. Set "scorers" to what most cases use, or do without replay.',
            remedy("gate_full"),
        )
    return used


def _usable(definition: Definition, candidate: Plan, cases: list[Case]) -> list[Case]:
    unsendable = unsendable_to(candidate)
    flaws = {c.id: found for c in cases if (found := unsendable(c) or definition.objection(c))}
    if len(flaws) > MOST_MISSING * len(cases):
        first = min(flaws)
        raise InputError(
            f"{len(flaws):,} of {count(len(cases), 'trace')} can't be replayed and scored, so no "
            f'call was made. In "{first}", {flaws[first]} A judge with a rubric needs no expected '
            "answer, and the full layer needs no traces."
        )
    return [case for case in cases if case.id not in flaws]


def replay_now(
    store: Store, candidate: str, evidence: Evidence, doubted: Sequence[JudgeNotice]
) -> Replay:
    """With today's traffic deciding whether the candidate's golden set is due for backfill."""
    selected = runs.get(store, candidate).plan.replay
    if selected is None:
        raise InputError(f"No trace was replayed with {candidate}.", remedy("gate_replay"))
    backfill = coverage(store, suite_of(store, candidate)).due
    return _judge(store, candidate, Selection(**selected), backfill, evidence, doubted)


def judged_again(
    store: Store, candidate: str, past: Replay, evidence: Evidence, doubted: Sequence[JudgeNotice]
) -> Replay:
    """A past replay under the evidence's settings."""
    return _judge(store, candidate, past, past.backfill, evidence, doubted)


def _judge(
    store: Store,
    candidate: str,
    selection: Selection,
    backfill: Sequence[str],
    evidence: Evidence,
    doubted: Sequence[JudgeNotice],
) -> Replay:
    gaps: list[Gap] = []
    ids: tuple[str, ...] = ()
    if selection.run:
        graders = graders_of(store, selection.run)
        ids = tuple(graders.suite.by_id)
        tallies = scoresheet(store, selection.run, graders, graders.suite.by_id).tally(Depth(1))
        offline = rule.Scores(suite_of(store, candidate), evidence.now.candidate)
        traces, untrusted = rule.Scores(graders.suite, tallies), {n.dimension for n in doubted}
        gaps = rule.judge_gaps(offline, traces, evidence.settings, untrusted, backfill)
        gaps = rule.with_walls(gaps, traces, evidence.settings, untrusted)
    ranked = worst_gaps_first(gaps)
    worst = {gap.slice: gap for gap in reversed(ranked)}
    kinds = {gap.looks_like for gap in gaps} | {"coverage" if backfill else None}
    return Replay(
        **{each.name: getattr(selection, each.name) for each in fields(Selection)},
        verdict=rule.verdict_on(gaps, backfill, selection),
        n_traces=len(ids),
        max_gap=max((abs(gap.gap or 0) for gap in gaps if gap.interval), default=None),
        looks_like="production"
        if "production" in kinds
        else "coverage"
        if kinds - {None}
        else None,
        backfill=tuple(backfill),
        offline_judge=runs.get(store, candidate).manifest["judge"],
        replay_judge=runs.get(store, selection.run).manifest["judge"] if selection.run else None,
        slices=tuple(worst[name] for name in dict.fromkeys(gap.slice for gap in gaps)),
        cells=tuple(gaps),
        trace_ids=ids,
    )
