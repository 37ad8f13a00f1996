"""Schedules."""

from datetime import datetime
from typing import Any

from sqlmodel import col, delete, select, update

from slicewatch.store import audit_log
from slicewatch.store.bulk import insert_new
from slicewatch.store.database import Store
from slicewatch.store.schema.server import ScheduleRow


def every(store: Store) -> list[ScheduleRow]:
    """Calibrations first, since gates rest on them."""
    return store.rows(select(ScheduleRow).order_by(ScheduleRow.kind, ScheduleRow.name))


def put(store: Store, row: ScheduleRow) -> None:
    with store.writing() as session:
        if old := session.get(ScheduleRow, row.name):
            last = {"last_at", "last_status", "last_outcome"}
            row.sqlmodel_update(old.model_dump(include=last))
        session.merge(row)
        audit_log.note_setting(session, "schedule", row.name, "Saved")


def add_default(store: Store, row: ScheduleRow) -> None:
    with store.writing("anyone") as session:
        insert_new(session, ScheduleRow, [row.model_dump()])


def claim(store: Store, row: ScheduleRow, started: datetime, next_at: datetime) -> bool:
    """False if another process has taken this turn."""
    turn = col(ScheduleRow.name) == row.name, col(ScheduleRow.next_at) == row.next_at
    values = {"next_at": next_at, "last_at": started, "last_status": "running", "last_outcome": ""}
    with store.writing() as session:
        taken = session.connection().execute(update(ScheduleRow).where(*turn).values(values))
        return taken.rowcount == 1


def change(store: Store, name: str, /, **values: Any) -> None:
    with store.writing() as session:
        session.exec(update(ScheduleRow).where(col(ScheduleRow.name) == name).values(**values))


def remove(store: Store, name: str) -> None:
    with store.writing() as session:
        session.exec(delete(ScheduleRow).where(col(ScheduleRow.name) == name))
        audit_log.note_setting(session, "schedule", name, "Removed")
