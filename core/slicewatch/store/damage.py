"""The compressed values that no longer unpack, which SQLite's own check does not see."""

import json
from collections.abc import Iterator
from contextlib import closing
from typing import Any, NamedTuple

from slicewatch.model.erasure import FORGOTTEN, FORGOTTEN_BY
from slicewatch.store import schema
from slicewatch.store.packing import DamagedValue, PackedJson, PackedText, unpacked
from slicewatch.store.sqlite_file import SqliteFile

#: What a row has in the place of all its packed values, once a damaged one is given up.
_BLANK: dict[str, dict[str, Any]] = {
    "sample": {"output": FORGOTTEN, "details": {"unscored": FORGOTTEN}},
    "score": {"reason": FORGOTTEN},
    "verdict": {"reason": FORGOTTEN},
    "version": {"body": json.dumps({"id": "damaged", FORGOTTEN_BY: "damage"}), "is_redacted": True},
}


class DamagedRow(NamedTuple):
    table: str
    key: dict[str, Any]

    def __str__(self) -> str:
        named = ", ".join(f"{name} {value}" for name, value in self.key.items())
        return f"the {self.table} with {named}"

    @property
    def blank(self) -> dict[str, Any] | None:
        """None if nothing of the row is worth keeping."""
        return _BLANK.get(self.table)


def found_in(file: SqliteFile | None) -> list[DamagedRow]:
    if file is None:  # PostgreSQL has checksums of its own
        return []
    with closing(file.connect()) as connection:
        return [row for table in schema.whole().sorted_tables for row in _in(connection, table)]


def _in(connection: Any, table: Any) -> Iterator[DamagedRow]:
    packed = [c.name for c in table.columns if isinstance(c.type, PackedText | PackedJson)]
    keys = [column.name for column in table.primary_key]
    columns = ", ".join(f'"{name}"' for name in (*keys, *packed))
    for row in connection.execute(f'SELECT {columns} FROM "{table.name}"') if packed else ():
        try:
            for value in row[len(keys) :]:
                unpacked(value)
        except DamagedValue:
            yield DamagedRow(table.name, dict(zip(keys, row, strict=False)))
