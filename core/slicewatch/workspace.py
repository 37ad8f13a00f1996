"""The Python API."""

import os
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

from slicewatch.calibration.notices import with_judges
from slicewatch.errors import InputError
from slicewatch.gate import baselines
from slicewatch.gate.decide import decide, finished_run, load_release
from slicewatch.gate.release import Release
from slicewatch.phrases import suggest
from slicewatch.runs import background, browse, runner
from slicewatch.runs.plan import Plan, create_run, plan_run
from slicewatch.runs.results import OnProgress, Run, Sample
from slicewatch.runs.sources import SuiteSource, find_suite
from slicewatch.store import releases, runs
from slicewatch.store.database import Store, store_path

PathOrName = str | os.PathLike[str]


class Workspace:
    """One store, and all that can be done with it.

    `db` is a SQLite file, by default `SLICEWATCH_DB` or else `.slicewatch/slicewatch.db`.
    A `suite` is a suite file or the name of a stored suite. `on_progress` may be called from
    another thread. Bad input raises `InputError`, and a run that ends early `RunStopped`.
    """

    def __init__(
        self, db: PathOrName | None = None, *, on_progress: OnProgress | None = None
    ) -> None:
        self.path: Path = store_path(db)
        self._on_progress = on_progress

    @cached_property
    def _store(self) -> Store:
        return Store(self.path)

    def run(
        self,
        suite: PathOrName,
        *,
        target: str,
        repeats: int | None = None,
        concurrency: int | None = None,
        cases: Sequence[str] = (),
        prompt: str | None = None,
    ) -> Run:
        """Calls the target afresh, and scores its answers.

        `target` is one of the suite's, or PROVIDER/MODEL. `cases` limits the run to those ids, and
        `prompt` is tried in place of the suite's.
        """
        plan = plan_run(self._find(suite), target, repeats, concurrency, cases=cases, prompt=prompt)
        plan.check()
        return self.get_run(self._finish(plan))

    def resume(self, run: str, *, concurrency: int | None = None) -> Run:
        """Continues a run that ended early. A finished run is returned as it is."""
        runner.resume(self._store, run, concurrency, self._on_progress)
        return self.get_run(run)

    def cancel(self, run: str) -> None:
        """Asks the process that has a run to stop. The run can be resumed."""
        background.cancel(self._store, run)

    def pin_baseline(
        self,
        suite: PathOrName,
        *,
        target: str | None = None,
        run: str | None = None,
        repeats: int | None = None,
        concurrency: int | None = None,
    ) -> Run:
        """Makes a fresh run of `target`, or the finished `run`, the suite's baseline."""
        source = self._find(suite)
        chosen = self._plan_or_run(source, target, run, repeats, concurrency)
        finished = self._finish(chosen)
        return self.get_run(baselines.pin(self._store, finished).run)

    def gate(
        self,
        suite: PathOrName,
        *,
        target: str | None = None,
        baseline: str | None = None,
        run: str | None = None,
        repeats: int | None = None,
        concurrency: int | None = None,
    ) -> Release:
        """Decides on a fresh run of `target`, or on the finished `run`, and records the release.

        `baseline` is a target or a run. By default it is the suite's pinned baseline.
        """
        source = self._find(suite)
        # Both sides are checked before either is called.
        candidate = self._plan_or_run(source, target, run, repeats, concurrency)
        reference = self._baseline(source, baseline, repeats, concurrency)
        baseline_run, candidate_run = self._finish(reference), self._finish(candidate)
        if isinstance(candidate, str):
            source.save(self._store)
        return decide(self._store, source.suite, baseline_run, candidate_run)

    def runs(self, suite: PathOrName | None = None) -> list[Run]:
        """Newest first."""
        found = browse.list_runs(self._store, self._name(suite))
        return [with_judges(self._store, run) for run in found]

    def get_run(self, run: str) -> Run:
        return with_judges(self._store, browse.get_run(self._store, run))

    def samples(
        self, run: str, *, slice: str = "all", outcome: str | None = None, text: str = ""
    ) -> Iterator[Sample]:
        """In the order of the suite. `outcome` is passed, failed, error or unscored."""
        reader = browse.SampleReader(self._store, run)
        return reader.read(reader.keys(browse.SampleFilter(slice, outcome, text)))

    def releases(self, suite: PathOrName | None = None) -> list[Release]:
        """Newest first."""
        lines = releases.newest_first(self._store, self._name(suite))
        return [self.get_release(line.id) for line in lines]

    def get_release(self, release: str) -> Release:
        return load_release(self._store, release)

    def _find(self, suite: PathOrName) -> SuiteSource:
        return find_suite(suite, self._store if self.path.exists() else None)

    def _name(self, suite: PathOrName | None) -> str | None:
        return None if suite is None else self._find(suite).suite.name

    def _plan_or_run(
        self,
        source: SuiteSource,
        target: str | None,
        run: str | None,
        repeats: int | None,
        concurrency: int | None,
    ) -> Plan | str:
        if target is not None and run is None:
            return _checked_plan(source, target, repeats, concurrency)
        if run is not None and target is None:
            return finished_run(self._store, run, source.suite.name).run
        raise InputError(
            "Name either a target (--target) or a finished run (--run). "
            + suggest("", source.suite.definition.targets, "Targets")
        )

    def _baseline(
        self, source: SuiteSource, name: str | None, repeats: int | None, concurrency: int | None
    ) -> Plan | str:
        targets = source.suite.definition.targets
        if name is None:
            return baselines.pinned_run(self._store, source.suite.name, source.file)
        if name in targets or "/" in name:
            return _checked_plan(source, name, repeats, concurrency)
        if self.path.exists() and runs.find(self._store, name):
            return finished_run(self._store, name, source.suite.name).run
        raise InputError(
            f'The baseline "{name}" is neither a target nor a run. '
            + suggest(name, targets, "Targets")
        )

    def _finish(self, side: Plan | str) -> str:
        """Carries out a plan. The id of a finished run is passed through."""
        if isinstance(side, str):
            return side
        run = create_run(self._store, side)
        runner.execute(self._store, run, side, self._on_progress)
        return run


def _checked_plan(
    source: SuiteSource, target: str, repeats: int | None, concurrency: int | None
) -> Plan:
    plan = plan_run(source, target, repeats, concurrency)
    plan.check()
    return plan
