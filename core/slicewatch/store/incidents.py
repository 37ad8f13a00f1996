"""Incidents."""

from sqlmodel import col, delete, select

from slicewatch.model.actor import reads, writes
from slicewatch.model.errors import InputError, remedy
from slicewatch.model.phrases import one_line
from slicewatch.store.database import Store
from slicewatch.store.schema.traces import IncidentRow


def put(store: Store, incident: IncidentRow) -> None:
    with store.writing() as session:
        session.merge(incident)


@reads
def get(store: Store, incident: str) -> IncidentRow:
    with store.reading() as session:
        if row := session.get(IncidentRow, incident):
            return row
    raise InputError(
        f'There is no incident "{one_line(incident, 60)}".', remedy("see", command="incidents list")
    )


@writes
def remove(store: Store, incident: str) -> None:
    """The case that it has left stays in the suite."""
    get(store, incident)
    with store.writing() as session:
        session.exec(delete(IncidentRow).where(col(IncidentRow.id) == incident))


def newest_first(store: Store, suite: str) -> list[IncidentRow]:
    query = select(IncidentRow).where(IncidentRow.suite == suite)
    with store.reading() as session:
        return list(session.exec(query.order_by(col(IncidentRow.created_at).desc())))
