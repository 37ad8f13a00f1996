"""Checks a baseline file against its own hashes, and stores it. Nothing in it is ever run."""

from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from slicewatch.baselines import file as baselines_file
from slicewatch.baselines.file import BaselineFile, FiledAnswer
from slicewatch.decision.edits import Terms, edits_between
from slicewatch.disk.files import read_bytes, write_file
from slicewatch.judges import audit_set, roster
from slicewatch.judges.audit_set import AuditSet
from slicewatch.judges.calibrate import calibrate, keep
from slicewatch.judges.calibration import Bars, Calibration
from slicewatch.model import limits
from slicewatch.model.budget import Budget, CapReached
from slicewatch.model.case import TRACE, Case
from slicewatch.model.definition import Definition
from slicewatch.model.edit import Acceptance, Edit
from slicewatch.model.environment import Environment
from slicewatch.model.errors import InputError, remedy
from slicewatch.model.hashing import Version, digest
from slicewatch.model.messages import warn
from slicewatch.model.run import Git, OnProgress, RunKind, RunPlan
from slicewatch.model.suite import Suite
from slicewatch.runs.estimate import estimate, estimate_of_verdicts
from slicewatch.runs.plan import Plan, SuiteSource
from slicewatch.runs.scores import graders_of, summarise
from slicewatch.runs.scoring import answer_of, outcome_of
from slicewatch.scorers.graders import Bindings, Graders
from slicewatch.scorers.judge import BoundJudge
from slicewatch.store import door, judges, reviews, runs, samples, versions
from slicewatch.store.caches import StoredJudgements
from slicewatch.store.database import Store
from slicewatch.store.schema.releases import OverruleRow
from slicewatch.store.schema.runs import RunRow

#: Left out of the hash while empty, so that an older file stays the run that it was.
_NEWER = ("accepted", "anchor", "reserve")


class FiledRun:
    def __init__(self, path: Path, file: BaselineFile) -> None:
        self.file = file
        try:
            cases = tuple(map(Case.from_document, file.cases))
            listed = map(Case.from_document, file.reserve.cases if file.reserve else ())
            reserve = tuple(case for case in listed if case.origin != TRACE)
            suite = Suite(Definition.model_validate(file.definition), cases, reserve=reserve)
            self.graders = Graders(suite, Bindings.from_document(file.bindings))
            self._versions = _manifest_versions(file, suite)
        except (ValidationError, ValueError, TypeError, KeyError, AttributeError):
            raise baselines_file.damaged(path, "its cases or scorers can't be read") from None
        if problem := self._flaw():
            raise baselines_file.damaged(path, problem)

    def save(self, store: Store, folder: Path, kind: RunKind = "golden", **parts: Any) -> str:
        """The same file always gives the same run. `parts` are fields of its plan."""
        file = self.file
        # What one branch has accepted must not count for another that shares the store.
        apart = {
            "judges",
            "overrules",
            "rule_version",
            *(n for n in _NEWER if not getattr(file, n)),
        }
        left_out: dict[str, Any] = dict.fromkeys(apart, True) | {"origin": {"user", "commit"}}
        if file.anchor:
            left_out["anchor"] = {"reserve": True, "origin": {"commit"}}
        content = digest(file.model_dump(mode="json", exclude=left_out))
        taken = runs.find(store, file.origin.run)
        is_free = taken is None or taken.plan.imported == content
        run = file.origin.run if is_free else f"run-{content[:10]}"
        if not runs.find(store, run):
            self._add_run(store, run, folder, kind, imported=content, **parts)
        if runs.get(store, run).summary is None:
            samples.keep_case_scores(store, run)
            runs.change(store, run, summary=summarise(store, run, graders_of(store, run)))
        return run

    def _flaw(self) -> str | None:
        file, cases = self.file, self.graders.suite.by_id
        for part, sha in asdict(file.manifest).items():
            if part not in self._versions or self._versions[part].sha != sha:
                return f"its {part} no longer has the hash in its manifest"
        keys = [(each.case, one.repeat) for each in file.answers for one in each.repeats]
        if {case for case, _ in keys} != cases.keys() or len(set(keys)) < len(keys):
            return "its answers do not match its cases"
        if any(each.marks.keys() - self.graders.of(each.case).keys() for each in file.answers):
            return "it has scores that none of its scorers gives"
        if not all(map(_agrees_with_its_marks, file.answers)):
            return "an answer's outcome is not that of its scores"
        for each in file.judges:
            audit = AuditSet(each.calibration.audit_set, each.sheet, each.labels)
            if audit.version.sha != each.calibration.audit_sha:
                return f'the audit set "{audit.name}" no longer has its hash'
        return None

    def _add_run(self, store: Store, run: str, folder: Path, kind: RunKind, **origin: Any) -> None:
        file, suite = self.file, self.graders.suite
        erased = versions.redacted(store)  # a case that this store has forgotten stays out
        cases = {case.id: case.version for case in suite.cases if case.version.sha not in erased}
        kept = cases.keys() - door.of(store).barred(suite.cases)
        answers = [each for each in file.answers if each.case in kept]
        samples, scores = [], []
        for answer in answers:
            task = answer.marks.get("task")
            shared = answer.model_dump(exclude={"case", "marks", "repeats"}) | {
                "task_score": task.value if task else None,
                "created_at": file.origin.created_at,
            }
            for each in answer.repeats:
                key = {"run": run, "case_id": answer.case, "repeat": each.repeat}
                samples.append(key | shared | each.model_dump())
                scores += [
                    key
                    | {"dimension": name, "ruler": self.graders.of(answer.case)[name].sha}
                    | mark.model_dump()
                    for name, mark in answer.marks.items()
                ]
        row = RunRow(
            **file.origin.model_dump(include={"target", "provider", "model", "created_at"}),
            id=run,
            suite=file.suite,
            suite_version=suite.version.sha,
            folder=str(folder),
            manifest=asdict(file.manifest),
            plan=RunPlan(
                target={"recorded": "-", "deterministic": file.origin.deterministic},
                repeats=file.origin.repeats,
                scorers=file.bindings,
                user=file.origin.user,
                **origin,
                **file.model_dump(mode="json", include={"accepted"}),
            ),
            planned=len(samples),
            status="finished",
            kind=kind,
            **runs.git_columns(
                Git(file.origin.commit, None, False) if file.origin.commit else None
            ),
        )
        StoredJudgements(store).put(dict(each for a in answers for each in self._verdicts(a)))
        documents = [*self._versions.values(), suite.version, *cases.values()]
        runs.create(store, row, documents, samples, scores)

    def _verdicts(self, answer: FiledAnswer) -> list[tuple[str, tuple[float, str]]]:
        """An answer that the baseline gave too must not get another verdict by a judge's whim."""
        found = []
        case = self.graders.suite.by_id[answer.case]
        for dimension, mark in answer.marks.items():
            grader = self.graders.of(case.id)[dimension]
            alone = len(grader.checks) == len(grader.judges) == 1
            if alone and mark.value is not None and not answer.truncated:
                judge = grader.judges[0]
                shown = answer_of(case, dimension, answer.output or "", answer.details)
                value = 1 - mark.value if judge.negate else mark.value
                found.append((judge.judgement_key(shown), (value, mark.reason)))
        return found


