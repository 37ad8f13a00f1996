"""Comparisons, their rankings, and a judge's preferences in them."""

import re
import secrets
from collections.abc import Collection, Mapping
from functools import cache
from typing import Any

from pydantic import TypeAdapter
from sqlalchemy import select as select_columns
from sqlmodel import col, select, update

from slicewatch._util.bulk import batches
from slicewatch._util.texts import whole_characters
from slicewatch.model.actor import reads
from slicewatch.model.comparison import Comparison, Ranking
from slicewatch.model.errors import NotFound
from slicewatch.model.judge import PairVerdict
from slicewatch.model.phrases import one_line
from slicewatch.store.bulk import insert_or_update
from slicewatch.store.database import Store
from slicewatch.store.schema.curation import ComparisonRow, PreferenceRow

#: A case, and the positions of two entries.
PairKey = tuple[str, int, int]
_adapter = cache(TypeAdapter)


def new_id() -> str:
    return f"cmp-{secrets.token_hex(5)}"


def is_an_id(name: str) -> bool:
    return bool(re.fullmatch(r"cmp-[0-9a-f]{10}", name))


def add(store: Store, comparison: Comparison) -> None:
    row = ComparisonRow(
        id=comparison.comparison,
        suite=comparison.suite,
        created_at=comparison.created_at,
        document=_adapter(Comparison).dump_python(comparison, mode="json"),
    )
    with store.writing() as session:
        session.add(row)


@reads
def get(store: Store, comparison: str) -> Comparison:
    found: Comparison = _adapter(Comparison).validate_python(_row(store, comparison).document)
    return found


def ranking(store: Store, comparison: str) -> Ranking | None:
    document = _row(store, comparison).ranking
    return _adapter(Ranking).validate_python(document) if document else None


def keep_ranking(store: Store, found: Ranking) -> None:
    change = update(ComparisonRow).where(col(ComparisonRow.id) == found.comparison)
    with store.writing() as session:
        session.exec(change.values(ranking=found.to_dict()))


@reads
def newest_first(store: Store, suite: str | None = None, limit: int = 200) -> list[Comparison]:
    query = select(ComparisonRow.document).order_by(col(ComparisonRow.created_at).desc())
    query = query.where(ComparisonRow.suite == suite) if suite else query
    return list(map(_adapter(Comparison).validate_python, store.rows(query.limit(limit))))


def add_verdicts(store: Store, comparison: str, verdicts: Mapping[PairKey, PairVerdict]) -> None:
    rows = [
        {"comparison": comparison, "case_id": case, "a": a, "b": b}
        | {
            "orders": " ".join(each.orders or ()),
            "reason": whole_characters(each.reason),
        }
        | {"longer_by": each.longer_by, "is_trivial": each.is_trivial}
        for (case, a, b), each in verdicts.items()
    ]
    with store.writing() as session:
        insert_or_update(session, PreferenceRow, rows)


def verdicts(
    store: Store, comparison: str, cases: Collection[str] | None = None
) -> dict[PairKey, PairVerdict]:
    table: Any = PreferenceRow.__table__  # type: ignore[attr-defined]
    query = select_columns(table).where(table.c.comparison == comparison)
    queries = (
        [query] if cases is None else [query.where(table.c.case_id.in_(i)) for i in batches(cases)]
    )
    with store.reading() as session:
        return {
            (row.case_id, row.a, row.b): PairVerdict(
                tuple(row.orders.split()) or None, row.reason, row.longer_by, row.is_trivial
            )
            for each in queries
            for row in session.connection().execute(each)
        }


def _row(store: Store, comparison: str) -> ComparisonRow:
    if row := store.row(ComparisonRow, comparison):
        return row
    raise NotFound(f'There is no comparison "{one_line(comparison, 60)}" in {store.location}.')
