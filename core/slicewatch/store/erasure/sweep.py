"""One pass over a store that changes it, or only counts what it would change."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from sqlalchemy import Table, func, select
from sqlmodel import Session

from slicewatch.model.erasure import Erasure
from slicewatch.store import schema
from slicewatch.store.database import Store

OnStep = Callable[[int, int], None]


class Sweep:
    def __init__(self, store: Store, session: Session, *, for_real: bool) -> None:
        self.store, self.session, self.for_real = store, session, for_real
        self.execute = session.connection().execute
        self.goes, self.stays = Counter[str](), Counter[str]()
        self._tables = schema.whole().tables

    def table(self, name: str) -> Table:
        return self._tables[name]

    def rows(self, name: str, /, *columns: str, **equal: Any) -> Sequence[Any]:
        """With these columns, or with all. A list as a value means any of its values."""
        table = self.table(name)
        query = select(*(table.c[each] for each in columns)) if columns else select(table)
        return self.execute(query.where(*self._where(table, equal))).all()

    def each_row(self, name: str, *columns: str) -> Iterator[Any]:
        """For a table that may not fit in memory. It must not be changed meanwhile."""
        query = select(*(self.table(name).c[each] for each in columns))
        yield from self.execute(query.execution_options(yield_per=2_000))

    def change(self, name: str, row: Any, /, **values: Any) -> None:
        table = self.table(name)
        key = {column.name: getattr(row, column.name) for column in table.primary_key}
        self.write(table.update().where(*self._where(table, key)).values(**values))

    def remove(self, name: str, kind: str | None = None, /, *more: Any, **equal: Any) -> None:
        """`kind` is what the rows count as."""
        table = self.table(name)
        where = [*self._where(table, equal), *more]
        if kind:
            counting = select(func.count()).select_from(table).where(*where)
            self.goes[kind] += self.execute(counting).scalar_one()
        self.write(table.delete().where(*where))

    def write(self, statement: Any, rows: Sequence[Any] | None = None) -> None:
        if self.for_real and rows != []:
            self.execute(statement, rows)

    def result(self, **more: Any) -> Erasure:
        return Erasure(done=self.for_real, goes=dict(+self.goes), stays=dict(+self.stays), **more)

    @staticmethod
    def _where(table: Table, equal: dict[str, Any]) -> list[Any]:
        return [
            table.c[name].in_(value) if isinstance(value, list) else table.c[name] == value
            for name, value in equal.items()
        ]


@contextmanager
def sweeping(store: Store, *, for_real: bool) -> Iterator[Sweep]:
    store.actor.require("admin")
    with store.writing() if for_real else store.reading() as session:
        yield Sweep(store, session, for_real=for_real)
