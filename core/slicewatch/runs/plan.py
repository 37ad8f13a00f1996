"""Everything about a run that is settled before its first call."""

import secrets
from collections.abc import Container, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from slicewatch import limits
from slicewatch.errors import InputError
from slicewatch.hashing import Version
from slicewatch.phrases import joined
from slicewatch.runs.sources import SuiteSource
from slicewatch.scoring.base import SCORED_DIMENSIONS
from slicewatch.scoring.recorded import RecordedScore
from slicewatch.store import runs, suites
from slicewatch.store.database import Store
from slicewatch.store.samples import SampleKey
from slicewatch.store.schema import RunRow
from slicewatch.suites.manifest import Manifest, manifest_versions
from slicewatch.suites.suite import Suite
from slicewatch.targets.base import Request, Target, TargetSpec
from slicewatch.targets.recorded import RecordedSpec, RecordedTarget
from slicewatch.targets.registry import parse_target


@dataclass(frozen=True)
class Plan:
    source: SuiteSource
    target_name: str
    spec: TargetSpec
    target: Target
    repeats: int
    concurrency: int

    @property
    def suite(self) -> Suite:
        return self.source.suite

    @cached_property
    def versions(self) -> dict[str, Version]:
        return manifest_versions(self.suite, self.spec, self.target, self.source.folder)

    @cached_property
    def manifest(self) -> dict[str, str]:
        return {name: version.sha for name, version in self.versions.items()}

    @cached_property
    def repeats_by_case(self) -> dict[str, int]:
        return {case.id: self.target.repeats(case.id, self.repeats) for case in self.suite.cases}

    def check(self) -> None:
        """Raises InputError for whatever would waste the run. It imports a Python target."""
        self.target.check(list(self.suite.by_id))
        self._check_recorded_scores()
        self.versions  # noqa: B018 - reads the index and weights, which may be missing

    def requests(self, stored: Container[SampleKey]) -> Iterator[Request]:
        """Every case once before any case twice, so that a run cut short covers most cases."""
        prompt = self.suite.prompt_for(self.spec)
        for repeat in range(max(self.repeats_by_case.values())):
            for case in self.suite.cases:
                if repeat < self.repeats_by_case[case.id] and (case.id, repeat) not in stored:
                    values = self.suite.values(case)
                    yield Request(case.id, repeat, values, prompt.render(values), case.temperature)

    def _check_recorded_scores(self) -> None:
        recorded = self.target.scored_dimensions if isinstance(self.target, RecordedTarget) else []
        checks = self.suite.definition.checks
        for dimension in set(SCORED_DIMENSIONS) - set(recorded):
            used = (check for case in self.suite.cases for check in checks(case, dimension))
            if any(isinstance(check, RecordedScore) for check in used):
                raise InputError(
                    f'{self.target.model}: the {dimension} scorer is "recorded", but this target '
                    f'has no "score:{dimension}" column. Add it, or choose another scorer.'
                )


def plan_run(
    source: SuiteSource, target: str, repeats: int | None = None, concurrency: int | None = None
) -> Plan:
    _check_range("repeats", repeats, limits.REPEATS)
    _check_range("concurrency", concurrency, limits.CONCURRENCY)
    spec = source.suite.target(target)
    if repeats is None and isinstance(spec, RecordedSpec):
        repeats = 1_000_000  # as many as the file holds
    repeats = repeats or (1 if spec.deterministic else source.suite.definition.gate.repeats)
    opened = spec.open(source.folder)
    return Plan(source, target, spec, opened, repeats, concurrency or spec.concurrency)


def create_run(store: Store, plan: Plan, *, then_gate: bool = False) -> str:
    row = RunRow(
        id=f"run-{secrets.token_hex(5)}",
        suite=plan.suite.name,
        suite_version=plan.suite.version.sha,
        folder=str(plan.source.folder),
        target=plan.target_name,
        provider=plan.target.provider,
        model=plan.target.model,
        manifest=plan.manifest,
        plan={
            "target": plan.spec.document(),
            "repeats": plan.repeats,
            "concurrency": plan.concurrency,
            "then_gate": then_gate,
        },
        planned=sum(plan.repeats_by_case.values()),
        status="queued",
    )
    plan.source.save(store)
    runs.create(store, row, plan.versions.values())
    return row.id


def replan(store: Store, run: RunRow, concurrency: int | None = None) -> Plan:
    """The plan of a stored run, refused if its target's files have changed since."""
    _check_range("concurrency", concurrency, limits.CONCURRENCY)
    source = SuiteSource(suites.load(store, run.suite_version), Path(run.folder))
    spec = parse_target(run.plan["target"])
    plan = Plan(
        source,
        run.target,
        spec,
        spec.open(source.folder),
        run.plan["repeats"],
        concurrency or run.plan["concurrency"],
    )
    if moved := Manifest(**plan.manifest).moved_since(Manifest(**run.manifest)):
        raise InputError(
            f'The {joined(moved)} of "{run.target}" changed since {run.id} began, and a run never '
            "mixes two versions. Restore the files, or start a new run."
        )
    return plan


def _check_range(name: str, value: int | None, most: int) -> None:
    if value is not None and not 1 <= value <= most:
        raise InputError(f"{name} is {value}. Choose a number from 1 to {most:,}.")
