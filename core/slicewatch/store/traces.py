"""Production's traces, the spans that wait for the rest of theirs, and incidents."""

import json
from collections.abc import Collection, Iterator, Sequence
from datetime import date, datetime
from typing import Any, NamedTuple

from sqlalchemy import bindparam, distinct, func
from sqlalchemy import select as select_columns
from sqlmodel import Session, col, delete, select, update

from slicewatch._util.bulk import batches
from slicewatch._util.texts import comparable
from slicewatch.clock import now
from slicewatch.model.actor import reads, writes
from slicewatch.model.errors import InputError, remedy
from slicewatch.model.hashing import digest
from slicewatch.model.phrases import one_line
from slicewatch.model.trace import StoredTrace
from slicewatch.store import live, settings
from slicewatch.store.bulk import Values, insert_new
from slicewatch.store.database import Store
from slicewatch.store.schema.live import WaitingRow
from slicewatch.store.schema.runs import RunRow, SampleRow
from slicewatch.store.schema.suites import SettingRow
from slicewatch.store.schema.traces import IncidentRow, SpanRow, StratificationRow, TraceRow


class Labelled(NamedTuple):
    """All that decides a trace's slices."""

    tags: str
    inferred: str
    length: str


_LABELS = [col(getattr(TraceRow, name)) for name in Labelled._fields]


def add(store: Store, suite: str, rows: Sequence[StoredTrace]) -> int:
    """Returns how many were new."""
    with store.writing() as session:
        known = {
            each
            for ids in batches(row.id for row in rows)
            for each in session.exec(select(TraceRow.id).where(*_named(suite, ids)))
        }
        new = {row.id: row for row in reversed(rows) if row.id not in known}
        insert(session, suite, fresh := list(new.values())[::-1])
        places = [{"suite": suite, "trace": r.id, "timestamp": r.timestamp} for r in fresh]
        insert_new(session, WaitingRow, [each | {"created_at": now()} for each in places])
    return len(new)


def insert(session: Session, suite: str, rows: Sequence[StoredTrace]) -> None:
    insert_new(session, TraceRow, [{"suite": suite, "day": _day(r), **r._asdict()} for r in rows])


def ids_of(store: Store, suite: str) -> list[str]:
    return store.rows(select(TraceRow.id).where(TraceRow.suite == suite))


def mark_of(suite: str, trace: str, timestamp: datetime) -> str:
    """It tells a trace again, and nothing of it. Another export may give its id to another."""
    return digest([suite, trace, int(timestamp.timestamp())])[:16]


def mark_of_id(trace: str) -> str:
    """For feedback, which names a trace by nothing else."""
    return digest([trace])[:16]


def forgotten(store: Store) -> set[str]:
    return set(settings.get(store, settings.FORGOTTEN_TRACES, ()))


def remember_as_forgotten(session: Session, marks: Collection[str]) -> None:
    row = session.get(SettingRow, settings.FORGOTTEN_TRACES)
    every = sorted({*(row.value if row else ()), *marks})
    session.merge(SettingRow(name=settings.FORGOTTEN_TRACES, value=every))


def read(store: Store, suite: str, ids: Sequence[str]) -> list[StoredTrace]:
    """In the order of `ids`."""
    query = select_columns(*(getattr(TraceRow, name) for name in StoredTrace._fields))
    with store.reading() as session:
        found = {
            row.id: StoredTrace(*row)
            for batch in batches(ids)
            for row in session.connection().execute(query.where(*_named(suite, batch)))
        }
    return [found[each] for each in ids if each in found]


def labels(store: Store, suite: str, since: datetime) -> dict[str, Labelled]:
    """By id, newest first."""
    query = select_columns(col(TraceRow.id), *_LABELS).where(*_within(suite, since))
    query = query.order_by(col(TraceRow.timestamp).desc(), col(TraceRow.id))
    shared: dict[Any, Labelled] = {}
    with store.reading() as session:
        return {
            row[0]: shared.get(row[1:]) or shared.setdefault(row[1:], Labelled(*row[1:]))
            for row in session.connection().execute(query)
        }


