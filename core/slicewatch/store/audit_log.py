"""The audit log. Entries are only ever added, and each holds the hash of the one before it."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING, Any, Literal, cast, get_args

from sqlalchemy import event
from sqlmodel import Session, col, func, select

from slicewatch.clock import now
from slicewatch.model.actor import Actor, reads
from slicewatch.model.changes import UNDER_WAY
from slicewatch.model.hashing import Version
from slicewatch.store.schema.suites import EventRow

if TYPE_CHECKING:
    from slicewatch.store.database import Store

Action = Literal[
    "pin",
    "release",
    "override",
    "review",
    "overrule",
    "thresholds",
    "calibration",
    "retirement",
    "accept",
    "settings",
    "forget",
    "prune",
    "delete",
    "edit",
    "labels",
    "run",
]
ACTIONS: tuple[Action, ...] = get_args(Action)


@dataclass(frozen=True)
class Event:
    number: int
    at: datetime
    who: str
    action: Action
    suite: str | None
    #: The release, run, case or judge that it concerns.
    subject: str
    summary: str
    previous: str | None
    sha: str
    #: Earlier entries that this one took a text out of, with the hash that each has now.
    redacts: Mapping[str, str] = field(default_factory=dict)


def append(
    session: Session,
    action: Action,
    suite: str | None,
    subject: str,
    summary: str,
    who: str | None = None,
    redacts: Mapping[str, str] | None = None,
) -> None:
    """In the transaction of what it records, so that neither is ever stored alone."""
    if change := UNDER_WAY.get():
        change.is_logged = True
    last = latest(session)
    number = last.number + 1 if last else 1
    entry = Version.of(
        {
            "number": number,
            "at": now().isoformat(),
            "who": who or session.info["actor"],
            "action": action,
            "suite": suite,
            "subject": subject,
            "summary": summary,
            "previous": last.sha if last else None,
        }
        | ({"redacts": dict(redacts)} if redacts else {})
    )
    session.add(EventRow(number=number, action=action, suite=suite, sha=entry.sha, body=entry.body))


@contextmanager
def of_the_use_case(session: Session, actor: Actor) -> Iterator[None]:
    """Logs the use case under way, in the first transaction in which it changes anything.

    Work that is started from a terminal is not logged: whoever can do that owns the store.
    """
    change, wrote = UNDER_WAY.get(), []
    if not change or change.is_logged or (change.action == "run" and not actor.signed_in):
        yield
        return

    def note(_: Any, cursor: Any, _sql: Any, _values: Any, context: Any, _many: Any) -> None:
        is_a_change = context.isupdate or context.isdelete
        wrote.append(context.isinsert or (is_a_change and cursor.rowcount))

    event.listen(session.connection(), "after_cursor_execute", note)
    yield
    session.flush()
    if any(wrote) and not change.is_logged:
        suite, subject, said = change.entry()
        last = latest(session)
        is_a_repeat = last and (_event(last).who, _event(last).summary) == (actor.name, said)
        if not (change.action == "labels" and is_a_repeat):  # one entry for a sitting
            append(session, cast(Action, change.action), suite, subject, said)


def note_setting(session: Session, kind: str, name: str, did: str) -> None:
    append(session, "settings", None, name, f'{did} the {kind} "{name}"')


def latest(session: Session) -> EventRow | None:
    return session.exec(select(EventRow).order_by(col(EventRow.number).desc()).limit(1)).first()


@reads
def count(store: "Store", suite: str | None = None, action: str | None = None) -> int:
    query = select(func.count()).select_from(EventRow).where(*_matching(suite, action))
    with store.reading() as session:
        return session.exec(query).one()


def count_erasures(store: "Store") -> int:
    query = select(func.count()).where(col(EventRow.action).in_(["forget", "prune", "delete"]))
    with store.reading() as session:
        return session.exec(query).one()


def newest_first(
    store: "Store",
    suite: str | None = None,
    action: str | None = None,
    limit: int | None = None,
    offset: int = 0,
) -> list[Event]:
    query = select(EventRow).where(*_matching(suite, action)).order_by(col(EventRow.number).desc())
    return [_event(row) for row in store.rows(query.offset(offset).limit(limit))]


@reads
def checked(store: "Store") -> tuple[list[Event], list[str]]:
    """The entries that are whole, oldest first, and what is wrong with the log."""
    rows = store.rows(select(EventRow).order_by(col(EventRow.number)))
    whole, redacted = {}, dict[str, str]()
    for row in reversed(rows):
        if _is_whole(row, redacted.get(str(row.number), row.sha)):
            whole[row.number] = _event(row)
            redacted = {**whole[row.number].redacts, **redacted}
    return list(whole.values())[::-1], list(_flaws(rows, whole))


def _flaws(rows: Any, whole: dict[int, Event]) -> Iterator[str]:
    number, sha = 0, None
    for row in rows:
        if row.number not in whole:
            yield f"Entry {row.number} of the audit log was changed."
        elif row.number != number + 1:
            yield f"Entry {number + 1} of the audit log is missing."
        elif whole[row.number].previous != sha:
            yield f"Entry {number} of the audit log is not what entry {row.number} followed."
        number, sha = row.number, row.sha


def _is_whole(row: EventRow, sha: str) -> bool:
    if hashlib.sha256(row.body.encode()).hexdigest() != sha:
        return False
    said = _event(row)
    return (said.number, said.action, said.suite) == (row.number, row.action, row.suite)


def _event(row: EventRow) -> Event:
    try:
        body = json.loads(row.body)
        return Event(**body | {"at": datetime.fromisoformat(body["at"]), "sha": row.sha})
    except (ValueError, TypeError, KeyError):
        damaged: Any = row.action
        return Event(row.number, now(), "", damaged, row.suite, "", "(damaged)", None, row.sha)


def _matching(suite: str | None, action: str | None) -> list[Any]:
    wanted = ((EventRow.suite, suite), (EventRow.action, action))
    return [column == value for column, value in wanted if value]
