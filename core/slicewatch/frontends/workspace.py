"""The Python API. A method imports the gate only if it needs it, so that a run starts quickly."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from slicewatch._util.garbage import collecting_rarely
from slicewatch.disk.text import write_file
from slicewatch.execution import background, browse
from slicewatch.execution.estimate import estimate
from slicewatch.execution.plan import Plan, check_repeats, create_run, plan_run
from slicewatch.execution.runner import run_plainly
from slicewatch.execution.source import SuiteSource
from slicewatch.judges.notices import with_judges
from slicewatch.model.budget import Budget
from slicewatch.model.errors import InputError, SlicewatchWarning
from slicewatch.model.phrases import suggest
from slicewatch.model.run import OnProgress, Run, Sample
from slicewatch.store import receipts, releases, runs
from slicewatch.store.database import Store
from slicewatch.store.location import locate
from slicewatch.suites.sources import find_suite, present_settings

if TYPE_CHECKING:
    from slicewatch.gate.baseline_import import ImportedBaseline
    from slicewatch.gate.edits.pending import PendingEdits
    from slicewatch.model.edit import Edit
    from slicewatch.model.explanation import Explanation
    from slicewatch.model.release import Release
    from slicewatch.model.traffic import Coverage
    from slicewatch.traces.importer import TraceImport

PathOrName = str | os.PathLike[str]


class Workspace:
    """One store, and all that can be done with it.

    `db` is a SQLite file or a PostgreSQL URL, by default `SLICEWATCH_DB` or else
    `.slicewatch/slicewatch.db`.

    A `suite` is a suite file or the name of a stored suite. `max_cost` (US dollars) and
    `max_calls` cap one call of a method, in place of the suite's caps. `on_progress` may be called
    from another thread. Bad input raises `InputError`, and a run that ends early `RunStopped`.
    """

    def __init__(
        self, db: PathOrName | None = None, *, on_progress: OnProgress | None = None
    ) -> None:
        self._location = locate(db)
        #: None for a store in PostgreSQL.
        self.path: Path | None = self._location.file
        self._on_progress = on_progress

    @cached_property
    def _store(self) -> Store:
        return Store(self._location)

    def run(
        self,
        suite: PathOrName,
        *,
        target: str,
        repeats: int | None = None,
        concurrency: int | None = None,
        cases: Sequence[str] = (),
        prompt: str | None = None,
        max_cost: float | None = None,
        max_calls: int | None = None,
    ) -> Run:
        """Calls the target afresh, and scores its answers.

        `target` is one of the suite's, or PROVIDER/MODEL. `cases` limits the run to those ids, and
        `prompt` is tried in place of the suite's.
        """
        plan = plan_run(self._find(suite), target, repeats, concurrency, cases=cases, prompt=prompt)
        plan.check()
        budget = plan.suite.definition.gate.budget(max_cost, max_calls)
        return self.get_run(self._run_plainly(plan, budget))

    def resume(
        self,
        run: str,
        *,
        concurrency: int | None = None,
        max_cost: float | None = None,
        max_calls: int | None = None,
    ) -> Run:
        """Continues a run that ended early, and the pin or gate that it was part of."""
        from slicewatch.gate import jobs

        jobs.resume(self._store, run, concurrency, self._on_progress, max_cost, max_calls)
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
        max_cost: float | None = None,
        max_calls: int | None = None,
    ) -> Run:
        """Makes a fresh run of `target`, or the finished `run`, the suite's baseline.

        It is drawn to `repeats`, by default 20, or as deep as the cap allows.
        """
        from slicewatch.gate import baselines

        source = self._find(suite)
        budget = source.suite.definition.gate.budget(max_cost, max_calls)
        chosen = self._plan_or_run(source, target, run, repeats, concurrency)
        if isinstance(chosen, str):
            return self._pin_run(chosen, budget, repeats, concurrency)
        new = baselines.prepare_target(self._store, chosen, repeats, budget)
        self._warn_of_stops(new)
        baselines.carry_out(self._store, new, chosen, budget, self._on_progress)
        return self.get_run(new)

    def promote(
        self,
        release: str,
        *,
        repeats: int | None = None,
        concurrency: int | None = None,
        max_cost: float | None = None,
        max_calls: int | None = None,
    ) -> Run:
        """Pins the candidate of a passed or overridden release."""
        from slicewatch.gate import baselines

        found = self.get_release(release)
        baselines.check_promotable(found)
        budget = present_settings(self._store, found.suite).budget(max_cost, max_calls)
        return self._pin_run(found.candidate.run, budget, repeats, concurrency, release)

    def export_baseline(self, suite: PathOrName, file: PathOrName) -> Run:
        """Writes the pinned baseline to a file that `gate` takes as its `baseline`."""
        from slicewatch.gate import baselines
        from slicewatch.gate.baseline_export import export, warnings_on

        source = self._find(suite)
        run = baselines.pinned_run(self._store, source.suite.name, source.file)
        exported = export(self._store, source, run)
        write_file(Path(file), exported.content(), make_folder=True)
        for message in warnings_on(exported, source):
            warnings.warn(message, SlicewatchWarning, stacklevel=1)
        return self.get_run(run)

    def accept_edits(
        self,
        suite: PathOrName,
        *,
        name: str,
        reason: str,
        baseline: PathOrName | None = None,
        target: str | None = None,
    ) -> list[Edit]:
        """Accepts the suite's edits since the pin, so that they hold no release. Returns them.

        `baseline` is a run, or a baseline file, which is rewritten. `target` is only needed for a
        judge that borrows the target's model.
        """
        return self._pending_edits(suite, baseline, target).accept(name, reason)

    @collecting_rarely()
    def gate(
        self,
        suite: PathOrName,
        *,
        target: str | None = None,
        baseline: PathOrName | None = None,
        run: str | None = None,
        layer: str = "full",
        repeats: int | None = None,
        concurrency: int | None = None,
        max_cost: float | None = None,
        max_calls: int | None = None,
        reuse: bool | None = None,
        max_traces: int | None = None,
    ) -> Release:
        """Decides on a fresh run of `target`, or on the finished `run`, and records the release.

        `baseline` is a target, a run or a baseline file. By default it is the pinned baseline.
        `reuse` says whether a model's answers may be taken over from an earlier gate.
        `max_traces` caps the replay layer, which then takes a stratified sample.
        """
        from slicewatch.gate import layers
        from slicewatch.gate.decide import decide
        from slicewatch.reports.advice import Named

        source, last = self._find(suite), layers.checked_layer(layer)
        budget = source.suite.definition.gate.budget(max_cost, max_calls)
        # Both sides are checked before either is called.
        candidate = self._plan_or_run(source, target, run, repeats, concurrency)
        named = self._baseline(source, baseline, repeats, concurrency)
        store, progress = self._store, self._on_progress
        reference = named if isinstance(named, Plan | str) else named.save(store)
        typed = Named(os.fspath(suite), None if baseline is None else os.fspath(baseline))
        if isinstance(candidate, str):
            source.save(store)
            if isinstance(reference, Plan):
                reference = self._run_plainly(reference, budget)
            return decide(store, source.suite, reference, candidate, last, budget, typed)
        new = layers.prepare(store, candidate, reference, last, budget, reuse, max_traces, typed)
        if not isinstance(named, Plan | str):
            named.recalibrate_stale(store, candidate, progress)
        live = reference if isinstance(reference, Plan) else None
        return layers.carry_out(store, new, candidate, budget, progress, live)

    def explain(
        self,
        release: str,
        *,
        repeats: int | None = None,
        max_cost: float | None = None,
        max_calls: int | None = None,
    ) -> Explanation:
        """Shares a release's drop among the inputs that moved. A second time makes no call."""
        from slicewatch.gate.explain.explainer import Explainer

        explainer = Explainer(self._store, self.get_release(release), repeats)
        return explainer.run(explainer.budget(max_cost, max_calls), self._on_progress)

    def export_receipt(
        self, release: str, file: PathOrName, *, bundle: bool = False
    ) -> dict[str, Any]:
        """Writes a release's signed envelope, or its evidence bundle. Returns the receipt."""
        from slicewatch.receipts import bundle as bundling
        from slicewatch.receipts.envelope import receipt_in

        envelope = receipts.get(self._store, release).envelope
        content = bundling.bundle(self._store, release) if bundle else envelope.encode()
        write_file(Path(file), content, make_folder=True)
        return receipt_in(envelope)

    def import_traces(self, suite: PathOrName, *files: PathOrName) -> TraceImport:
        """With the mapping, masking and retention of the suite's `traces` section."""
        from slicewatch.traces import importer

        with importer.opened(list(map(Path, files))) as opened:
            stored = self._stored(suite).suite
            return importer.import_traces(self._store, stored, opened, None, self._on_progress)

    def coverage(self, suite: PathOrName, *, days: int = 90) -> Coverage:
        """Each slice's share of recent traffic against its share of the golden set."""
        from slicewatch.traces.coverage import coverage

        stored = self._stored(suite).suite
        return coverage(self._store, stored, days)

    def review(self, release: str, *, real: bool, name: str, reason: str = "") -> Release:
        """Marks a block or hold as real, or as a false alarm."""
        from slicewatch.gate import reviews

        found = self.get_release(release)
        return reviews.add(self._store, found, "real" if real else "false_alarm", name, reason)

    def override(self, release: str, *, name: str, reason: str) -> Release:
        """Records that a stopped release ships all the same. Its verdict stays."""
        from slicewatch.gate import reviews

        return reviews.add(self._store, self.get_release(release), "override", name, reason)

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
        from slicewatch.gate.decide import load_release

        return load_release(self._store, release)

    @property
    def _existing_store(self) -> Store | None:
        """Bad input must not leave a store behind."""
        return self._store if self._location.may_exist else None

    @property
    def _needed_store(self) -> Store:
        if not self._location.may_exist:
            raise InputError(f"{self._location}: there is no store. Name one with --db.")
        return self._store

    def _find(self, suite: PathOrName) -> SuiteSource:
        return find_suite(suite, self._existing_store)

    def _stored(self, suite: PathOrName) -> SuiteSource:
        source = self._find(suite)
        source.save(self._store)
        return source

    def _with_suites(self, suites: Sequence[PathOrName]) -> Store:
        for source in [self._find(suite) for suite in suites]:
            source.save(self._store)
        return self._store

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
        from slicewatch.gate.decide import finished_run

        if target is not None and run is None:
            return _checked_plan(source, target, repeats, concurrency)
        if run is not None and target is None:
            return finished_run(self._store, run, source.suite.name).run
        raise InputError(
            "Name either a target (--target) or a finished run (--run). "
            + suggest("", source.suite.definition.targets, "Targets")
        )

    def _baseline(
        self,
        source: SuiteSource,
        named: PathOrName | None,
        repeats: int | None,
        concurrency: int | None,
    ) -> Plan | str | ImportedBaseline:
        from slicewatch.gate import baselines
        from slicewatch.gate.decide import finished_run

        if named is None:
            return baselines.pinned_run(self._store, source.suite.name, source.file)
        name, targets = os.fspath(named), source.suite.definition.targets
        is_file = name is not named or name.lower().endswith(".json") or os.path.isfile(name)  # noqa: PTH113
        if is_file and name not in targets:
            from slicewatch.gate.baseline_import import ImportedBaseline

            return ImportedBaseline(Path(name), source)
        if name in targets or "/" in name:
            return _checked_plan(source, name, repeats, concurrency)
        if self._location.may_exist and runs.find(self._store, name):
            return finished_run(self._store, name, source.suite.name).run
        raise InputError(
            f'The baseline "{name}" is no file, and neither a target nor a run. '
            + suggest(name, targets, "Targets")
        )

    def _pending_edits(
        self, suite: PathOrName, baseline: PathOrName | None, target: str | None
    ) -> PendingEdits:
        from slicewatch.gate.edits.pending import pending_edits

        source = self._find(suite)
        if baseline in source.suite.definition.targets or isinstance(
            named := self._baseline(source, baseline, None, None), Plan
        ):
            raise InputError(
                "A target runs on the suite as it is now, so no edit lies between. Name a baseline "
                "file or a run, or leave out --baseline for the pinned one."
            )
        return pending_edits(self._existing_store, source, named, target)

    def _run_plainly(self, plan: Plan, budget: Budget) -> str:
        estimate(self._store, plan).check_against(budget)
        run = create_run(self._store, plan, caps=budget.caps)
        run_plainly(self._store, run, plan, budget, self._on_progress)
        return run

    def _warn_of_stops(self, run: str) -> None:
        from slicewatch.gate import baselines

        for doubt in baselines.doubts(self._store, run):
            warnings.warn(doubt, SlicewatchWarning, stacklevel=1)

    def _pin_run(
        self,
        run: str,
        budget: Budget,
        repeats: int | None,
        concurrency: int | None,
        release: str | None = None,
    ) -> Run:
        from slicewatch.gate import baselines

        check_repeats(repeats)
        self._warn_of_stops(run)
        if plan := baselines.prepare_run(self._store, run, budget, repeats, concurrency, release):
            baselines.carry_out(self._store, run, plan, budget, self._on_progress)
        return self.get_run(run)


def _checked_plan(
    source: SuiteSource, target: str, repeats: int | None, concurrency: int | None
) -> Plan:
    plan = plan_run(source, target, repeats, concurrency)
    plan.check()
    return plan
