"""Which cases a reserve holds, and a pin's answers to them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from slicewatch.decision.edits import inputs_of
from slicewatch.disk.tables.table import Row
from slicewatch.model import limits
from slicewatch.model.budget import Budget
from slicewatch.model.case import ALL, TRACE, TRACE_TO_LABEL, Case
from slicewatch.model.hashing import digest
from slicewatch.model.job import ReserveSource
from slicewatch.model.messages import warn
from slicewatch.model.run import OnProgress
from slicewatch.model.suite import Suite
from slicewatch.runs.browse import suite_of
from slicewatch.runs.estimate import Estimate, estimate
from slicewatch.runs.plan import Plan, SuiteSource, create_run
from slicewatch.runs.runner import copy_answers, executing, unchanged_cases
from slicewatch.store import curation, runs, samples
from slicewatch.store.database import Store
from slicewatch.suites.case_table import case_from
from slicewatch.traces import traffic
from slicewatch.traces.as_cases import as_case, check_no_real_tool_runs, unsendable_to


def cases_of(
    store: Store | None, plan: Plan, pinned: str | None = None, taken: ReserveSource | None = None
) -> list[Case]:
    """In the order in which they are drawn. The traces of the `pinned` reserve stay in it."""
    suite, found = plan.suite, list(plan.suite.reserve)
    if store and suite.definition.reserve.traces:
        old = suite_of(store, pinned).cases if pinned else ()
        # A baseline file may name code, so only plain cases are taken from it.
        kept = [case for case in old if case.origin == TRACE and not case.has_own_scoring]
        found += kept or _traces(store, plan, unscorable_too=False)
    if store and taken:
        found += offered(store, plan, taken)
    ids, asked, new = set(suite.by_id), set(map(inputs_of, suite.cases)), []
    for case in found:  # one question is one piece of evidence, however often it is listed
        if case.id not in ids and inputs_of(case) not in asked:
            ids.add(case.id)
            asked.add(inputs_of(case))
            new.append(case)
    seed = suite.definition.gate.seed
    return sorted(new, key=lambda case: (case.needs_label, digest([seed, case.id])))


def offered(store: Store, plan: Plan, source: ReserveSource) -> Iterator[Case]:
    if source == "traces":
        return _traces(store, plan, unscorable_too=True)
    drafts = curation.drafts_of(store, plan.suite.name)
    return (case_from(Row("", 0, each.cells), plan.suite.definition) for each in drafts)


def _traces(store: Store, plan: Plan, *, unscorable_too: bool) -> Iterator[Case]:
    """A trace of bare messages would go round the prompt, and so could not show a change in it."""
    suite, held, unsendable = plan.suite, Counter[str](), unsendable_to(plan)
    recent, seed = traffic.recent(store, suite, traffic.DAYS), suite.definition.gate.seed
    takes_messages = any(case.conversation for case in suite.cases)
    ids = sorted(recent, key=lambda trace: digest([seed, trace]))[: limits.REPLAYED_TRACES]
    for trace in traffic.read(store, suite.name, ids):
        names = [name for name in recent[trace.id] if name in suite.slices] or [ALL]
        if min(held[name] for name in names) >= limits.RESERVE_TRACES_A_SLICE:
            continue
        case = as_case(trace, suite)
        is_scorable = not suite.definition.objection(case)
        is_sendable = not unsendable(case) and (takes_messages or not case.conversation)
        if is_sendable and (is_scorable or unscorable_too):
            held.update(names)
            yield replace(case, origin=TRACE if is_scorable else TRACE_TO_LABEL)


def plan_for(side: Plan, cases: Sequence[Case], scored_as: Plan | None = None) -> Plan:
    """One answer to each, by the target and prompt of `side`."""
    ruler = scored_as or side
    definition = ruler.suite.definition.model_copy(update={"prompt": side.suite.definition.prompt})
    source = SuiteSource(Suite(definition, tuple(cases)), side.source.env)
    once: dict[str, Any] = {"repeats": 1, "auto": False, "only": None, "deeper": {}}
    return replace(side, source=source, bindings=ruler.bindings, **once)


def whole_plan(store: Store | None, plan: Plan) -> Plan | None:
    """None if there is no reserve, or the target has no answer to it."""
    cases = cases_of(store, plan) if plan.suite.has_reserve else []
    is_answered = cases and plan.target.can_answer(case.id for case in cases)
    return plan_for(plan, cases) if is_answered else None


def cost(store: Store | None, plan: Plan) -> Estimate:
    whole = whole_plan(store, plan)
    return estimate(store, whole) if whole else Estimate()


def pinned_for(store: Store, run: str) -> str | None:
    """The run of a baseline's answers to its whole reserve."""
    found = runs.find(store, runs.get(store, run).plan.reserves.get("pinned", ""))
    return found.id if found and found.status == "finished" else None


def draw_for_a_pin(
    store: Store,
    run: str,
    plan: Plan,
    last_pin: str | None,
    budget: Budget,
    on_progress: OnProgress | None,
) -> None:
    """All of it or none. `last_pin` is one whose answers the target still gives."""
    known = runs.get(store, run).plan.reserves
    if pinned_for(store, run) or (whole := whole_plan(store, plan)) is None:
        return
    if reserve := known.get("pinned"):
        whole = plan_for(plan, suite_of(store, reserve).cases)
    check_no_real_tool_runs(store, plan, whole.suite.cases, [run])
    free = {}
    # As with golden cases, the last pin's failures are asked again.
    for source, outcome in (
        (known.get("candidate"), None),
        (last_pin and pinned_for(store, last_pin), "passed"),
    ):
        if source:
            same = set(unchanged_cases(store, whole.suite, runs.get(store, source)))
            free[source] = samples.cases_of(store, source, outcome) & same
    have = [*free.values(), samples.cases_of(store, reserve) if reserve else ()]
    due = estimate(store, whole, dict.fromkeys(set(whole.suite.by_id).difference(*have), 1))
    if not due.fits(budget):
        warn("reserve_not_pinned", cap=budget.cap, takes=due.phrase)
        return
    reserve = reserve or create_run(store, whole, "reserve")
    runs.name_reserve(store, run, "pinned", reserve)
    with executing(store, reserve, whole, budget, on_progress) as execution:
        for source, cases in free.items():
            copy_answers(store, source, reserve, cases, lambda _: True)
        execution.draw(note=f"The reserve takes {due.phrase}." if due.calls else "")
