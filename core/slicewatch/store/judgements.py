"""Judges' verdicts that were already paid for."""

from collections.abc import Mapping

from slicewatch.clock import today
from slicewatch.store.bulk import insert_new
from slicewatch.store.database import Store
from slicewatch.store.schema.runs import JudgementRow


class StoredJudgements:
    def __init__(self, store: Store) -> None:
        self._store = store

    def get(self, sha: str) -> tuple[float, str] | None:
        with self._store.reading() as session:
            row = session.get(JudgementRow, sha)
        return (row.value, row.reason) if row else None

    def put(self, verdicts: Mapping[str, tuple[float, str]]) -> None:
        rows = [
            {"sha": sha, "value": value, "reason": reason, "day": today()}
            for sha, (value, reason) in verdicts.items()
        ]
        with self._store.writing() as session:
            insert_new(session, JudgementRow, rows)
