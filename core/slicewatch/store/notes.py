"""People's notes on samples."""

from sqlmodel import col, select

from slicewatch.clock import now
from slicewatch.model.curation import Note
from slicewatch.store.database import Store
from slicewatch.store.schema.curation import NoteRow
from slicewatch.store.schema.runs import RunRow


def put(store: Store, run: str, case: str, repeat: int, **changes: str) -> None:
    """`changes` are its category, its note or both. With neither left, it is gone."""
    with store.writing() as session:
        old = session.get(NoteRow, (run, case, repeat))
        said = {"category": old.category if old else "", "note": old.note if old else ""} | changes
        if any(said.values()):
            session.merge(
                NoteRow(
                    run=run,
                    case_id=case,
                    repeat=repeat,
                    category=said["category"],
                    note=said["note"],
                    author=store.actor.name,
                    changed_at=now(),
                )
            )
        elif old:
            session.delete(old)


def of_suite(store: Store, suite: str) -> list[Note]:
    """Oldest run first."""
    query = select(NoteRow).join(RunRow).where(RunRow.suite == suite)
    query = query.order_by(col(RunRow.created_at), col(NoteRow.changed_at))
    with store.reading() as session:
        return [
            Note(case=row.case_id, **row.model_dump(exclude={"case_id"}))
            for row in session.exec(query)
        ]