def daily_counts(store: Store, suite: str, since: datetime) -> list[tuple[date, Labelled, int]]:
    keys = [col(TraceRow.day), *_LABELS]
    # Not by the index of times, whose rows would have to be sorted.
    recent = (
        col(TraceRow.day) >= since.toordinal(),
        func.coalesce(TraceRow.timestamp, since) >= since,
    )
    query = (
        select_columns(func.count(), *keys)
        .where(col(TraceRow.suite) == suite, *recent)
        .group_by(*keys)
    )
    with store.reading() as session:
        rows = session.connection().execute(query)
        return [(date.fromordinal(day), Labelled(*rest), number) for number, day, *rest in rows]


def candidate_slices(store: Store, suite: str, since: datetime) -> dict[str, list[str]]:
    """The ids in each, newest first."""
    name = col(TraceRow.candidate_slice)
    query = select_columns(name, col(TraceRow.id)).where(*_within(suite, since), name.is_not(None))
    found: dict[str, list[str]] = {}
    with store.reading() as session:
        for group, trace in session.connection().execute(
            query.order_by(col(TraceRow.timestamp).desc())
        ):
            found.setdefault(str(group), []).append(trace)
    return found


def relabel(store: Store, suite: str, changes: Sequence[dict[str, Any]]) -> None:
    """Each change holds `trace`, an id, and the same columns to set."""
    if changes:
        chosen = col(TraceRow.suite) == suite, col(TraceRow.id) == bindparam("trace")
        with store.writing() as session:
            session.connection().execute(update(TraceRow).where(*chosen), changes)


def delete_before(store: Store, suite: str, moment: datetime) -> int:
    with store.writing() as session:
        live.delete_before(session, suite, moment)
        return session.connection().execute(delete(TraceRow).where(*_old(suite, moment))).rowcount


def count_before(store: Store, suite: str, moment: datetime) -> int:
    """Those that `delete_before` would delete."""
    return store.first(select(func.count(col(TraceRow.id))).where(*_old(suite, moment))) or 0


@reads
def count_outlived(store: Store, suite: str) -> int:
    """Traces that are gone, but of which a replay has its own copy."""
    replays = select(RunRow.id).where(RunRow.suite == suite, RunRow.kind == "replay")
    query = select(func.count(distinct(col(SampleRow.case_id)))).where(
        col(SampleRow.run).in_(replays),
        col(SampleRow.case_id).not_in(select(TraceRow.id).where(TraceRow.suite == suite)),
    )
    return store.first(query) or 0


def matching(store: Store, suite: str, text: str) -> set[str]:
    """The ids of the traces whose id or texts hold this, in any letter case."""
    rows = select_columns(col(TraceRow.id), col(TraceRow.body)).where(col(TraceRow.suite) == suite)
    wanted = comparable(text, ignore_case=True)
    # A body is JSON, which writes some characters otherwise. This spares reading most of them.
    hints = {json.dumps(wanted, ensure_ascii=each)[1:-1] for each in (True, False)}

    def holds(trace: str, body: str) -> bool:
        if not any(hint in comparable(f"{trace} {body}", ignore_case=True) for hint in hints):
            return False
        own = (trace, *_users_texts(json.loads(body)))
        return any(wanted in comparable(each, ignore_case=True) for each in own)

    with store.reading() as session:
        return {trace for trace, body in session.connection().execute(rows) if holds(trace, body)}


def _users_texts(value: Any) -> Iterator[str]:
    """Not the names that it is stored under, nor a turn's role."""
    if isinstance(value, dict):
        value = [each for name, each in value.items() if name not in ("role", "type")]
    if isinstance(value, list):
        for each in value:
            yield from _users_texts(each)
    elif isinstance(value, str):
        yield value


@reads
def span_of(store: Store, suite: str) -> tuple[int, datetime | None]:
    """How many there are, and the time of the newest."""
    query = select(func.count(), func.max(TraceRow.timestamp)).where(TraceRow.suite == suite)
    return store.rows(query)[0]


