"""Local sentence embeddings: batched, cached, and over the whole of a long text."""

import asyncio
import math
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import pairwise
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from slicewatch.errors import InputError
from slicewatch.hashing import digest, digest_path
from slicewatch.phrases import one_line

DEFAULT_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
# Room for the special tokens, and for a word that is cut in two and tokenised differently.
_SPARE_TOKENS = 8

Vector = NDArray[np.float32]


class Cache(Protocol):
    def get(self, shas: Iterable[str]) -> dict[str, bytes]: ...
    def put(self, vectors: Mapping[str, bytes]) -> None: ...


def locate(model: str, folder: Path) -> tuple[str, str]:
    """What to load, and what identifies it: a hub name, or the hash of a folder's bytes."""
    path = folder / Path(model).expanduser()
    if not path.is_dir():
        return model, model
    files = tuple((str(file), file.stat().st_mtime_ns) for file in sorted(path.rglob("*")))
    return str(path), _folder_identity(path, files)


@lru_cache(maxsize=8)
def _folder_identity(path: Path, _files: object) -> str:
    return f"sha256:{digest_path(path)}"


@lru_cache(maxsize=2)
def load(location: str, _identity: str) -> Any:
    try:
        from sentence_transformers import SentenceTransformer
        from transformers.utils import logging
    except ImportError:
        raise InputError(
            'The cosine scorer needs sentence-transformers. Run pip install ".[local]" in the '
            "Slicewatch folder, or choose another scorer."
        ) from None
    logging.disable_progress_bar()
    failure = None
    # A model that is already here loads without a word to the hub.
    for offline in (True,) if Path(location).is_absolute() else (True, False):
        try:
            return SentenceTransformer(location, local_files_only=offline)
        except Exception as error:
            failure = error
    raise InputError(
        f'The embedding model "{location}" can\'t be loaded ({one_line(str(failure), 200)}). '
        'Choose another under Settings → Embeddings, with "slicewatch embedder MODEL", or as the '
        "cosine scorer's model."
    )


class Embedder:
    """Texts that are asked for at the same moment are embedded together."""

    def __init__(self, location: str, identity: str, cache: Cache) -> None:
        self._location = location
        self._identity = identity
        self._cache = cache
        self._asked: set[str] = set()
        self._batch: asyncio.Task[dict[str, Vector]] | None = None

    async def similarity(self, first: str, second: str) -> float:
        self._asked |= {first, second}
        self._batch = self._batch or asyncio.create_task(self._next_batch())
        vectors = await self._batch
        return float(vectors[first] @ vectors[second])

    async def _next_batch(self) -> dict[str, Vector]:
        texts, self._asked, self._batch = sorted(self._asked), set(), None
        shas = {text: digest([self._identity, text]) for text in texts}
        known = self._cache.get(shas.values())
        if new := [text for text in texts if shas[text] not in known]:
            vectors = embed_whole(load(self._location, self._identity), new)
            computed = {
                shas[text]: vector.tobytes() for text, vector in zip(new, vectors, strict=True)
            }
            self._cache.put(computed)
            known |= computed
        return {text: np.frombuffer(known[shas[text]], np.float32) for text in texts}


def embed_whole(model: Any, texts: Sequence[str]) -> list[Vector]:
    """The model would cut a long text short, so its windows are embedded and averaged."""
    windows = [_windows(model, text) for text in texts]
    flat = [window for each in windows for window in each]
    embedded = model.encode(flat, normalize_embeddings=True, show_progress_bar=False)
    groups = np.split(embedded, np.cumsum([len(each) for each in windows])[:-1])
    totals = [group.sum(axis=0) for group in groups]
    return [(total / np.linalg.norm(total)).astype(np.float32) for total in totals]


def _windows(model: Any, text: str) -> list[str]:
    """Pieces of equal length in tokens, so that each counts the same."""
    tokens = model.tokenizer(
        text, add_special_tokens=False, return_offsets_mapping=True, verbose=False
    )
    starts = [start for start, _ in tokens["offset_mapping"]]
    count = max(1, math.ceil(len(starts) / (model.max_seq_length - _SPARE_TOKENS)))
    cuts = [0, *(starts[len(starts) * piece // count] for piece in range(1, count)), len(text)]
    return [text[start:end] for start, end in pairwise(cuts)]