def _agrees_with_its_marks(answer: FiledAnswer) -> bool:
    verdicts = [mark.passed for mark in answer.marks.values()]
    return answer.outcome == outcome_of(verdicts) or (answer.outcome == "error" and not verdicts)


def _manifest_versions(file: BaselineFile, suite: Suite) -> dict[str, Version]:
    documents: dict[str, Any] = {str(part): each for part, each in file.inputs.items()}
    documents["dataset"] = {case.id: case.version.sha for case in suite.cases}
    return {part: Version.of(each) for part, each in documents.items()}


class ImportedBaseline:
    """A file that has been read and checked, but not yet stored."""

    def __init__(
        self, path: Path, source: SuiteSource | Environment, content: bytes | None = None
    ) -> None:
        """Given only an environment, the file's own suite stands for the present one."""
        self.path = path
        self._content = read_bytes(path, limits.TABLE_BYTES) if content is None else content
        file, is_sealed = baselines_file.read(path, self._content)
        self._run = FiledRun(path, file)
        self.suite = self._run.graders.suite
        self._source = (
            source if isinstance(source, SuiteSource) else SuiteSource(self.suite, source)
        )
        if file.suite != (name := self._source.suite.name):
            raise InputError(
                f'{path} is the baseline of "{file.suite}", not of "{name}". Name '
                "that suite's own file, or give the suite its old name."
            )
        self._anchor = FiledRun(path, file.anchor) if file.anchor else None
        self._reserve = FiledRun(path, file.reserve) if file.reserve else None
        if is_sealed is False:
            raise baselines_file.damaged(path, "its scores or settings no longer have its seal")
        if is_sealed is None:
            warn("no_seal", remedy("export_baseline"), file=str(path))

    def edits_to(self, current: Terms) -> list[Edit]:
        pinned = Terms(self._run.graders, self.suite.definition.gate)
        return edits_between(pinned, current, self._run.file.accepted)

    def accept(self, acceptance: Acceptance) -> None:
        """Rewrites the file, so that a review sees it."""
        accepted = [*self._run.file.accepted, acceptance]
        self._run.file = self._run.file.model_copy(update={"accepted": accepted})
        write_file(self.path, content := self._run.file.content(), replacing=self._content)
        self._content = content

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
        anchor = self._anchor.save(store, folder) if self._anchor else None
        reserves = {"pinned": self._reserve.save(store, folder, "reserve")} if self._reserve else {}
        return self._run.save(store, folder, anchor=anchor, reserves=reserves)


def recalibrate_stale(
    store: Store, plan: Plan, budget: Budget, on_progress: OnProgress | None
) -> None:
    """CI has nobody to do it, and a file outlasts a week's trust."""
    used = Graders(plan.suite, plan.bindings)
    for dimension in plan.suite.definition.dimensions:
        for judge in used.judges(dimension):
            found = roster.trust_in(store, judge.sha, dimension)
            if found.state == "stale" and found.basis:
                _recalibrate(store, plan, judge, found.basis, budget, on_progress)


def _recalibrate(
    store: Store,
    plan: Plan,
    judge: BoundJudge,
    last: Calibration,
    budget: Budget,
    on_progress: OnProgress | None,
) -> None:
    """Where the cap leaves no room, the judge stays stale, and so the release holds."""
    env, items = plan.source.env, audit_set.load(store, last.audit_set).sheet.items
    texts = ((each.input, each.output, each.expected, *each.context) for each in items)
    cost = estimate_of_verdicts(env, judge.spec, [sum(map(len, each)) for each in texts])
    if not (cost + estimate(store, plan)).fits(budget):
        warn("judge_left_stale", judge=judge.name, takes=cost.phrase, cap=budget.cap)
        return
    judges.register(store, judge.name, judge.spec, judge.sha, env.folder, "suite")
    with suppress(CapReached):  # the run's first call then says so, and can be resumed
        calibrate(
            store,
            judge.name,
            last.audit_set,
            source=plan.source,
            bars=Bars(last.min_spearman, last.min_kappa),
            budget=budget,
            on_progress=on_progress,
        )
