"""Long texts are kept compressed in SQLite, whose columns take bytes in the place of text.

PostgreSQL compresses long values by itself, so there these types are plain.
"""

import json
import zlib
from typing import Any

from sqlalchemy import JSON, Dialect, String, TypeDecorator
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.functions import FunctionElement

_FEWEST_CHARACTERS = 256


class DamagedValue(Exception):
    """A compressed value that no longer unpacks."""


def packed(text: Any) -> Any:
    is_long = isinstance(text, str) and len(text) >= _FEWEST_CHARACTERS
    return zlib.compress(text.encode()) if is_long else text


def unpacked(stored: Any) -> Any:
    try:
        return zlib.decompress(stored).decode() if isinstance(stored, bytes) else stored
    except (zlib.error, UnicodeDecodeError):
        raise DamagedValue from None


class PackedText(TypeDecorator[str]):
    impl, cache_ok = String, True

    def bind_processor(self, dialect: Dialect) -> Any:
        return packed if dialect.name == "sqlite" else None

    def result_processor(self, dialect: Dialect, coltype: object) -> Any:
        return unpacked if dialect.name == "sqlite" else None


class PackedJson(TypeDecorator[Any]):
    impl, cache_ok = JSON, True

    def bind_processor(self, dialect: Dialect) -> Any:
        if dialect.name != "sqlite":
            return super().bind_processor(dialect)
        return lambda document: packed(json.dumps(document))

    def result_processor(self, dialect: Dialect, coltype: object) -> Any:
        if dialect.name != "sqlite":
            return super().result_processor(dialect, coltype)
        return lambda stored: json.loads(unpacked(stored))


class PlainJson(FunctionElement[Any]):
    """A packed column as a query can look into it."""

    type, inherit_cache = JSON(), True


@compiles(PlainJson)
def _as_sql(element: Any, compiler: Any, **options: Any) -> str:
    column = compiler.process(element.clauses, **options)
    if compiler.dialect.name != "sqlite":
        return str(column)
    return f"(CASE typeof({column}) WHEN 'blob' THEN unpacked({column}) ELSE {column} END)"
