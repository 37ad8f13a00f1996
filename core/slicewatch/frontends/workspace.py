"""The Python API: `Workspace`, and `Suite` for a suite that is written in Python."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

from slicewatch import (
    admin,
    baselines,
    compare,
    gate,
    jobs,
    monitoring,
    receipts,
    releases,
    runs,
    store,
    suites,
    team,
    traces,
)
from slicewatch._util.addresses import is_a_url
from slicewatch.context import Context, SuiteName
from slicewatch.model.budget import RunOptions
from slicewatch.model.errors import InputError, SlicewatchError
from slicewatch.model.messages import explained
from slicewatch.model.phrases import suggest
from slicewatch.model.run import EVERY_BRANCH, GitFilter, OnProgress, Run, Sample

if TYPE_CHECKING:
    from slicewatch.gate.explainer import Explanation
    from slicewatch.model.comparison import Ranking
    from slicewatch.model.edit import Edit
    from slicewatch.model.release import Release
    from slicewatch.monitoring.watch import Watched
    from slicewatch.traces.importer import TraceImport
    from slicewatch.traces.traffic import Coverage

PathOrName = str | os.PathLike[str]
_Given = ParamSpec("_Given")
_Result = TypeVar("_Result")


class Suite:
    """Cases, scorers and targets, to be given to a `Workspace` in the place of a suite file.

    `cases` is a DataFrame, dicts or the path of a table, with the columns of a case table.
    `scorers`, `metrics` and `targets` hold functions, or specs as in a suite file, in which a
    function may stand for "module:function". A target takes a case's variables. A scorer takes the
    output, and `expected` or the `case` if it has a second parameter. `settings` are the other keys
    of a suite file, such as `prompt` and `gate`. Bad input raises `InputError`.
    """

    def __init__(
        self,
        name: str,
        cases: Any,
        *,
        scorers: Mapping[str, Any] | None = None,
        metrics: Mapping[str, Any] | None = None,
        targets: Mapping[str, Any] | None = None,
        **settings: Any,
    ) -> None:
        self.name = name
        self._cases = list(cases) if hasattr(cases, "__next__") else cases
        gate = settings.get("gate", {})
        self._settings = settings | {
            # Metrics alone must not bring in the usual scorer, which needs expected answers.
            "scorers": {} if scorers is None and metrics else scorers,
            "metrics": metrics,
            "targets": targets,
            "gate": {"repeats": "auto", **gate} if isinstance(gate, Mapping) else gate,
        }
        self._build()

    def __repr__(self) -> str:
        definition = self._suite.definition
        return (
            f"Suite({self.name!r}, {len(self._suite.cases):,} cases, scored on "
            f"{list(definition.scoring)}, targets {list(definition.targets)})"
        )

    def _build(self) -> None:
        # The earlier functions are let go only afterwards, so that unchanged ones stay loadable.
        self._suite, self._held = suites.sources.build(self.name, self._cases, self._settings)

    def _as_it_is_now(self, ctx: Context) -> SuiteName:
        """What its functions read may have changed since it was made."""
        self._build()
        return suites.api.from_python(ctx, self._suite)


def _worded(method: Callable[_Given, _Result]) -> Callable[_Given, _Result]:
    """An error's message then also names the command that ends it."""

    @wraps(method)
    def call(*given: _Given.args, **named: _Given.kwargs) -> _Result:
        try:
            return method(*given, **named)
        except SlicewatchError as error:
            error.args, error.action = (explained(error),), None
            raise

    return call


