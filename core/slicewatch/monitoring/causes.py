"""What opens an alert, and what resolves it. A retirement opens its own, as it is stored."""

import json

from slicewatch.judges import roster
from slicewatch.model.actor import writes
from slicewatch.model.errors import NotFound, remedy
from slicewatch.model.release import Release
from slicewatch.model.run import MAIN_LINE, GitFilter
from slicewatch.monitoring.latest import SEARCHED, deciding
from slicewatch.store import alerts, releases, runs, suites
from slicewatch.store.database import Store
from slicewatch.traces.traffic import Coverage, coverage

#: The page on which each kind of alert is mended. A cause starts with its kind.
PAGES = {
    "retired": "calibration",
    "stale": "calibration",
    "gate": "releases",
    "backfill": "traces",
    "job": "settings",
}


def after_scheduled_gate(store: Store, release: Release) -> None:
    """A gate on a branch has alerts of its own, and so neither opens nor ends the main line's."""
    git, target = release.git, release.candidate.target
    aside = [git.branch or "a detached head"] if git and not git.main_line else []
    if release.verdict == "pass":
        return _resolve_gates(store)
    said = f"The scheduled gate of {release.suite} stopped {' on '.join([target, *aside])}. "
    cause = "gate " + json.dumps([release.suite, target, *aside])
    was_held = (
        each.message.startswith(said + "Held")
        for each in alerts.open_alerts(store)
        if each.cause == cause
    )
    if release.verdict == "block" and any(was_held):  # that is news, though an alert is open
        cause = "gate " + json.dumps([release.suite, target, *(aside or [MAIN_LINE]), "block"])
    return alerts.settle(store, cause, f"{said}{release.headline} ({release.release})")


def after_coverage_check(store: Store, found: Coverage) -> None:
    due = f"{found.suite}: {found.headline}" if found.due else None
    alerts.settle(store, f"backfill {found.suite}", due)


def review(store: Store) -> None:
    """Opens an alert for each stale judge, and resolves those whose cause has cleared."""
    for name, versions in roster.versions(store).items():
        stale = roster.trust_in(store, versions[-1].sha).state == "stale"
        said = f'The judge "{name}" is stale, so its gates hold. Calibrate it again.'
        alerts.settle(store, f"stale {name}", said if stale else None)
    for alert in alerts.open_alerts(store):
        kind, _, subject = alert.cause.partition(" ")
        if kind == "backfill":
            after_coverage_check(store, coverage(store, suites.current(store, subject)))
    _resolve_gates(store)


@writes
def dismiss(store: Store, number: int) -> None:
    """For a cause that won't clear by itself, such as a retired judge that nothing uses."""
    known = {alert.id: alert.cause for alert in alerts.open_alerts(store)}
    if number not in known:
        raise NotFound(f"Alert {number} is not open.", remedy("see", command="alerts list"))
    alerts.settle(store, known[number], None)


def _resolve_gates(store: Store) -> None:
    for alert in alerts.open_alerts(store):
        kind, _, subject = alert.cause.partition(" ")
        if kind == "gate" and _has_passed(store, *json.loads(subject)[:3]):
            alerts.settle(store, alert.cause, None)


def _has_passed(store: Store, suite: str, target: str, branch: str = MAIN_LINE) -> bool:
    """Whether the target's latest release passed, whoever gated it, or was overridden."""
    lines = releases.newest_first(store, suite, limit=SEARCHED, at=GitFilter(branch))
    last = deciding(store, [e for e in lines if runs.get(store, e.candidate_run).target == target])
    return last is not None and (last.verdict == "pass" or bool(last.overridden))
