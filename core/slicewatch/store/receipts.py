"""Receipts, in the order of their chain."""

from collections.abc import Iterator

from sqlmodel import Session, col, select, update

from slicewatch.model.errors import InputError, remedy
from slicewatch.store import releases
from slicewatch.store.database import Store
from slicewatch.store.schema.releases import ReceiptRow


def latest(session: Session) -> ReceiptRow | None:
    return session.exec(select(ReceiptRow).order_by(col(ReceiptRow.number).desc()).limit(1)).first()


def find(store: Store, release: str) -> ReceiptRow | None:
    return store.first(select(ReceiptRow).where(ReceiptRow.release == release))


def get(store: Store, release: str) -> ReceiptRow:
    if row := find(store, release):
        return row
    line = releases.get(store, release)
    raise InputError(
        f"{release} has no receipt. Deciding again gives one.",
        remedy(
            "decide_again", suite=line.suite, run=line.candidate_run, baseline=line.baseline_run
        ),
    )


def envelopes(store: Store) -> Iterator[str]:
    """Oldest first."""
    with store.reading() as session:
        yield from session.exec(select(ReceiptRow.envelope).order_by(col(ReceiptRow.number)))


def every(store: Store) -> list[ReceiptRow]:
    """Oldest first."""
    return store.rows(select(ReceiptRow).order_by(col(ReceiptRow.number)))


def set_timestamp(store: Store, release: str, token: bytes) -> None:
    with store.writing() as session:
        chosen = col(ReceiptRow.release) == release
        session.exec(update(ReceiptRow).where(chosen).values(timestamp=token))
