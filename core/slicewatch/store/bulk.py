"""Rows read and written without the ORM, whose bookkeeping costs more than a simple statement."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from operator import add
from typing import Any, TypeVar

from sqlalchemy import Connection, bindparam, select
from sqlalchemy.dialects import sqlite
from sqlalchemy.orm import class_mapper, make_transient_to_detached
from sqlmodel import Session, SQLModel

Values = Mapping[str, Any]
Row = TypeVar("Row", bound=SQLModel)


def row_at(connection: Connection, table: type[Row], key: str) -> Row | None:
    """By its primary key, as a session that has since been closed would have given it."""
    if (found := connection.execute(_by_key(table), {"key": key}).first()) is None:
        return None
    row: Row = class_mapper(table).class_manager.new_instance()
    vars(row).update(zip(found._fields, found, strict=True))
    make_transient_to_detached(row)
    return row


@cache
def _by_key(table: Any) -> Any:
    (key,) = table.__table__.primary_key
    return select(table.__table__).where(key == bindparam("key"))


def insert_or_update(session: Session, table: Any, rows: Sequence[Values]) -> None:
    _insert_or(session, table, rows, lambda _, new: new)


def insert_or_add(session: Session, table: Any, rows: Sequence[Values]) -> None:
    _insert_or(session, table, rows, add)


def _insert_or(
    session: Session, table: Any, rows: Sequence[Values], merged: Callable[[Any, Any], Any]
) -> None:
    if rows:
        statement, keys = (
            _insert(session, table),
            [column.name for column in table.__table__.primary_key],
        )
        old, new = table.__table__.c, statement.excluded
        values = {name: merged(old[name], new[name]) for name in rows[0] if name not in keys}
        session.connection().execute(
            statement.on_conflict_do_update(index_elements=keys, set_=values), rows
        )


def insert_new(session: Session, table: type[SQLModel], rows: Sequence[Values]) -> None:
    """Rows whose key is already there are left as they are."""
    if rows:
        session.connection().execute(_insert(session, table).on_conflict_do_nothing(), rows)


def _insert(session: Session, table: Any) -> Any:
    if session.get_bind().dialect.name == "sqlite":
        return sqlite.insert(table)
    from sqlalchemy.dialects import postgresql

    return postgresql.insert(table)
