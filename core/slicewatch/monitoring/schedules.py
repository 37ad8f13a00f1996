"""When jobs are due. Times are cron expressions, in UTC."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Literal, get_args

from cronsim import CronSim, CronSimError

from slicewatch.baselines.importing import ImportedBaseline
from slicewatch.baselines.pins import pinned_run
from slicewatch.clock import now
from slicewatch.gate.layers import checked_layer
from slicewatch.judges import roster
from slicewatch.model.actor import reads, writes
from slicewatch.model.erasure import THE_STORE, checked_keep_days
from slicewatch.model.errors import InputError, NotFound, remedy
from slicewatch.model.phrases import one_line, suggest
from slicewatch.store import alerts, judges, schedules
from slicewatch.store.database import Store
from slicewatch.store.schema.judges import CalibrationRow
from slicewatch.store.schema.server import ScheduleRow
from slicewatch.suites.sources import stored_suite

Kind = Literal["calibrate", "gate", "coverage", "prune"]
KINDS: tuple[Kind, ...] = get_args(Kind)
USUAL_TIMES = {
    "calibrate": "0 1 * * MON",
    "gate": "0 2 * * *",
    "coverage": "0 6 * * *",
    "prune": "0 4 * * *",
}
_DAYS = ("MON", "TUE", "WED", "THU", "FRI", "SAT", "SUN")
_CRON_FIELDS = 5


@writes
def every(store: Store) -> list[ScheduleRow]:
    """A judge's first calibration starts a weekly one, at that time of the week."""
    known = {row.subject for row in schedules.every(store) if row.kind == "calibrate"}
    for judge, row in last_calibrations(store).items():
        if judge not in known:
            at = row.created_at.astimezone(UTC)
            weekly = f"{at.minute} {at.hour} * * {_DAYS[at.weekday()]}"
            schedules.add_default(store, _row("calibrate", judge, weekly, {}, since=at))
    return schedules.every(store)


@reads
def last_calibrations(store: Store) -> dict[str, CalibrationRow]:
    """The last that decided, of each judge that can be called."""
    return {
        row.judge: row
        for row in reversed(judges.calibrations(store, whole=False))
        if row.state != "undecided" and row.judge_sha != roster.recorded_sha(row.judge)
    }


@writes
def save(
    store: Store,
    kind: str,
    subject: str,
    cron: str | None = None,
    *,
    target: str | None = None,
    layer: str | None = None,
    keep_days: int | None = None,
    baseline: Path | None = None,
) -> ScheduleRow:
    """`subject` is a judge, or a stored suite. What is None stays as its old schedule has it."""
    options: dict[str, str] = {}
    same = (row for row in every(store) if row.kind == kind and subject in ("", row.subject))
    for old in (row for row in same if row.options.get("target") == target):
        cron, layer = cron or old.cron, layer or old.options.get("layer")
        baseline = baseline or (Path(file) if (file := old.options.get("baseline")) else None)
        keep_days = (
            int(old.options["keep_days"]) if keep_days is None and kind == "prune" else keep_days
        )
    if kind not in KINDS:
        raise InputError(f'There is no job "{kind}". {suggest(kind, KINDS, "Jobs")}')
    if kind == "calibrate" and subject not in (calibrated := last_calibrations(store)):
        advice = suggest(subject, calibrated, "Calibrated judges")
        raise InputError(f'Calibrate "{subject}" once yourself first. {advice}')
    if kind == "prune":
        if keep_days is None:
            raise InputError("Say how many days to keep.", remedy("give", option="keep-days"))
        subject, options = THE_STORE, {"keep_days": str(checked_keep_days(keep_days))}
    elif kind != "calibrate":
        suite = (source := stored_suite(store, subject)).suite
    if kind == "gate":
        if not target:
            advice = suggest("", suite.definition.targets, "Targets")
            raise InputError(f"Name the target to gate. {advice}", remedy("give", option="target"))
        suite.target(target)
        options = {"target": target, "layer": checked_layer(layer or "full")}
        if baseline:
            options["baseline"] = str(ImportedBaseline(baseline.absolute(), source).path)
        else:
            pinned_run(store, subject)
    row = _row(kind, subject, " ".join((cron or USUAL_TIMES[kind]).split()), options, now())
    schedules.put(store, row)
    return row


@writes
def switch(store: Store, name: str, *, on: bool) -> None:
    schedules.change(store, name, enabled=on, next_at=next_after(find(store, name).cron, now()))


@writes
def remove(store: Store, name: str) -> None:
    """A calibration is only switched off, since it would come back by default."""
    if find(store, name).kind == "calibrate":
        switch(store, name, on=False)
    else:
        schedules.remove(store, name)
    alerts.settle(store, f"job {name}", None)


def find(store: Store, name: str) -> ScheduleRow:
    known = {row.name: row for row in every(store)}
    if name not in known:
        raise NotFound(f'There is no schedule "{name}". {suggest(name, known, "Schedules")}')
    return known[name]


def name_of(kind: str, subject: str, target: str | None) -> str:
    return ":".join(filter(None, (kind, subject, target)))


def next_after(cron: str, moment: datetime) -> datetime:
    try:
        if len(cron.split()) != _CRON_FIELDS:
            raise CronSimError("it needs five fields")
        return next(CronSim(cron, moment.astimezone(UTC)))
    except (CronSimError, StopIteration) as error:
        raise InputError(
            f'"{one_line(cron, 40)}" is no cron time ({str(error).lower() or "it never comes"}). '
            'Write minute, hour, day, month and weekday, as in "0 2 * * *" for 02:00 UTC.'
        ) from None


def _row(
    kind: str, subject: str, cron: str, options: dict[str, str], since: datetime
) -> ScheduleRow:
    name, next_at = name_of(kind, subject, options.get("target")), next_after(cron, since)
    return ScheduleRow(
        name=name, kind=kind, subject=subject, cron=cron, options=options, next_at=next_at
    )
