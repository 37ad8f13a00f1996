"""What was computed or paid for already: embeddings, with their model, and judges' verdicts."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from sqlmodel import col, select

from slicewatch._util.bulk import batches
from slicewatch.clock import today
from slicewatch.model.actor import reads
from slicewatch.model.errors import InputError, remedy
from slicewatch.scorers import local_models
from slicewatch.store import settings
from slicewatch.store.bulk import insert_new
from slicewatch.store.database import Store
from slicewatch.store.schema.runs import EmbeddingRow, JudgementRow


@reads
def chosen_model(store: Store) -> str:
    return str(settings.get(store, settings.EMBEDDER, local_models.DEFAULT_MODEL))


def choose_model(store: Store, model: str, *, folders: bool = True) -> None:
    """Loads it first, so that a model that doesn't work is never saved."""
    is_known = model.strip() in ("", chosen_model(store))
    if not (folders or is_known or local_models.is_hub_name(model.strip())):
        raise InputError(
            "Name a model of the hub. A folder is set on the server.",
            remedy("use", command="embedder FOLDER"),
        )
    location, identity = local_models.locate(
        model.strip() or local_models.DEFAULT_MODEL, Path.cwd()
    )
    local_models.load_embedder(location, identity)
    settings.put(store, settings.EMBEDDER, location)


class StoredEmbeddings:
    def __init__(self, store: Store) -> None:
        self._store = store

    def get(self, shas: Iterable[str]) -> dict[str, bytes]:
        query = select(EmbeddingRow.sha, EmbeddingRow.vector)
        with self._store.reading() as session:
            return {
                sha: vector
                for batch in batches(shas)
                for sha, vector in session.exec(query.where(col(EmbeddingRow.sha).in_(batch)))
            }

    def put(self, vectors: Mapping[str, bytes]) -> None:
        rows = [{"sha": sha, "vector": vector, "day": today()} for sha, vector in vectors.items()]
        with self._store.writing() as session:
            insert_new(session, EmbeddingRow, rows)


class StoredJudgements:
    def __init__(self, store: Store) -> None:
        self._store = store

    def get(self, sha: str) -> tuple[float, str] | None:
        row = self._store.row(JudgementRow, sha)
        return (row.value, row.reason) if row else None

    def put(self, verdicts: Mapping[str, tuple[float, str]]) -> None:
        rows = [
            {"sha": sha, "value": value, "reason": reason, "day": today()}
            for sha, (value, reason) in verdicts.items()
        ]
        with self._store.writing() as session:
            insert_new(session, JudgementRow, rows)
