"""Samples and their scores."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from sqlalchemy import bindparam, func
from sqlalchemy import select as select_columns
from sqlmodel import col, delete, or_, select, update

from slicewatch.store.bulk import Values, batches, insert_new, insert_or_update
from slicewatch.store.database import Store
from slicewatch.store.schema import SampleRow, ScoreRow

SampleKey = tuple[str, int]


class Measured(NamedTuple):
    """A sample without its texts."""

    case_id: str
    repeat: int
    outcome: str
    latency_ms: float | None
    input_tokens: int | None
    output_tokens: int | None
    cost: float | None


class Mark(NamedTuple):
    """A score without its reason."""

    case_id: str
    repeat: int
    dimension: str
    ruler: str
    value: float | None
    passed: bool | None


def add(store: Store, samples: Sequence[Values]) -> None:
    with store.writing() as session:
        insert_new(session, SampleRow, samples)


def add_scores(store: Store, scores: Sequence[Values], outcomes: Sequence[Values]) -> None:
    """`outcomes` hold `of_run`, `of_case`, `of_repeat` and the sample's new values."""
    settle = update(SampleRow).where(
        col(SampleRow.run) == bindparam("of_run"),
        col(SampleRow.case_id) == bindparam("of_case"),
        col(SampleRow.repeat) == bindparam("of_repeat"),
    )
    with store.writing() as session:
        insert_or_update(session, ScoreRow, scores)
        if outcomes:
            session.connection().execute(settle, outcomes)


def forget_errors(store: Store, run: str) -> None:
    with store.writing() as session:
        session.exec(
            delete(SampleRow).where(col(SampleRow.run) == run, col(SampleRow.outcome) == "error")
        )


def outcome_counts(store: Store, run: str) -> dict[str, int]:
    query = select(SampleRow.outcome, func.count()).where(SampleRow.run == run)
    with store.reading() as session:
        return dict(session.exec(query.group_by(SampleRow.outcome)).all())


class CaseResult(NamedTuple):
    """One case's samples of one outcome in one run."""

    case_id: str
    outcome: str
    samples: int
    scored: int
    score_sum: float | None


def case_results(store: Store, run: str, cases: Collection[str] | None = None) -> list[CaseResult]:
    score, keys = col(SampleRow.task_score), (col(SampleRow.case_id), col(SampleRow.outcome))
    query = select_columns(*keys, func.count(), func.count(score), func.sum(score))
    query = query.where(col(SampleRow.run) == run).group_by(*keys)
    queries = (
        [query] if cases is None else [query.where(keys[0].in_(ids)) for ids in batches(cases)]
    )
    with store.reading() as session:
        return [CaseResult(*row) for each in queries for row in session.connection().execute(each)]


def commonest_error(store: Store, run: str) -> str | None:
    query = select(SampleRow.error).where(SampleRow.run == run, SampleRow.outcome == "error")
    with store.reading() as session:
        return session.exec(query.group_by(SampleRow.error).order_by(func.count().desc())).first()


def measured(store: Store, run: str) -> list[Measured]:
    return [Measured(*row) for row in _columns(store, SampleRow, Measured._fields, run)]


def marks(store: Store, run: str) -> list[Mark]:
    return [Mark(*row) for row in _columns(store, ScoreRow, Mark._fields, run)]


def _columns(store: Store, table: Any, names: Sequence[str], run: str) -> Sequence[Any]:
    query = select_columns(*(getattr(table, name) for name in names)).where(table.run == run)
    with store.reading() as session:
        return session.connection().execute(query).all()


def matching(store: Store, run: str, text: str) -> set[SampleKey]:
    """The samples whose output or error holds `text`."""
    query = select(SampleRow.case_id, SampleRow.repeat).where(
        SampleRow.run == run,
        or_(
            col(SampleRow.output).icontains(text, autoescape=True),
            col(SampleRow.error).icontains(text, autoescape=True),
        ),
    )
    with store.reading() as session:
        return {(case, repeat) for case, repeat in session.exec(query)}


def of_cases(store: Store, run: str, cases: Collection[str]) -> list[SampleRow]:
    return _rows_of_cases(store, SampleRow, run, cases)


def scores_of_cases(store: Store, run: str, cases: Collection[str]) -> list[ScoreRow]:
    return _rows_of_cases(store, ScoreRow, run, cases)


def _rows_of_cases(store: Store, table: Any, run: str, cases: Collection[str]) -> list[Any]:
    """Plain rows with the table's attributes, which cost far less than model objects."""
    query = select_columns(table.__table__).where(table.run == run)
    with store.reading() as session:
        execute = session.connection().execute
        return [
            row for ids in batches(cases) for row in execute(query.where(table.case_id.in_(ids)))
        ]
