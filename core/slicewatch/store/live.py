"""The traces that wait to be scored, their observations and feedback, and falls."""

import json
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import String, and_, bindparam, cast, func, or_, true, tuple_
from sqlalchemy import select as select_columns
from sqlmodel import Session, col, delete, select, update

from slicewatch._util.bulk import batches
from slicewatch.model.actor import reads
from slicewatch.model.case import ALL
from slicewatch.model.errors import NotFound, remedy
from slicewatch.model.live import MEASURES, Fall, Observation, goodness
from slicewatch.model.phrases import one_line
from slicewatch.model.redaction import Redaction
from slicewatch.model.trace import public_id
from slicewatch.store.bulk import Values, insert_new, insert_or_add, insert_or_update
from slicewatch.store.database import Store
from slicewatch.store.schema.live import (
    FallRow,
    FeedbackRow,
    LiveDayRow,
    ObservationRow,
    WaitingRow,
    WatchRow,
)

Reasons = Mapping[str, str]
Write = Callable[[Session], None]
_SUMS = ("scored", "unscored", "weight", "weight_squared", "total", "total_squared")
_SEEN = [
    getattr(ObservationRow, n)
    for n in ("trace", "timestamp", "slices", "scores", "made_by", "weight")
]
_OF_ITS_TRACE = and_(
    col(ObservationRow.suite) == FeedbackRow.suite, col(ObservationRow.trace) == FeedbackRow.trace
)


def waiting(store: Store, suite: str, most: int) -> list[WaitingRow]:
    """In the order of their times."""
    query = select(WaitingRow).where(WaitingRow.suite == suite).limit(most)
    return store.rows(query.order_by(col(WaitingRow.timestamp), col(WaitingRow.number)))


@reads
def count_waiting(store: Store, suite: str) -> int:
    return store.first(select(func.count()).where(WaitingRow.suite == suite)) or 0


@reads
def state_of(store: Store, suite: str) -> dict[str, Any]:
    row = store.first(select(WatchRow).where(WatchRow.suite == suite))
    return row.state if row else {}


def keep_state(
    store: Store, suite: str, state: dict[str, Any], falls: Iterable[Fall], also: Write
) -> None:
    with store.writing() as session:
        also(session)
        insert_or_update(session, WatchRow, [{"suite": suite, "state": state}])
        insert_or_update(session, FallRow, [vars(each) for each in falls])


def observed(
    store: Store, suite: str, traces: Collection[str]
) -> dict[str, tuple[Observation, Reasons]]:
    query = select_columns(*_SEEN, col(ObservationRow.reasons)).where(
        col(ObservationRow.suite) == suite
    )
    with store.reading() as session:
        return {
            row[0]: (_observation(row), row[-1])
            for ids in batches(traces)
            for row in session.connection().execute(query.where(col(ObservationRow.trace).in_(ids)))
        }


def latest(
    store: Store, suite: str, where: str, dimension: str, most: int, since: datetime | None = None
) -> list[Observation]:
    """Oldest first, of those in a slice or of a version that have a value in the dimension."""
    holds = [col(ObservationRow.scores).contains(json.dumps(dimension), autoescape=True)]
    if where != ALL:
        names = col(ObservationRow.slices).concat(cast(col(ObservationRow.made_by), String))
        spellings = {_written(where), json.dumps(where)}
        holds.append(or_(*(names.contains(each, autoescape=True) for each in spellings)))
    holds += [col(ObservationRow.timestamp) >= since] if since else []
    query = select_columns(*_SEEN).where(col(ObservationRow.suite) == suite, *holds).limit(most)
    newest = col(ObservationRow.timestamp).desc(), col(ObservationRow.number).desc()
    with store.reading() as session:
        found = map(_observation, session.connection().execute(query.order_by(*newest)))
        return [e for e in found if e.is_in(where) and e.values.get(dimension) is not None][::-1]


def add(
    session: Session,
    suite: str,
    taken: Collection[int | None],
    found: Sequence[tuple[Observation, Reasons]],
) -> None:
    """`taken` are the numbers of their places in the queue. One that has left it was erased."""
    there: set[str] = set()
    for numbers in batches(taken):
        own = delete(WaitingRow).where(col(WaitingRow.number).in_(numbers))
        there.update(session.exec(own.returning(col(WaitingRow.trace))).scalars())
    found = [each for each in found if each[0].trace in there]
    rows = [
        {"suite": suite, "trace": seen.trace, "timestamp": seen.at, "weight": seen.weight}
        | {"slices": _written(seen.slices), "scores": json.dumps(seen.values)}
        | {"made_by": seen.made_by, "reasons": reasons}
        for seen, reasons in found
    ]
    insert_new(session, ObservationRow, rows)
    _sum_up(session, suite, [(seen, 1) for seen, _ in found])


def put_feedback(session: Session, rows: Sequence[Values]) -> None:
    """Of two by one user, the later counts, in whichever order they come."""
    key = tuple_(
        *(col(getattr(FeedbackRow, name)) for name in ("suite", "trace", "name", "author"))
    )
    for some in batches(sorted(rows, key=lambda row: row["timestamp"]), 200):
        new = {(row["suite"], row["trace"], row["name"], row["author"]): row for row in some}
        for old in session.exec(select(FeedbackRow).where(key.in_(new))).all():
            row = new[own := (old.suite, old.trace, old.name, old.author)]
            is_known = (old.value, old.comment) == (row["value"], row["comment"])
            if is_known or old.timestamp > row["timestamp"]:
                del new[own]
        insert_or_update(session, FeedbackRow, [{**row, "is_new": True} for row in new.values()])


