"""Content-addressed documents."""

import json
import secrets
from collections.abc import Iterable
from typing import Any

from sqlalchemy import bindparam, true
from sqlmodel import Session, col, select

from slicewatch._util.bulk import batches
from slicewatch.model.hashing import Version
from slicewatch.store import attachments, settings
from slicewatch.store.bulk import insert_new
from slicewatch.store.database import Store
from slicewatch.store.schema.suites import SettingRow, VersionRow

_REDACTED = select(VersionRow.sha).where(col(VersionRow.is_redacted) == true())
_BODIES = select(VersionRow.sha, VersionRow.body).where(
    col(VersionRow.sha).in_(bindparam("shas", expanding=True))
)


def add(session: Session, versions: Iterable[Version]) -> None:
    """One that was redacted is whole again if it is stored anew, unless the door keeps it out."""
    redacted, door = set(session.exec(_REDACTED)), session.info["door"]
    for batch in batches(versions, 5_000):
        left = door.documents({each.sha: json.loads(each.body) for each in batch}) if door else {}
        bodies = {sha: Version.of(rest).body for sha, rest in left.items()}
        rows = [
            {"sha": e.sha, "body": bodies.get(e.sha, e.body), "is_redacted": e.sha in left}
            for e in batch
        ]
        insert_new(session, VersionRow, rows)
        attachments.keep_those_in(session, (str(row["body"]) for row in rows))
        if left.keys() - redacted:
            start_edition(session)
        for each in (each for each in batch if each.sha in redacted and each.sha not in left):
            session.merge(VersionRow(sha=each.sha, body=each.body, is_redacted=False))
            start_edition(session)


def start_edition(session: Session) -> None:
    session.merge(SettingRow(name=settings.REDACTED, value=secrets.token_hex(8)))


def edition(store: Store) -> str:
    """What a copy of a document in memory is valid for. Empty if none was ever redacted."""
    return str(settings.get(store, settings.REDACTED, ""))


def redacted(store: Store) -> set[str]:
    return set(store.rows(_REDACTED))


def documents(store: Store, shas: Iterable[str]) -> dict[str, Any]:
    return {sha: json.loads(body) for sha, body in bodies(store, shas).items()}


def bodies(store: Store, shas: Iterable[str]) -> dict[str, str]:
    found: dict[str, str] = {}
    with store.reading() as session:
        for batch in batches(shas):
            rows = session.connection().execute(_BODIES, {"shas": batch}).all()
            found.update((sha, body) for sha, body in rows)
    return found


def document(store: Store, sha: str) -> Any:
    return documents(store, [sha])[sha]