class Workspace:
    """One store, and all that can be done with it.

    `db` is a SQLite file or a PostgreSQL URL, by default `SLICEWATCH_DB` or else
    `.slicewatch/slicewatch.db`.

    A `suite` is a `Suite`, a suite file or the name of a stored suite. `max_cost` (US dollars)
    and `max_calls` cap one call of a method, in place of the suite's caps. `on_progress` may be
    called from another thread. Bad input raises `InputError`, and a run that ends early
    `RunStopped`.
    """

    def __init__(
        self, db: PathOrName | None = None, *, on_progress: OnProgress | None = None
    ) -> None:
        self._context = Context.local(db, on_progress)
        #: None for a store in PostgreSQL.
        self.path: Path | None = self._context.location.file

    @_worded
    def run(
        self,
        suite: PathOrName | Suite,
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
        options = RunOptions(
            repeats=repeats, concurrency=concurrency, max_cost=max_cost, max_calls=max_calls
        )
        ctx, named = self._context, self._named(suite)
        return self.get_run(runs.api.run(ctx, named, target, options, cases=cases, prompt=prompt))

    @_worded
    def resume(
        self,
        run: str,
        *,
        concurrency: int | None = None,
        max_cost: float | None = None,
        max_calls: int | None = None,
    ) -> Run:
        """Continues a run that ended early, and the pin or gate that it was part of."""
        options = RunOptions(concurrency=concurrency, max_cost=max_cost, max_calls=max_calls)
        job = jobs.api.resume(self._context, run, options)
        jobs.api.result_of(self._context, job.job)
        return self.get_run(job.run or run if run.startswith("job-") else run)

    @_worded
    def cancel(self, run: str) -> None:
        """Asks the process that has a run to stop. The run can be resumed."""
        jobs.api.cancel(self._context, run)

    @_worded
    def pin_baseline(
        self,
        suite: PathOrName | Suite,
        *,
        target: str | None = None,
        run: str | None = None,
        repeats: int | None = None,
        concurrency: int | None = None,
        max_cost: float | None = None,
        max_calls: int | None = None,
        reuse: bool | None = None,
    ) -> Run:
        """Makes a fresh run of `target`, or the finished `run`, the suite's baseline.

        It is drawn to `repeats`, or as deep as the cap allows. The default is 20, and under
        `repeats: auto` 8 or 16. `reuse` says whether it takes over the last pin's answers to
        unchanged cases. By default it does if the suite was edited.
        """
        self._check_one(named := self._named(suite), target, run)
        options = RunOptions(
            repeats=repeats,
            concurrency=concurrency,
            max_cost=max_cost,
            max_calls=max_calls,
            reuse=reuse,
        )
        if run is None:
            pinned = baselines.api.pin_target(self._context, named, str(target), options)
        else:
            pinned = baselines.api.pin_run(self._context, run, options, suite=named)
        return self.get_run(pinned)

    @_worded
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
        run = self.get_release(release).candidate.run
        options = RunOptions(
            repeats=repeats, concurrency=concurrency, max_cost=max_cost, max_calls=max_calls
        )
        return self.get_run(baselines.api.pin_run(self._context, run, options, release=release))

    @_worded
    def export_baseline(self, suite: PathOrName | Suite, file: PathOrName) -> Run:
        """Writes the pinned baseline to a file that `gate` takes as its `baseline`."""
        run, content = baselines.api.export(self._context, self._named(suite), Path(file))
        admin.api.write_export(self._context, Path(file), content, "baseline file")
        return self.get_run(run)

    @_worded
    def accept_edits(
        self,
        suite: PathOrName | Suite,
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
        pending = baselines.api.open_edits(self._context, self._named(suite), baseline, target)
        return pending.accept(name, reason)

    @_worded
    def gate(
        self,
        suite: PathOrName | Suite,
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
        reserve: str | None = None,
        publish: str | None = None,
    ) -> Release:
        """Decides on a fresh run of `target`, or on the finished `run`, and records the release.

        `baseline` is a target, a run or a baseline file. By default it is the pinned baseline.
        `reuse` says whether a model's answers may be taken over from an earlier gate.
        `max_traces` caps the replay layer, which then takes a stratified sample.
        `reserve` takes "traces" or "drafts" into the reserve. With `run`, only they are asked.
        `publish` is the address of the team's server. `baseline` may be that too.
        """
        self._check_one(named := self._named(suite), target, run)
        options = RunOptions(
            repeats=repeats,
            concurrency=concurrency,
            max_cost=max_cost,
            max_calls=max_calls,
            reuse=reuse,
            max_traces=max_traces,
        )
        ctx, server = self._context, team.server.Server(publish) if publish else None
        if is_a_url(baseline):
            baseline = team.api.fetch_baseline(ctx, team.server.Server(str(baseline)), named)
        release: Release
        if run is None:
            known = team.api.take_what_was_said(ctx, server, named, str(target)) if server else None
            job = gate.api.gate(
                ctx, named, str(target), baseline, layer, options, taken=reserve, answers_of=known
            )
            release = jobs.api.result_of(ctx, job)
        elif reserve is None:
            release = gate.api.decide_on_run(ctx, named, run, baseline, layer, options)
        elif baseline is None:
            release = jobs.api.result_of(ctx, gate.api.settle(ctx, named, run, reserve, options))
        else:
            raise InputError("A run is settled against its last baseline. Leave the baseline out.")
        return team.api.publish_or_keep(ctx, server, release) if server else release

    @_worded
    def compare(
        self,
        suite: PathOrName | Suite,
        *,
        targets: Sequence[str],
        prompts: Mapping[str, str] | None = None,
        judge: str | None = None,
        repeats: int | None = None,
        stop_early: bool = False,
        fresh: bool = False,
        max_cost: float | None = None,
        max_calls: int | None = None,
    ) -> Ranking:
        """Ranks each target with each of `prompts`, which are texts by their names.

        `judge` compares each pair of answers. Unless `fresh`, stored runs are reused where sound.
        """
        asked = compare.api.ComparisonRequest(
            targets=targets,
            prompts=prompts or {},
            judge=judge,
            stop_early=stop_early,
            fresh=fresh,
            options=RunOptions(repeats=repeats, max_cost=max_cost, max_calls=max_calls),
        )
        name = compare.api.compare(self._context, self._named(suite), asked)
        found = compare.api.ranking_of(self._context, name)
        assert found
        return found

    @_worded
    def explain(
        self,
        release: str,
        *,
        repeats: int | None = None,
        max_cost: float | None = None,
        max_calls: int | None = None,
    ) -> Explanation:
        """Shares a release's drop among the inputs that moved. A second time makes no call."""
        options = RunOptions(repeats=repeats, max_cost=max_cost, max_calls=max_calls)
        job = gate.api.explain(self._context, release, options)
        found: Explanation = jobs.api.result_of(self._context, job)
        return found

    @_worded
    def export_receipt(
        self, release: str, file: PathOrName, *, bundle: bool = False
    ) -> dict[str, Any]:
        """Writes a release's signed envelope, or its evidence bundle. Returns the receipt."""
        signed = receipts.api.get(self._context, release)
        content = (
            receipts.bundle.bundle(self._context, release) if bundle else signed.envelope.encode()
        )
        admin.api.write_export(
            self._context, Path(file), content, "bundle" if bundle else "receipt"
        )
        return signed.receipt

    @_worded
    def import_traces(self, suite: PathOrName | Suite, *files: PathOrName) -> TraceImport:
        """With the mapping, masking and retention of the suite's `traces` section."""
        job = traces.api.import_files(self._context, self._named(suite), list(map(Path, files)))
        found: TraceImport = jobs.api.result_of(self._context, job)
        return found

    @_worded
    def score_traces(self, suite: PathOrName | Suite) -> Watched:
        """Scores the traces that wait, and gives the open falls."""
        return monitoring.api.score(self._context, self._named(suite))

    @_worded
    def coverage(self, suite: PathOrName | Suite, *, days: int = 90) -> Coverage:
        """Each slice's share of recent traffic against its share of the golden set."""
        stored = suites.api.stored(self._context, self._named(suite))
        return traces.traffic.coverage(self._context, stored, days)

    @_worded
    def review(self, release: str, *, real: bool, name: str, reason: str = "") -> Release:
        """Marks a block or hold as real, or as a false alarm."""
        gate.api.review(self._context, release, "real" if real else "false_alarm", name, reason)
        return self.get_release(release)

    @_worded
    def override(self, release: str, *, name: str, reason: str) -> Release:
        """Records that a stopped release ships all the same. Its verdict stays."""
        return self.get_release(gate.api.review(self._context, release, "override", name, reason))

    @_worded
    def runs(self, suite: PathOrName | Suite | None = None) -> list[Run]:
        """Newest first."""
        named = None if suite is None else self._named(suite)
        found = runs.api.newest_first(self._context, named, judges=True)
        return list(map(self._with_samples, found))

    @_worded
    def get_run(self, run: str) -> Run:
        return self._with_samples(runs.api.get(self._context, run))

    @_worded
    def samples(
        self, run: str, *, slice: str = "all", outcome: str | None = None, text: str = ""
    ) -> Iterator[Sample]:
        """In the order of the suite. `outcome` is passed, failed, error or unscored."""
        reader = runs.api.samples(self._context, run)
        return reader.read(reader.keys(runs.browse.SampleFilter(slice, outcome, text)))

    @_worded
    def releases(
        self,
        suite: PathOrName | Suite | None = None,
        *,
        branch: str | None = None,
        commit: str = "",
    ) -> list[Release]:
        """Newest first. Of `commit`, the first characters are enough."""
        at = GitFilter(branch or EVERY_BRANCH, commit)
        name = self._context.name_of(None if suite is None else self._named(suite))
        lines = store.releases.newest_first(self._context, name, at=at)
        return [self.get_release(line.id) for line in lines]

    @_worded
    def get_release(self, release: str) -> Release:
        return releases.reviews.load_release(self._context, release)

    def _named(self, suite: PathOrName | Suite) -> SuiteName:
        return suite._as_it_is_now(self._context) if isinstance(suite, Suite) else suite

    def _with_samples(self, run: Run) -> Run:
        ctx = self._context
        return run._reading(lambda: (runs.browse.suite_of(ctx, run.run), self.samples(run.run)))

    def _check_one(self, suite: SuiteName, target: str | None, run: str | None) -> None:
        if (target is None) == (run is None):
            targets = suites.api.find(self._context, suite).definition.targets
            raise InputError(
                "Name either a target (--target) or a finished run (--run). "
                + suggest("", targets, "Targets")
            )