@reads
def feedback_on(store: Store, suite: str, traces: Collection[str]) -> list[FeedbackRow]:
    query = (
        select(FeedbackRow).where(FeedbackRow.suite == suite).order_by(col(FeedbackRow.timestamp))
    )
    return [
        r
        for ids in batches(traces)
        for r in store.rows(query.where(col(FeedbackRow.trace).in_(ids)))
    ]


def with_new_feedback(store: Store, suite: str, most: int) -> list[str]:
    """The traces that have been scored, in the order of their times."""
    query = select(FeedbackRow.trace).join(ObservationRow, _OF_ITS_TRACE).limit(most)
    new = query.where(FeedbackRow.suite == suite, col(FeedbackRow.is_new) == true())
    order = col(ObservationRow.timestamp), col(ObservationRow.number)
    return list(dict.fromkeys(store.rows(new.order_by(*order))))


def count_in(
    session: Session,
    suite: str,
    read: Sequence[FeedbackRow],
    changes: Sequence[tuple[Observation, Observation]],
) -> None:
    """`changes` are each before and after. Feedback that has been replaced meanwhile stays new."""
    names = ("trace", "name", "author", "timestamp")
    same = (col(getattr(FeedbackRow, name)) == bindparam(f"of_{name}") for name in names)
    done = update(FeedbackRow).where(col(FeedbackRow.suite) == suite, *same).values(is_new=False)
    session.connection().execute(
        done, [{f"of_{n}": getattr(row, n) for n in names} for row in read]
    )
    own = col(ObservationRow.suite) == suite, col(ObservationRow.trace) == bindparam("of_trace")
    if changes:
        rows = [{"of_trace": new.trace, "scores": json.dumps(new.values)} for _, new in changes]
        session.connection().execute(update(ObservationRow).where(*own), rows)
    parts = []
    for old, new in changes:
        moved = [name for name in new.values if old.values.get(name) != new.values[name]]
        for side, sign in ((old, -1), (new, 1)):
            values = {name: side.values[name] for name in moved if name in side.values}
            parts.append((side._replace(values=values, weight=1.0), sign))
    _sum_up(session, suite, parts)


@reads
def days(store: Store, suite: str, since: datetime) -> list[Any]:
    """Rows of `LiveDayRow`, oldest first."""
    table: Any = LiveDayRow
    query = select_columns(table.__table__).where(
        table.suite == suite, table.day >= since.toordinal()
    )
    with store.reading() as session:
        return list(session.connection().execute(query.order_by(table.day)))


@reads
def falls_of(store: Store, suite: str) -> list[Fall]:
    """Oldest first."""
    query = select(FallRow).where(FallRow.suite == suite).order_by(col(FallRow.since))
    return [Fall(**row.model_dump()) for row in store.rows(query)]


@reads
def get_fall(store: Store, fall: str) -> Fall:
    if row := store.first(select(FallRow).where(FallRow.id == fall)):
        return Fall(**row.model_dump())
    raise NotFound(
        f'There is no fall "{one_line(fall, 60)}".', remedy("see", command="traces score")
    )


def delete_before(session: Session, suite: str, moment: datetime) -> None:
    """Feedback goes with its trace, or by its own time if that never came."""
    old = col(ObservationRow.suite) == suite, col(ObservationRow.timestamp) < moment
    for is_gone in (
        col(FeedbackRow.trace).in_(select(ObservationRow.trace).where(*old)),
        col(FeedbackRow.timestamp) < moment,
    ):
        session.exec(delete(FeedbackRow).where(col(FeedbackRow.suite) == suite, is_gone))
    session.exec(delete(ObservationRow).where(*old))
    is_past = col(LiveDayRow.day) < moment.toordinal()
    session.exec(delete(LiveDayRow).where(col(LiveDayRow.suite) == suite, is_past))
    is_late = col(WaitingRow.timestamp) < moment
    session.exec(delete(WaitingRow).where(col(WaitingRow.suite) == suite, is_late))


def mask_all(store: Store, suite: str, redaction: Redaction) -> bool:
    """Comments, reasons and the traces' ids. Returns whether any changed."""
    has_changed = False
    with store.writing() as session:
        table: Any
        for table, column in ((FeedbackRow, "comment"), (ObservationRow, "reasons")):
            for row in session.exec(select(table).where(table.suite == suite)).all():
                old = row.trace, getattr(row, column)
                if (new := (public_id(old[0], redaction), redaction(old[1]))) != old:
                    row.sqlmodel_update({"trace": new[0], column: new[1]})
                    has_changed = True
        for place in session.exec(select(WaitingRow).where(WaitingRow.suite == suite)).all():
            place.trace = public_id(place.trace, redaction)
    return has_changed


def _sum_up(session: Session, suite: str, parts: Iterable[tuple[Observation, int]]) -> None:
    """Each with 1 to add it, or -1 to take it out."""
    sums: defaultdict[tuple[int, str, str], list[float]] = defaultdict(lambda: [0] * len(_SUMS))
    for seen, sign in parts:
        for dimension, value in seen.values.items():
            weight = 1.0 if dimension in MEASURES else seen.weight
            good = goodness(dimension, value or 0)
            own = (1, 0, weight, weight**2, weight * good, weight * good**2)
            for name in (ALL, *seen.slices):
                row = sums[seen.at.toordinal(), dimension, name]
                for at, each in enumerate((0, 1) if value is None else own):
                    row[at] += sign * each
    rows = [
        {"suite": suite, "day": day, "dimension": dimension, "slice": name}
        | dict(zip(_SUMS, own, strict=True))
        for (day, dimension, name), own in sums.items()
    ]
    insert_or_add(session, LiveDayRow, rows)


def _observation(row: Any) -> Observation:
    trace, at, slices, scores, made_by, weight = row[:6]
    return Observation(
        trace, at, tuple(json.loads(slices)), json.loads(scores), tuple(made_by), weight
    )


def _written(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
