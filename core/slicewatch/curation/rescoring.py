"""Scores a run's stored answers anew, as a trial that is neither listed, pinned nor gated."""

import secrets
from collections import defaultdict
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import asdict
from pathlib import Path

from slicewatch._util.bulk import batches
from slicewatch.curation.text import of_flips
from slicewatch.model.actor import reads
from slicewatch.model.budget import Budget
from slicewatch.model.curation import Flip
from slicewatch.model.errors import InputError
from slicewatch.model.phrases import listing
from slicewatch.model.run import OnProgress, RunPlan
from slicewatch.model.scorer import ScoringContext
from slicewatch.model.target import Call, Target, parse_target
from slicewatch.runs.plan import Plan, SuiteSource, ruler_versions
from slicewatch.runs.runner import copy_of, executing, unchanged_cases
from slicewatch.runs.scores import graders_of
from slicewatch.scorers.graders import Bindings
from slicewatch.stats.estimates import mean
from slicewatch.store import providers, runs, samples, suites
from slicewatch.store.database import Store
from slicewatch.store.schema.runs import RunRow


class _NoTarget(Target):
    """The real one is not even opened, since its files or its key may be gone."""

    def check(self, cases: Sequence[str]) -> None:
        return None

    def connect(self) -> AbstractAsyncContextManager[Call]:
        raise InputError("A rescoring calls no target.")


def create(store: Store, run: str, source: SuiteSource) -> str:
    """With `source`'s scorers and expected answers, on the cases that still ask the same."""
    old, suite = runs.with_answers(store, run), source.suite
    if old.status != "finished":
        raise InputError(f"{run} is {old.status}. Let it finish first.")
    answered = samples.cases_of(store, run)
    if not (cases := [case for case in unchanged_cases(store, suite, old) if case in answered]):
        raise InputError(f'No case of "{suite.name}" still asks what {run} answered. Run it anew.')
    bindings = Bindings.make(
        suite.every_scorer(), ScoringContext(source.env, parse_target(old.plan.target))
    )
    parts, trial = ruler_versions(suite, bindings, None), f"run-{secrets.token_hex(5)}"
    copies = [
        copy_of(s, trial) for ids in batches(cases) for s in samples.of_cases(store, run, ids)
    ]
    depth = old.plan.depth
    row = RunRow(
        **old.model_dump(include={"suite", "target", "provider", "model"}),
        id=trial,
        suite_version=suite.version.sha,
        folder=str(source.env.folder),
        manifest=old.manifest | {name: each.sha for name, each in parts.items()},
        plan=RunPlan(
            target=old.plan.target,
            scorers=bindings.document(),
            repeats=depth.repeats,
            deeper=dict(depth.deeper),
            settled=asdict(depth),
            only=cases if len(cases) < len(suite.cases) else None,
            rescores=run,
        ),
        planned=len(copies),
        status="queued",
        kind="rescore",
    )
    every = (*suite.cases, *suite.archived)
    runs.create(store, row, [*parts.values(), suite.version, *(c.version for c in every)], copies)
    return trial


def score(store: Store, trial: str, budget: Budget, on_progress: OnProgress) -> None:
    row = runs.get(store, trial)
    env = providers.env(store, Path(row.folder))
    bindings, spec = Bindings.from_document(row.plan.scorers), parse_target(row.plan.target)
    source = SuiteSource(suites.load(store, row.suite_version), env)
    plan = Plan(source, row.target, spec, _NoTarget(), row.plan.repeats, 1, bindings)
    with executing(store, trial, plan, budget, on_progress) as execution:
        bindings.check(ScoringContext(env))
        execution.score()


@reads
def flips(store: Store, trial: str) -> list[Flip]:
    """Where the share of passing answers differs, in a dimension that both score."""
    after = _passing(store, trial)
    before = _passing(store, str(runs.get(store, trial).plan.rescores))
    order = {case: at for at, case in enumerate(graders_of(store, trial).suite.by_id)}
    keys = sorted(before.keys() & after.keys(), key=lambda key: (order[key[0]], key[1]))
    return [Flip(*key, before[key], after[key]) for key in keys if before[key] != after[key]]


@reads
def outcome(store: Store, trial: str, dimension: str | None = None) -> str:
    """Its flips in words, and what it could not score."""
    of_run = samples.cases_of(store, str(runs.get(store, trial).plan.rescores))
    left_out = sorted(set(of_run) - set(samples.cases_of(store, trial)))
    said = of_flips([each for each in flips(store, trial) if dimension in (None, each.dimension)])
    if not left_out:
        return said
    return (
        f"{said} Left out, since they were reworded or archived after the run: "
        f"{listing(left_out, 5)}. Run those anew."
    )


def _passing(store: Store, run: str) -> dict[tuple[str, str], float | None]:
    graders = graders_of(store, run)
    found: defaultdict[tuple[str, str], list[bool | None]] = defaultdict(list)
    for mark in samples.marks(store, run):
        if graders.made(mark.case_id, mark.dimension, mark.ruler):
            found[mark.case_id, mark.dimension].append(mark.passed)
    return {key: mean([each for each in own if each is not None]) for key, own in found.items()}
