"""Takes a baseline file into a store. Nothing in the file is ever run or called."""

from pathlib import Path

from slicewatch.decision.edits import Terms, edits_between
from slicewatch.disk.files import write_file
from slicewatch.gate import baseline_file
from slicewatch.gate.baseline_run import FiledRun
from slicewatch.judges import audit_set, roster
from slicewatch.judges.audit_set import AuditSet
from slicewatch.judges.calibrate import calibrate, keep
from slicewatch.judges.calibration import Bars
from slicewatch.model.errors import InputError, remedy
from slicewatch.model.messages import warn
from slicewatch.model.release import Acceptance, Edit
from slicewatch.model.run import OnProgress
from slicewatch.runs.plan import Plan, SuiteSource
from slicewatch.scorers.graders import Graders
from slicewatch.store import judges, reviews
from slicewatch.store.database import Store
from slicewatch.store.schema.releases import OverruleRow


class ImportedBaseline:
    """A file that has been read and checked, but not yet stored."""

    def __init__(self, path: Path, source: SuiteSource) -> None:
        self._source = source
        self.path = path
        file, is_sealed = baseline_file.read(path)
        if file.suite != source.suite.name:
            raise InputError(
                f'{path} is the baseline of "{file.suite}", not of "{source.suite.name}". Name '
                "that suite's own file, or give the suite its old name."
            )
        self._run = FiledRun(path, file)
        self._anchor = FiledRun(path, file.anchor) if file.anchor else None
        if is_sealed is False:
            raise baseline_file.damaged(path, "its scores or settings no longer have its seal")
        if is_sealed is None:
            warn("no_seal", remedy("export_baseline"), file=str(path))

    def edits_to(self, current: Terms) -> list[Edit]:
        pinned = Terms(self._run.graders, self._run.graders.suite.definition.gate)
        return edits_between(pinned, current, self._run.file.accepted)

    def accept(self, acceptance: Acceptance) -> None:
        """Rewrites the file, so that a review sees it."""
        accepted = [*self._run.file.accepted, acceptance]
        self._run.file = self._run.file.model_copy(update={"accepted": accepted})
        write_file(self.path, self._run.file.content())

    def save(self, store: Store) -> str:
        """Returns the baseline's run. The same file always gives the same run."""
        file = self._run.file
        self._source.save(store)
        for each in file.judges:
            audit = AuditSet(each.calibration.audit_set, each.sheet, each.labels)
            if not audit_set.exists(store, audit.name):
                audit_set.save(store, audit)
            known = judges.calibrations(store, sha=each.calibration.judge_sha)
            if each.calibration.calibration not in {row.id for row in known}:
                keep(store, audit, each.calibration)
        rows = [OverruleRow(suite=file.suite, **each.model_dump()) for each in file.overrules]
        reviews.add_overrules(store, rows)
        folder = self._source.env.folder
        anchor = self._anchor.save(store, folder, None) if self._anchor else None
        return self._run.save(store, folder, anchor)


def recalibrate_stale(store: Store, plan: Plan, on_progress: OnProgress | None) -> None:
    """CI has nobody to do it, and a file outlasts a week's trust."""
    used = Graders(plan.suite, plan.bindings)
    for dimension in plan.suite.definition.dimensions:
        for judge in used.judges(dimension):
            found = roster.trust_in(store, judge.sha, dimension)
            if found.state == "stale" and found.basis:
                env = plan.source.env
                judges.register(store, judge.name, judge.spec, judge.sha, env.folder, "suite")
                calibrate(
                    store,
                    judge.name,
                    found.basis.audit_set,
                    source=plan.source,
                    bars=Bars(found.basis.min_spearman, found.basis.min_kappa),
                    on_progress=on_progress,
                )
