"""Samples and their scores, also packed by case so that a trend reads no sample."""

import json
import struct
from collections import Counter, defaultdict, namedtuple
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cache, partial
from operator import itemgetter
from sys import intern
from typing import Any, NamedTuple

from sqlalchemy import Text, bindparam, cast, func, tuple_
from sqlalchemy import select as select_columns
from sqlalchemy.orm import aliased
from sqlmodel import col, delete, select, update

from slicewatch._util.bulk import batches
from slicewatch._util.texts import comparable
from slicewatch.model.hashing import Version
from slicewatch.model.run import Mark, MeanUsage, Measured, SampleKey
from slicewatch.store import versions
from slicewatch.store.bulk import Values, insert_new, insert_or_update
from slicewatch.store.database import Store
from slicewatch.store.packing import PlainJson
from slicewatch.store.schema.runs import CaseScoresRow, RunRow, SampleRow, ScoreRow

_DETAILS = PlainJson(col(SampleRow.details))
_AS_A_TUPLE = itemgetter(slice(None))
_SAME_ANSWER = ("case_id", "repeat", "created_at")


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


def forget_errors(store: Store, run: str, keep: Callable[[str, int], bool]) -> None:
    forget = delete(SampleRow).where(
        col(SampleRow.run) == run,
        col(SampleRow.case_id) == bindparam("of_case"),
        col(SampleRow.repeat) == bindparam("of_repeat"),
    )
    errors = [key for key in keys(store, run, "error") if not keep(*key)]
    if errors:
        with store.writing() as session:
            rows = [{"of_case": case, "of_repeat": repeat} for case, repeat in errors]
            session.connection().execute(forget, rows)


def forget(store: Store, run: str, keys: Sequence[SampleKey]) -> None:
    """With their scores."""
    with store.writing() as session:
        for table in (ScoreRow, SampleRow):
            for some in batches(keys, 200):
                named = tuple_(col(table.case_id), col(table.repeat)).in_(some)
                session.exec(delete(table).where(col(table.run) == run, named))


def keys(store: Store, run: str, outcome: str | None = None) -> list[SampleKey]:
    query = select(SampleRow.case_id, SampleRow.repeat).where(SampleRow.run == run)
    query = query.where(SampleRow.outcome == outcome) if outcome else query
    with store.reading() as session:
        return [(case, repeat) for case, repeat in session.connection().execute(query)]


def cases_of(store: Store, run: str, outcome: str | None = None) -> set[str]:
    """Those that have a sample, or one of this outcome."""
    return {case for case, _ in keys(store, run, outcome)}


def mean_usage(store: Store, run: str) -> MeanUsage | None:
    """None if the run has no answer."""
    means = (func.avg(getattr(SampleRow, name)) for name in MeanUsage._fields)
    query = select_columns(func.count(), *means)
    query = query.where(col(SampleRow.run) == run, col(SampleRow.outcome) != "error")
    with store.reading() as session:
        answers, *found = session.connection().execute(query).one()
    return MeanUsage(*(each and float(each) for each in found)) if answers else None


def served_by(store: Store, run: str) -> set[tuple[str | None, str | None]]:
    """The model names and fingerprints that the provider gave."""
    said = (_DETAILS[name].as_string() for name in ("served_model", "fingerprint"))
    query = select_columns(*said).distinct()
    query = query.where(col(SampleRow.run) == run, col(SampleRow.outcome) != "error")
    with store.reading() as session:
        return {(model, mark) for model, mark in session.connection().execute(query)}


def reused_count(store: Store, run: str) -> int:
    origin = _DETAILS["reused_from"].as_string()
    with store.reading() as session:
        return session.exec(select(func.count(origin)).where(SampleRow.run == run)).one()


def reused_from(store: Store, run: str, source: str) -> bool:
    """Whether a run has an answer that is also the source's."""
    other = aliased(SampleRow)
    same = (getattr(other, name) == getattr(SampleRow, name) for name in _SAME_ANSWER)
    query = select(SampleRow.repeat).where(SampleRow.run == run, other.run == source, *same)
    return store.first(query.limit(1)) is not None


def outcome_counts(store: Store, run: str) -> dict[str, int]:
    query = select(SampleRow.outcome, func.count()).where(SampleRow.run == run)
    return dict(store.rows(query.group_by(SampleRow.outcome)))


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
    queries = _by_cases(query, keys[0], cases)
    with store.reading() as session:
        return [CaseResult(*row) for each in queries for row in session.connection().execute(each)]


