"""Many rows at once, without building an object for each."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, TypeVar

from sqlalchemy.dialects.sqlite import insert
from sqlmodel import Session, SQLModel

Item = TypeVar("Item")
Values = Mapping[str, Any]


def batches(items: Iterable[Item], size: int = 500) -> Iterator[list[Item]]:
    remaining = iter(items)
    while batch := list(islice(remaining, size)):
        yield batch


def insert_new(session: Session, table: type[SQLModel], rows: Sequence[Values]) -> None:
    """Rows whose key is already there are left as they are."""
    if rows:
        session.connection().execute(insert(table).on_conflict_do_nothing(), rows)
