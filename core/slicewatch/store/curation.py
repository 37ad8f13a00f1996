"""People's notes on samples, and drafts of cases that wait for a person."""

from collections.abc import Collection, Iterable

from sqlalchemy import delete
from sqlmodel import col, select, update

from slicewatch._util.bulk import batches
from slicewatch.clock import now
from slicewatch.model.actor import reads
from slicewatch.model.curation import Draft, Note
from slicewatch.store.bulk import insert_new
from slicewatch.store.database import Store
from slicewatch.store.schema.curation import DraftRow, NoteRow
from slicewatch.store.schema.runs import RunRow


def put_note(store: Store, run: str, case: str, repeat: int, **changes: str) -> None:
    """`changes` are its category, its note or both. With neither left, it is gone."""
    with store.writing() as session:
        old = session.get(NoteRow, (run, case, repeat))
        said = {"category": old.category if old else "", "note": old.note if old else ""} | changes
        if any(said.values()):
            own = {"run": run, "case_id": case, "repeat": repeat, "author": store.actor.name}
            session.merge(NoteRow.model_validate(own | said | {"changed_at": now()}))
        elif old:
            session.delete(old)


@reads
def notes_of(store: Store, suite: str) -> list[Note]:
    """Oldest run first."""
    query = select(NoteRow).join(RunRow).where(RunRow.suite == suite)
    query = query.order_by(col(RunRow.created_at), col(NoteRow.changed_at))
    return [
        Note(case=row.case_id, **row.model_dump(exclude={"case_id"})) for row in store.rows(query)
    ]


def add_drafts(store: Store, suite: str, drafts: Iterable[Draft]) -> None:
    shared = {"suite": suite, "is_rejected": False, "created_at": now()}
    with store.writing() as session:
        insert_new(session, DraftRow, [vars(each) | shared for each in drafts])


@reads
def drafts_of(store: Store, suite: str, *, rejected_too: bool = False) -> list[Draft]:
    query = select(DraftRow).where(DraftRow.suite == suite)
    rows = store.rows(query.order_by(col(DraftRow.created_at), col(DraftRow.id)))
    return [Draft(r.id, r.origin, r.cells) for r in rows if rejected_too or not r.is_rejected]


def close_drafts(store: Store, suite: str, ids: Collection[str], *, rejected: bool) -> None:
    change = update(DraftRow).values(is_rejected=True) if rejected else delete(DraftRow)
    with store.writing() as session:
        for some in batches(ids):
            session.exec(change.where(col(DraftRow.suite) == suite, col(DraftRow.id).in_(some)))