def outcomes_by_case(store: Store, run: str) -> dict[str, Counter[str]]:
    """How many of each case's samples have each outcome."""
    keys = col(SampleRow.case_id), col(SampleRow.outcome)
    query = select_columns(*keys, func.count()).where(col(SampleRow.run) == run).group_by(*keys)
    found: defaultdict[str, Counter[str]] = defaultdict(Counter)
    with store.reading() as session:
        for case, outcome, number in session.connection().execute(query).all():
            found[case][outcome] = number
    return dict(found)


def means_by_case(store: Store, run: str, column: str) -> dict[str, float]:
    case, figure = col(SampleRow.case_id), getattr(SampleRow, column)
    query = select_columns(case, func.avg(figure)).where(col(SampleRow.run) == run)
    with store.reading() as session:
        found = session.connection().execute(query.where(figure.is_not(None)).group_by(case))
        return {case: float(value) for case, value in found.all()}


def mean_scores(store: Store, run: str, dimension: str) -> list[Any]:
    """A case, a ruler, and the mean of their scores."""
    keys, value = (col(ScoreRow.case_id), col(ScoreRow.ruler)), col(ScoreRow.value)
    query = select_columns(*keys, func.avg(value)).group_by(*keys)
    query = query.where(col(ScoreRow.run) == run, col(ScoreRow.dimension) == dimension)
    with store.reading() as session:
        return list(session.connection().execute(query.where(value.is_not(None))).all())


def task_totals(store: Store, run: str) -> list[Any]:
    """Each scored case with the sum of its task scores and their number."""
    case, score = col(SampleRow.case_id), col(SampleRow.task_score)
    query = select_columns(case, func.sum(score), func.count()).group_by(case).order_by(case)
    query = query.where(col(SampleRow.run) == run, score.is_not(None))
    with store.reading() as session:
        return list(session.connection().execute(query))


def commonest_error(store: Store, run: str) -> str | None:
    query = select(SampleRow.error).where(SampleRow.run == run, SampleRow.outcome == "error")
    with store.reading() as session:
        return session.exec(query.group_by(SampleRow.error).order_by(func.count().desc())).first()


def measured(store: Store, run: str, cases: Collection[str] | None = None) -> list[Measured]:
    """Equal names are one string, here and in `marks`, since a whole run is held at once."""
    rows = _columns(store, SampleRow, Measured._fields, run, cases)
    return [Measured._make((intern(row[0]), row[1], intern(row[2]), *row[3:])) for row in rows]


def marks(store: Store, run: str, cases: Collection[str] | None = None) -> list[Mark]:
    rows = _columns(store, ScoreRow, Mark._fields, run, cases)
    return [Mark._make((intern(row[0]), row[1], intern(row[2]), *row[3:])) for row in rows]


def outputs_of(store: Store, run: str, cases: Collection[str], names: Sequence[str]) -> list[Any]:
    """Tuples of the case, these columns and the details, which equal samples share."""
    parsed = cache(partial(json.loads, strict=False))
    rows = _columns(store, SampleRow, ["case_id", *names, "details"], run, cases)
    return [(*row[:-1], parsed(row[-1])) for row in rows]


def answers_of(store: Store, run: str, cases: Collection[str] | None) -> Iterator[Any]:
    """Each sample's case, repeat and output."""
    return _columns(store, SampleRow, ["case_id", "repeat", "output"], run, cases)


def scores_of(store: Store, run: str, cases: Collection[str], names: Sequence[str]) -> list[Any]:
    return list(_columns(store, ScoreRow, ["case_id", *names], run, cases))


def _columns(
    store: Store, table: Any, names: Sequence[str], run: str, cases: Collection[str] | None
) -> Iterator[Any]:
    """A case's rows come together, in the order of their repeats."""
    query = _reading(table, tuple(names), is_of_some=cases is not None)
    with store.reading() as session:
        for ids in [None] if cases is None else batches(cases):
            found = session.connection().execute(query, {"run": run, "cases": ids})
            for rows in found.partitions(5_000):
                yield from map(_AS_A_TUPLE, rows)


