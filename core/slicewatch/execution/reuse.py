"""Takes over answers that an earlier gate paid for, where that can hide nothing."""

from collections.abc import Callable, Collection, Iterable
from datetime import timedelta

from slicewatch._util.bulk import batches
from slicewatch.clock import now
from slicewatch.execution.plan import Plan
from slicewatch.model.erasure import FORGOTTEN
from slicewatch.model.hashing import system_of
from slicewatch.model.run import PENDING
from slicewatch.model.suite import Suite
from slicewatch.store import jobs, runs, samples, suites
from slicewatch.store.database import Store
from slicewatch.store.schema.runs import RunRow, SampleRow
from slicewatch.targets.model import ModelSpec

#: For a model that is known by its name alone.
_KEEPS_FOR = timedelta(hours=24)


def may_reuse(plan: Plan, asked: bool | None) -> bool:
    """Unless the user says, only a model whose weights are part of its hash."""
    is_model = isinstance(plan.spec, ModelSpec)
    return is_model and (bool(plan.spec.weights) if asked is None else asked)


def reuse_answers(
    store: Store, run: str, plan: Plan, baseline_run: str, fresh: Collection[str]
) -> None:
    """`fresh` are the cases just called, which show what answers under the model's name now."""
    row = runs.get(store, run)
    # Against its own manifest, a candidate is gated only to see whether the provider changed.
    if _answers_alike(row, runs.get(store, baseline_run)):
        return
    earlier = (
        each
        for each in runs.newest_first(store, row.suite)
        if each.id != run and each.plan.only is None and jobs.gate_of(store, each.id)
    )
    source = next((each for each in earlier if _answers_alike(row, each)), None)
    if source is None or samples.served_by(store, source.id) != samples.served_by(store, run):
        return
    cases = [case for case in unchanged_cases(store, plan.suite, source) if case not in fresh]
    copy_answers(store, source.id, run, cases, lambda sample: _is_usable(sample, plan))


def unchanged_cases(store: Store, suite: Suite, source: RunRow) -> list[str]:
    before = suites.load(store, source.suite_version).by_id
    return [
        case.id
        for case in suite.cases
        if case.id in before
        and case.asks_the_same_as(before[case.id])
        and case.temperature == before[case.id].temperature
    ]


def copy_answers(
    store: Store, source: str, run: str, cases: Iterable[str], wanted: Callable[[SampleRow], bool]
) -> None:
    """They are scored anew. The samples that the run has already stay as they are."""
    if runs.get(store, source).pruned_at:
        return
    for ids in batches(cases):
        rows = samples.of_cases(store, source, ids)
        answers = (each for each in rows if each.outcome != "error" and each.output != FORGOTTEN)
        samples.add(store, [copy_of(each, run) for each in answers if wanted(each)])


def _answers_alike(one: RunRow, other: RunRow) -> bool:
    return system_of(one.manifest) == system_of(other.manifest) and one.plan.user == other.plan.user


def _is_usable(sample: SampleRow, plan: Plan) -> bool:
    recent = bool(plan.spec.weights) or now() - sample.created_at < _KEEPS_FOR
    return recent and sample.repeat < plan.repeats


def copy_of(sample: SampleRow, run: str) -> dict[str, object]:
    """It keeps its repeat, so that no answer counts twice, and its latency and time."""
    return {name: getattr(sample, name) for name in SampleRow.model_fields} | {
        "run": run,
        "outcome": "error" if sample.outcome == "error" else PENDING,
        "task_score": None,
        "details": {"reused_from": sample.run} | sample.details,
    }
