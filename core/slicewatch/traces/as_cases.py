"""Traces as the cases of a run, which must reach no real tool."""

import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from slicewatch._util.bulk import batches
from slicewatch.model.case import Case
from slicewatch.model.errors import InputError
from slicewatch.model.suite import Suite
from slicewatch.model.trace import Trace
from slicewatch.model.transcript import calls_in
from slicewatch.runs.browse import suite_of
from slicewatch.runs.plan import Plan
from slicewatch.scorers.tool_calls import ToolCalls
from slicewatch.store import samples
from slicewatch.store.database import Store


def as_case(trace: Trace, suite: Suite) -> Case:
    """With even an empty recording, a call reaches no real tool."""
    if suite.definition.gate.live_tools:
        return trace.as_case()
    return replace(trace.as_case(), recording=json.dumps(trace.transcript or []))


def unsendable_to(plan: Plan) -> Callable[[Case], str | None]:
    """Says why a case can't be sent, if it can't."""
    spec, definition = plan.spec, plan.suite.definition
    needed = {*plan.suite.prompt_for(spec).variables, *spec.variables()} - {"context"}

    def flaw(case: Case) -> str | None:
        if needed and not case.conversation and needed.isdisjoint(case.variables):
            return (
                f'it has no value for "{min(needed)}", so map a field to it when you import them.'
            )
        return definition.unsendable(case, spec) if spec.takes_messages else None

    return flaw


def check_no_real_tool_runs(
    store: Store, plan: Plan, cases: Sequence[Case], runs: Iterable[str]
) -> None:
    """Traces may not show the tools that an agent has. `runs` hold its golden answers."""
    if plan.target.can_replay_tools or not any(case.recording for case in cases):
        return
    if any(case.recording not in ("", "[]") for case in cases):
        sign = "These traces called tools"
    elif any(isinstance(each, ToolCalls) for each in plan.suite.every_scorer()) or any(
        _has_tool_calls(store, run) for run in runs
    ):
        sign = "The golden cases call tools"
    else:
        return
    raise InputError(
        f'{sign}, and "{plan.target_name}" would run its own for real. Let its function take '
        '"call_tool", which answers from the trace, or set "live_tools: true" under "gate". No '
        "trace was sent."
    )


def _has_tool_calls(store: Store, run: str) -> bool:
    return any(
        details.get("tool_calls") or calls_in(details.get("messages") or [])
        for ids in batches(suite_of(store, run).by_id)
        for _, details in samples.outputs_of(store, run, ids, [])
    )
