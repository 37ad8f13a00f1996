"""Deletes a run, a suite, an audit set or a comparison. Receipts and the audit log stay."""

import json
from collections.abc import Callable, Sequence

from slicewatch._util.bulk import batches
from slicewatch.store import alerts, schema
from slicewatch.store.erasure.documents import Documents, remove_audit_set
from slicewatch.store.erasure.sweep import Sweep

Depends = dict[str, list[str]]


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
    sweep.remove("job", kind="calibrate", subject=name)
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
    sweep.remove("job", subject=suite, kind=["import", "infer", "generate"])
    counted = {"trace": "traces", "incident": "incidents", "draft": "drafts"}
    for owned in schema.owned_by_a_suite():
        sweep.remove(owned.name, counted.get(owned.name), suite=suite)
    sweep.remove("suite", "suites", name=suite)
    own = {f"backfill {suite}", *(f"job {name}" for name in schedules)}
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
