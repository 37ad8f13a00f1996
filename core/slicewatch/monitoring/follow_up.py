"""What is done about a fall: its patterns, an incident, a reserve; and about disputed scores."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from slicewatch.curation import patterns
from slicewatch.curation.failing import Outcomes
from slicewatch.judges import audit_draw, audit_set
from slicewatch.judges.audit_set import AuditSet, Item, Sheet
from slicewatch.model import limits
from slicewatch.model.actor import reads, writes
from slicewatch.model.case import ALL, TRACE, Case, derive_id
from slicewatch.model.curation import Failures
from slicewatch.model.errors import InputError
from slicewatch.model.live import Fall, Observation
from slicewatch.model.phrases import count, one_line
from slicewatch.model.run import Sample
from slicewatch.model.suite import Suite
from slicewatch.model.trace import Trace
from slicewatch.model.transcript import calls_in
from slicewatch.monitoring.live_view import observations_of
from slicewatch.scorers.judge import Judge
from slicewatch.store import live, suites
from slicewatch.store.database import Store
from slicewatch.suites.editing import edit_checked, with_cases
from slicewatch.traces import feedback, incidents, traffic
from slicewatch.traces.as_cases import as_case

_CASES_OF_AN_INCIDENT, _LOOKED_AT = 5, 20_000


def _traces(store: Store, suite: str, seen: Sequence[Observation]) -> list[Trace]:
    return list(traffic.read(store, suite, [each.trace for each in seen]))


@reads
def patterns_of(store: Store, fall: Fall) -> tuple[Failures, Suite]:
    """With its traces as the cases of a suite."""
    failing, others = (_traces(store, fall.suite, each) for each in observations_of(store, fall))
    cases = tuple(each.as_case() for each in (*failing, *others))
    suite = Suite(suites.current(store, fall.suite).definition, cases)
    tools = {e.id: {c.name for c in calls_in(e.transcript or [])} for e in (*failing, *others)}
    samples = {each.id: _as_a_sample(each, fall.dimension) for each in failing}
    outcomes = Outcomes(suite, samples, {each.id for each in others}, tools, {})
    return patterns.find(fall.id, "", outcomes), suite


def _as_a_sample(trace: Trace, dimension: str) -> Sample:
    figures: dict[str, Any] = dict.fromkeys(["latency_ms", "input_tokens", "output_tokens", "cost"])
    return Sample(
        **figures,
        case=trace.id,
        repeat=0,
        outcome="failed",
        prompt="",
        output=trace.output,
        error=trace.error,
        scores={},
        passes={dimension: False},
        reasons={},
        truncated=False,
        context=(),
        details={},
    )


@writes
def make_incident(store: Store, fall: Fall) -> str:
    """Its worst traces become protected cases, where the suite can score them. Says what it did."""
    suite, mark = suites.current(store, fall.suite), f"Found as {fall.id}."
    for known in (each for each in incidents.of_suite(store, suite) if mark in each.postmortem):
        return f"It is the incident {known.incident} already."
    if not (failing := _traces(store, fall.suite, observations_of(store, fall)[0][:100])):
        raise InputError("Its traces are no longer kept, so there is nothing to make cases of.")
    scorable = _new_cases(suite, [each.as_case("replay") for each in failing])
    title, first = one_line(fall.headline, limits.NAME_CHARACTERS), (scorable or failing)[0].id
    incident = incidents.record(store, suite, title, fall.traffic, postmortem=mark, trace=first)
    if not scorable:
        return f"Recorded {incident.incident}. Give its trace the right answer, to make it a case."
    incidents.make_case(store, incident.incident)
    more = [
        replace(case, id=f"{incident.incident}-{number}")
        for number, case in enumerate(scorable[1:_CASES_OF_AN_INCIDENT], start=2)
    ]
    edit_checked(store, suite.name, lambda stored: with_cases(stored, more))
    return f"Recorded {incident.incident}, with {count(len(more) + 1, 'case')} that must pass."


@writes
def fill_reserve(store: Store, fall: Fall) -> str:
    """With its slice's recent traces, good and bad, since a reserve must be a fair sample."""
    suite, name = suites.current(store, fall.suite), fall.traffic
    recent = traffic.recent(store, suite, traffic.EVER, name)
    room = limits.RESERVE_TRACES_A_SLICE - sum(name in case.slices for case in suite.reserve)
    if room <= 0:
        return f"The reserve has {limits.RESERVE_TRACES_A_SLICE} or more cases of {name}."
    traces = traffic.read(store, suite.name, list(recent)[: 10 * limits.RESERVE_TRACES_A_SLICE])
    new = _new_cases(suite, [replace(as_case(each, suite), origin=TRACE) for each in traces])[:room]
    if not new:
        raise InputError(
            f"No trace of {name} is both new to the suite and one that its scorers can score. "
            "Import traces with an expected answer, or use a judge that needs none."
        )
    edit_checked(store, suite.name, lambda stored: replace(stored, reserve=(*stored.reserve, *new)))
    return f"The reserve has {count(len(new), 'more case')} of {name}."


def _new_cases(suite: Suite, cases: Sequence[Case]) -> list[Case]:
    """Those that it can score and does not have, each question once."""
    known = {key for case in suite.every_case for key in (case.id, derive_id(case.variables, ()))}
    found: dict[str, Case] = {}
    for case in cases:
        asks = derive_id(case.variables, ())
        if known.isdisjoint([case.id, asks]) and not suite.definition.objection(case):
            found.setdefault(asks, case)
    return list(found.values())


@reads
def disputed(store: Store, suite: Suite) -> dict[str, list[Observation]]:
    """By judged dimension, the latest traces that users and the judge see differently."""
    judged = [name for name, each in suite.definition.scoring.items() if isinstance(each, Judge)]
    found: dict[str, dict[str, Observation]] = {}
    for name in feedback.names_of(store, suite.name) if judged else ():
        for seen in live.latest(store, suite.name, ALL, name, _LOOKED_AT)[::-1]:
            for dimension in judged:
                score, verdict = seen.values.get(dimension), seen.values[name] or 0
                if score is not None and (score - 0.5) * (verdict - 0.5) < 0:
                    found.setdefault(dimension, {})[seen.trace] = seen
    return {name: list(each.values()) for name, each in found.items()}


@writes
def draw_disputed(
    store: Store, suite: Suite, name: str, dimension: str | None, raters: Sequence[str]
) -> AuditSet:
    audit_set.check_is_new(store, name)
    found = disputed(store, suite)
    dimension = dimension or next(iter(found), "task")
    if not (seen := found.get(dimension, [])[: audit_draw.USUAL_SIZE]):
        raise InputError(f"Users and the judge disagree on no trace's {dimension}.")
    items = tuple(
        Item(
            id=f"item-{number}",
            variables=dict(trace.variables),
            output=trace.output or "",
            expected=trace.expected,
            context=trace.context,
            slices=trace.as_case().slices[1:],
            model=trace.model or "",
        )
        for number, trace in enumerate(_traces(store, suite.name, seen), start=1)
    )
    scale, names = audit_set.usual_scale(dimension), audit_draw.checked_raters(raters, len(items))
    rubric = audit_set.usual_rubric(dimension, scale)
    sheet = Sheet(
        dimension=dimension, scale=scale, rubric=rubric, raters=names, items=items, is_disputed=True
    )
    audit_set.save(store, audit := AuditSet(name.strip(), sheet, {each: {} for each in names}))
    return audit