@cache
def _reading(table: Any, names: tuple[str, ...], *, is_of_some: bool) -> Any:
    """Built once, since a large run is read in many parts. Details come as their JSON's text."""
    own = table.__table__.c
    query = select_columns(*(cast(_DETAILS, Text) if n == "details" else own[n] for n in names))
    query = query.where(own.run == bindparam("run")).order_by(own.case_id, own.repeat)
    return query.where(own.case_id.in_(bindparam("cases", expanding=True))) if is_of_some else query


def _by_cases(query: Any, column: Any, cases: Collection[str] | None) -> list[Any]:
    return [query] if cases is None else [query.where(column.in_(ids)) for ids in batches(cases)]


def matching(store: Store, run: str, text: str) -> set[SampleKey]:
    """The samples whose output or error holds `text`. SQLite would fold only ASCII's case."""
    query = select(SampleRow.case_id, SampleRow.repeat, SampleRow.output, SampleRow.error)
    wanted = comparable(text, ignore_case=True)
    with store.reading() as session:
        rows = session.exec(query.where(SampleRow.run == run).execution_options(yield_per=1_000))
        return {
            (case, repeat)
            for case, repeat, *said in rows
            if any(wanted in comparable(each, ignore_case=True) for each in said if each)
        }


def of_cases(
    store: Store, run: str, cases: Collection[str], outcome: str | None = None
) -> list[SampleRow]:
    # Wrapped, or SQLite would scan the outcome's index for every batch of cases.
    conditions = [func.coalesce(SampleRow.outcome, "") == outcome] if outcome else []
    return _rows_of_cases(store, SampleRow, run, cases, *conditions)


def scores_of_cases(store: Store, run: str, cases: Collection[str]) -> list[ScoreRow]:
    return _rows_of_cases(store, ScoreRow, run, cases)


def _rows_of_cases(
    store: Store, table: Any, run: str, cases: Collection[str], *conditions: Any
) -> list[Any]:
    """Plain rows with the table's attributes, which cost far less than model objects."""
    if not cases:
        return []
    query = select_columns(table.__table__).where(table.run == run, *conditions)
    shape = _shape_of(table)
    with store.reading() as session:
        execute = session.connection().execute
        queries = _by_cases(query, table.case_id, cases)
        return [shape._make(row[:]) for each in queries for row in execute(each).all()]


@cache
def _shape_of(table: Any) -> Any:
    return namedtuple(table.__name__, table.__table__.columns.keys())


class CaseScores(NamedTuple):
    #: Runs with the same scored cases share this list.
    cases: list[str]
    #: For each case, the sum of its scores and their number, as little-endian doubles.
    packed: bytes


def add_missing(store: Store, samples: Sequence[Values], scores: Sequence[Values]) -> None:
    with store.writing() as session:
        insert_new(session, SampleRow, samples)
        insert_new(session, ScoreRow, scores)


def keep_case_scores(store: Store, run: str) -> None:
    found = _from_samples(store, run)
    cases = Version.of(found.cases)
    with store.writing() as session:
        versions.add(session, [cases])
        row = {"run": run, "cases": cases.sha, "packed": found.packed}
        insert_or_update(session, CaseScoresRow, [row])


def case_scores_of(store: Store, runs: Sequence[RunRow]) -> list[CaseScores]:
    """A run that has not ended, or ended before these were kept, is read from its samples."""
    kept = {
        row.run: row
        for ids in batches(run.id for run in runs if run.summary)
        for row in store.rows(select(CaseScoresRow).where(col(CaseScoresRow.run).in_(ids)))
    }
    cases = versions.documents(store, {row.cases for row in kept.values()})
    return [
        CaseScores(cases[row.cases], row.packed)
        if (row := kept.get(run.id))
        else _from_samples(store, run.id)
        for run in runs
    ]


def _from_samples(store: Store, run: str) -> CaseScores:
    rows = task_totals(store, run)
    figures = [figure for _, total, number in rows for figure in (total, number)]
    return CaseScores([row[0] for row in rows], struct.pack(f"<{len(figures)}d", *figures))


def first_details(store: Store, run: str, cases: Collection[str]) -> list[Any]:
    """The id of each case whose first sample is an answer, with that sample's details."""
    own = SampleRow.run == run, SampleRow.repeat == 0, SampleRow.outcome != "error"
    query = select(SampleRow.case_id, SampleRow.details).where(*own)
    return store.rows(query.where(col(SampleRow.case_id).in_(cases)))