def record_stratification(store: Store, suite: str, cases: int) -> None:
    with store.writing() as session:
        session.add(StratificationRow(suite=suite, cases=cases))


def stratified_at(store: Store, suite: str) -> datetime | None:
    query = select(func.max(StratificationRow.created_at)).where(StratificationRow.suite == suite)
    return store.first(query)


def _old(suite: str, moment: datetime) -> tuple[Any, ...]:
    """An incident's trace stays until it has become a case."""
    waiting = select(IncidentRow.trace).where(
        IncidentRow.suite == suite,
        col(IncidentRow.case_id).is_(None),
        col(IncidentRow.trace).is_not(None),
    )
    is_old = col(TraceRow.timestamp) < moment
    return col(TraceRow.suite) == suite, is_old, col(TraceRow.id).not_in(waiting)


def _day(row: StoredTrace) -> int:
    return row.timestamp.toordinal()


def _named(suite: str, ids: Collection[str]) -> tuple[Any, ...]:
    return col(TraceRow.suite) == suite, col(TraceRow.id).in_(ids)


def _within(suite: str, since: datetime) -> tuple[Any, ...]:
    return col(TraceRow.suite) == suite, col(TraceRow.timestamp) >= since


def add_spans(store: Store, rows: Sequence[Values]) -> None:
    with store.writing() as session:
        insert_new(session, SpanRow, rows)


def spans_of(store: Store, suite: str, traces: Collection[str]) -> list[dict[str, Any]]:
    return [
        dict(body)
        for ids in batches(traces)
        for body in store.rows(select(SpanRow.body).where(*_of_spans(suite, ids)))
    ]


def take_spans(store: Store, traces: Collection[str]) -> list[dict[str, Any]]:
    """Whichever suite they were sent to."""
    found: list[SpanRow] = []
    for ids in batches(traces):
        found += store.rows(select(SpanRow).where(col(SpanRow.trace).in_(ids)))
    if found:
        with store.writing() as session:
            for row in found:
                own = *_of_spans(row.suite, [row.trace]), col(SpanRow.id) == row.id
                session.exec(delete(SpanRow).where(*own))
    return [dict(row.body) for row in found]


def spans_idle_since(store: Store, moment: datetime) -> dict[str, list[str]]:
    """Each suite's traces that have had no span since then."""
    query = select(SpanRow.suite, SpanRow.trace).group_by(SpanRow.suite, SpanRow.trace)
    found: dict[str, list[str]] = {}
    for suite, trace in store.rows(query.having(func.max(SpanRow.created_at) < moment)):
        found.setdefault(suite, []).append(trace)
    return found


def remove_spans(store: Store, suite: str, traces: Collection[str]) -> None:
    with store.writing() as session:
        for ids in batches(traces):
            session.exec(delete(SpanRow).where(*_of_spans(suite, ids)))


def _of_spans(suite: str, traces: Collection[str]) -> tuple[Any, ...]:
    return col(SpanRow.suite) == suite, col(SpanRow.trace).in_(traces)


def put_incident(store: Store, incident: IncidentRow) -> None:
    with store.writing() as session:
        session.merge(incident)


@reads
def get_incident(store: Store, incident: str) -> IncidentRow:
    if row := store.first(select(IncidentRow).where(IncidentRow.id == incident)):
        return row
    raise InputError(
        f'There is no incident "{one_line(incident, 60)}".', remedy("see", command="incidents list")
    )


@writes
def remove_incident(store: Store, incident: str) -> None:
    """The case that it has left stays in the suite."""
    get_incident(store, incident)
    with store.writing() as session:
        session.exec(delete(IncidentRow).where(col(IncidentRow.id) == incident))


def incidents_of(store: Store, suite: str) -> list[IncidentRow]:
    query = select(IncidentRow).where(IncidentRow.suite == suite)
    return store.rows(query.order_by(col(IncidentRow.created_at).desc()))
