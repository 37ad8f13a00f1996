"""Drops old answers and reasons. Scores, verdicts and all that a chart shows stay."""

from collections.abc import Collection
from datetime import datetime
from typing import Any

from sqlalchemy import func, select

from slicewatch._util.bulk import batches
from slicewatch.clock import now
from slicewatch.model.definition import Definition
from slicewatch.model.erasure import PRUNED
from slicewatch.scorers.grading import is_empty
from slicewatch.store.erasure.documents import Documents
from slicewatch.store.erasure.sweep import OnStep, Sweep

_LONGEST_CLASS = 100


def prune_runs(sweep: Sweep, before: datetime, needed: Collection[str], on_step: OnStep) -> None:
    """`needed` are the runs that keep their answers, however old they are."""
    documents, runs = Documents(sweep), sweep.table("run")
    query = select(runs.c.id, runs.c.suite_version).where(
        runs.c.changed_at < before, runs.c.pruned_at.is_(None)
    )
    old = sweep.execute(query).all()
    due = [row for row in old if row.id not in needed]
    sweep.stays["runs"] += len(old) - len(due)
    for done, row in enumerate(due):
        on_step(done, len(due))
        written = documents.get(row.suite_version)
        parts = {
            key: written[key] for key in ("name", "prompt", "scorers", "metrics") if key in written
        }
        _prune(sweep, row.id, bool(Definition.model_validate(parts).label_dimension))
        sweep.change("run", row, pruned_at=now())
    sweep.goes["run texts"] += len(due)
    _drop_expired_traces(sweep, documents, {row.id for row in due})


def prune_caches(sweep: Sweep, before: datetime, needed: Collection[str]) -> None:
    """`needed` are the judges' verdicts on the baselines, which an equal answer must get again."""
    day, verdicts = before.toordinal(), sweep.table("verdict")
    sweep.remove("embedding", "embeddings", sweep.table("embedding").c.day < day)
    old = sweep.execute(select(verdicts.c.sha).where(verdicts.c.day < day)).scalars().all()
    for shas in batches(set(old).difference(needed)):
        sweep.remove("verdict", "cached verdicts", sha=shas)


def _prune(sweep: Sweep, run: str, has_classes: bool) -> None:
    """Rows are written anew and not updated, which leaves whole pages free for the next run."""
    samples = sweep.table("sample")
    if not sweep.for_real:
        counting = select(func.count(samples.c.output)).where(samples.c.run == run)
        sweep.goes["answers"] += sweep.execute(counting).scalar_one()
        return
    for cases in batches({case for (case,) in sweep.rows("sample", "case_id", run=run)}):
        answers, scores = (sweep.rows(name, run=run, case_id=cases) for name in ("sample", "score"))
        sweep.goes["answers"] += sum(row.output is not None for row in answers)
        for name, rows in (
            ("sample", [row._asdict() | _without_text(row, has_classes) for row in answers]),
            ("score", [row._asdict() | {"reason": ""} for row in scores]),
        ):
            sweep.remove(name, run=run, case_id=cases)
            sweep.write(sweep.table(name).insert(), rows)


def _without_text(sample: Any, has_classes: bool) -> dict[str, Any]:
    """The gate counts empty answers and classes, so those are part of the scores."""
    output = sample.output
    if output is None or (has_classes and len(output) <= _LONGEST_CLASS):
        return {"details": {}}
    return {"output": "" if is_empty(output, sample.details) else PRUNED, "details": {}}


def _drop_expired_traces(sweep: Sweep, documents: Documents, just_pruned: Collection[str]) -> None:
    """A replay has its own copy of each trace, which goes once nothing else needs it."""
    runs = sweep.rows("run", "id", "suite", "suite_version", "kind", "pruned_at")
    over = [r for r in runs if r.kind == "replay" and (r.pruned_at or r.id in just_pruned)]
    if not over:
        return
    in_use = {row.suite_version for row in runs if row not in over}
    in_use |= {version for (version,) in sweep.rows("revision", "version")}
    used = {sha for version in in_use for sha in documents.cases_of(version)}
    used |= {sha for (sha,) in sweep.rows("version", "sha", is_redacted=True)}
    stored = set(map(tuple, sweep.rows("trace", "suite", "id")))
    gone: dict[str, str] = {}
    for row in over:
        own = set(documents.cases_of(row.suite_version)) - used
        cases = documents.each(own)
        expired = {sha: each["id"] for sha, each in cases if (row.suite, each["id"]) not in stored}
        for ids in batches(expired.values()):
            for table in ("score", "note", "sample"):
                sweep.remove(table, run=row.id, case_id=ids)
        gone |= expired
    for sha, case in gone.items():
        documents.forget_case(sha, case)
    sweep.goes["expired traces"] += len(gone)
