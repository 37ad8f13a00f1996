"""One pass over a store that changes it or only counts."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from sqlalchemy import Table, func, select
from sqlmodel import Session

from slicewatch.model.erasure import Erasure
from slicewatch.store import damage, schema
from slicewatch.store.database import Store
from slicewatch.store.packing import DamagedValue

OnStep = Callable[[int, int], None]


class Sweep:
    def __init__(self, store: Store, session: Session, *, for_real: bool) -> None:
        self.store, self.session, self.for_real = store, session, for_real
        self.execute = session.connection().execute
        self.goes, self.stays = Counter[str](), Counter[str]()
        self.damaged: list[str] = []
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

    def give_up(self, damaged: Sequence[damage.DamagedRow]) -> None:
        """Also in a preview, which could not read on otherwise, and is rolled back."""
        whole = (
            ("run", "suite_version"),
            ("revision", "version"),
            ("audit", "sheet"),
            ("freeze", "sha"),
        )
        for row in damaged:
            table = self.table(row.table)
            if row.table == "version" and any(
                self.rows(t, c, **{c: row.key["sha"]}) for t, c in whole
            ):
                raise DamagedValue  # nothing that rests on a suite or an audit set could be found
            change = table.update().values(row.blank) if row.blank else table.delete()
            self.execute(change.where(*self._where(table, row.key)))
            self.goes["damaged rows"] += 1
            self.damaged.append(str(row))

    def result(self, **more: Any) -> Erasure:
        return Erasure(
            done=self.for_real,
            goes=dict(+self.goes),
            stays=dict(+self.stays),
            damaged=tuple(self.damaged),
            **more,
        )

    @staticmethod
    def _where(table: Table, equal: dict[str, Any]) -> list[Any]:
        return [
            table.c[name].in_(value) if isinstance(value, list) else table.c[name] == value
            for name, value in equal.items()
        ]


@contextmanager
def sweeping(store: Store, *, for_real: bool, gives_up_damage: bool = False) -> Iterator[Sweep]:
    """A damaged value can't be searched, and may hold what is to go. So it can go too."""
    store.actor.require("admin")
    damaged = damage.found_in(store.file) if gives_up_damage else []
    with store.writing() if for_real or damaged else store.reading() as session:
        sweep = Sweep(store, session, for_real=for_real)
        sweep.give_up(damaged)
        yield sweep
        if not for_real:
            session.rollback()
