"""Content-addressed documents."""

import json
from collections.abc import Iterable
from typing import Any

from sqlmodel import Session, col, select

from slicewatch.hashing import Version
from slicewatch.store.bulk import batches, insert_new
from slicewatch.store.database import Store
from slicewatch.store.schema import VersionRow


def add(session: Session, versions: Iterable[Version]) -> None:
    insert_new(session, VersionRow, [{"sha": each.sha, "body": each.body} for each in versions])


def documents(store: Store, shas: Iterable[str]) -> dict[str, Any]:
    found = {}
    with store.reading() as session:
        for batch in batches(shas):
            query = select(VersionRow.sha, VersionRow.body).where(col(VersionRow.sha).in_(batch))
            found.update({sha: json.loads(body) for sha, body in session.exec(query)})
    return found


def document(store: Store, sha: str) -> Any:
    return documents(store, [sha])[sha]
