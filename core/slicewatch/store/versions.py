"""Content-addressed documents."""

import json
from collections.abc import Iterable
from typing import Any

from sqlmodel import Session, col, select

from slicewatch._util.batches import batches
from slicewatch.model.hashing import Version
from slicewatch.store.bulk import insert_new
from slicewatch.store.database import Store
from slicewatch.store.schema.suites import VersionRow


def add(session: Session, versions: Iterable[Version]) -> None:
    for batch in batches(versions, 5_000):
        insert_new(session, VersionRow, [{"sha": each.sha, "body": each.body} for each in batch])


def documents(store: Store, shas: Iterable[str]) -> dict[str, Any]:
    return {sha: json.loads(body) for sha, body in bodies(store, shas).items()}


def bodies(store: Store, shas: Iterable[str]) -> dict[str, str]:
    found: dict[str, str] = {}
    with store.reading() as session:
        for batch in batches(shas):
            query = select(VersionRow.sha, VersionRow.body).where(col(VersionRow.sha).in_(batch))
            found.update((sha, body) for sha, body in session.connection().execute(query).all())
    return found


def document(store: Store, sha: str) -> Any:
    return documents(store, [sha])[sha]
