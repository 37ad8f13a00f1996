"""Drops old answers, or a whole run, suite, audit set or comparison. Receipts and the log stay."""

import json
from collections.abc import Callable, Collection, Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import func, select

from slicewatch._util.bulk import batches
from slicewatch.clock import now
from slicewatch.model.definition import Definition
from slicewatch.model.erasure import PRUNED
from slicewatch.scorers.grading import is_empty
from slicewatch.store import alerts, schema
from slicewatch.store.erasure.documents import Documents, remove_audit_set
from slicewatch.store.erasure.sweep import OnStep, Sweep

_LONGEST_CLASS = 100
Depends = dict[str, list[str]]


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


def resting_on_run(sweep: Sweep, run: str) -> Depends:
    """What would lose its evidence, so that the run can't go."""
    ((suite,),) = sweep.rows("run", "suite", id=run)
    others = sweep.rows("run", "id", "plan", suite=suite)
    owners = [each.id for each in others if run in (*each.plan.parts, each.plan.anchor)]
    releases = sweep.rows("release", "id", "baseline_run", "candidate_run", suite=suite)
    compared = sweep.rows("comparison", "id", "document", suite=suite)
    found = {
        "baselines": [suite] * bool(sweep.rows("baseline", "id", run=run)),
        "releases": [each.id for each in releases if run in each[1:]],
        "comparisons": [e.id for e in compared if run in (n["run"] for n in e.document["entries"])],
        "runs": owners,
    }
    return {kind: names for kind, names in found.items() if names}


def delete_run(sweep: Sweep, run: str) -> Depends:
    ((plan,),) = sweep.rows("run", "plan", id=run)
    return _remove_runs(sweep, [*plan.parts, run])


def delete_comparison(sweep: Sweep, comparison: str) -> Depends:
    """With the runs that were drawn for it, unless something else rests on them."""
    ((suite,),) = sweep.rows("comparison", "suite", id=comparison)
    drawn = [
        r.id
        for r in sweep.rows("run", "id", "plan", suite=suite)
        if r.plan.comparison == comparison
    ]
    free = [run for run in drawn if resting_on_run(sweep, run) == {"comparisons": [comparison]}]
    sweep.stays["runs"] += len(drawn) - len(free)
    _remove_comparisons(sweep, [comparison])
    return {"runs": free} | _remove_runs(sweep, free)


def delete_audit_set(sweep: Sweep, name: str) -> Depends:
    """Calibrations keep their figures, so that a retired judge stays retired."""
    documents = Documents(sweep)
    current = dict(map(tuple, sweep.rows("audit", "name", "sheet")))

    def sheets_of(audit: str) -> set[str]:
        frozen = sweep.rows("freeze", "sha", audit=audit)
        return {current[audit], *(documents.get(sha)["sheet"] for (sha,) in frozen)}

    sheets = sheets_of(name).difference(*map(sheets_of, current.keys() - {name}))
    documents.drop_items(sheets, lambda _: True)
    remove_audit_set(sweep, name)
    sweep.remove("job", kind=["calibrate", "tune"], subject=name)
    calibrated = [r.judge for r in sweep.rows("calibration") if r.document["audit_set"] == name]
    sweep.stays["calibrations"] += len(calibrated)
    return {"judges": sorted(set(calibrated))}


def delete_suite(sweep: Sweep, suite: str) -> Depends:
    def ids(table: str) -> list[str]:
        return sorted(name for (name,) in sweep.rows(table, "id", suite=suite))

    releases, comparisons = ids("release"), ids("comparison")
    of_suite = sweep.rows("schedule", "name", subject=suite, kind=["gate", "coverage"])
    schedules = [name for (name,) in of_suite]
    for some in batches(releases):
        sweep.remove("cell", release=some)
        sweep.remove("review", release=some)
        sweep.remove("job", subject=some)
        sweep.stays["signed receipts"] += len(sweep.rows("receipt", "number", release=some))
        receipts = sweep.table("receipt")
        sweep.write(receipts.update().where(receipts.c.release.in_(some)).values(unscored=[]))
    sweep.remove("release", "releases", suite=suite)
    for table in ("baseline", "acceptance"):
        sweep.remove(table, suite=suite)
    _remove_comparisons(sweep, comparisons)
    drawn = _remove_runs(sweep, ids("run"))
    sweep.remove("schedule", "schedules", name=schedules)
    sweep.remove("job", subject=suite, kind=["import", "infer", "generate", "improve"])
    falls = [f"fall {first}" for (first,) in sweep.rows("fall", "first", suite=suite)]
    counted = {"trace": "traces", "incident": "incidents", "draft": "drafts"}
    for owned in schema.owned_by_a_suite():
        sweep.remove(owned.name, counted.get(owned.name), suite=suite)
    sweep.remove("suite", "suites", name=suite)
    own = {f"backfill {suite}", f"live {suite}", *falls, *(f"job {name}" for name in schedules)}
    for (cause,) in sweep.rows("alert", "cause", resolved_at=None) if sweep.for_real else ():
        if cause in own or cause.startswith(f"gate [{json.dumps(suite)},"):
            alerts.resolve_in(sweep.session, cause)
    return {"releases": releases, "comparisons": comparisons, "schedules": schedules} | drawn


BY_KIND: dict[str, Callable[[Sweep, str], Depends]] = {
    "run": delete_run,
    "suite": delete_suite,
    "audit": delete_audit_set,
    "comparison": delete_comparison,
}


def _remove_comparisons(sweep: Sweep, comparisons: Sequence[str]) -> None:
    for some in batches(comparisons):
        sweep.remove("preference", comparison=some)
        sweep.remove("job", subject=some)
        sweep.remove("comparison", "comparisons", id=some)


def _remove_runs(sweep: Sweep, runs: Sequence[str]) -> Depends:
    """An audit set that was drawn from one has copies of its answers, and stays."""
    drawn = []
    for some in batches(runs):
        for row in sweep.rows("audit", "name", run=some):
            sweep.change("audit", row, run=None)
            drawn.append(row.name)
        for table in ("score", "case_scores", "note"):
            sweep.remove(table, run=some)
        sweep.remove("sample", "answers", run=some)
        sweep.remove("acceptance", baseline_run=some)
        sweep.remove("job", subject=some)
        sweep.remove("run", "runs", id=some)
    sweep.stays["audit sets"] += len(drawn)
    return {"audit sets": drawn}
