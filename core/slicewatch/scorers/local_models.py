"""Local models: loading and batching them, and cached embeddings over the whole of a long text."""

import asyncio
import math
import re
from collections.abc import Awaitable, Callable, Hashable, Iterable, Mapping, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, Protocol, TypeAlias, TypeVar

from slicewatch.disk.digests import digest_path, files_in
from slicewatch.model.errors import InputError
from slicewatch.model.hashing import digest
from slicewatch.model.phrases import one_line

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

Question = TypeVar("Question", bound=Hashable)
Result = TypeVar("Result")
DEFAULT_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
# Room for the special tokens, and for a word that is cut in two and tokenised differently.
_SPARE_TOKENS = 8
#: These were trained with a prefix, and their cards name "query: " for texts that are compared.
_E5 = re.compile(r"(^|-)e5-(small|base|large)", re.IGNORECASE)

Vector: TypeAlias = "NDArray[np.float32]"


Compute = Callable[[Callable[[list[str]], list[Vector]], list[str]], Awaitable[list[Vector]]]


def load_model(kind: str, location: str, advice: str, **options: Any) -> Any:
    """`kind` is a class of sentence-transformers."""
    try:
        import sentence_transformers
        from transformers.utils import logging
    except ImportError:
        raise InputError(
            'This scorer needs sentence-transformers. Run pip install ".[local]" in the Slicewatch '
            "folder, or choose another scorer."
        ) from None
    logging.disable_progress_bar()
    failure = None
    # A model that is already here loads without a word to the hub.
    for offline in (True,) if Path(location).is_absolute() else (True, False):
        try:
            return getattr(sentence_transformers, kind)(
                location, local_files_only=offline, **options
            )
        except Exception as error:
            failure = error
    raise InputError(
        f'The model "{location}" can\'t be loaded ({one_line(str(failure), 200)}). {advice}'
    )


class Batcher(Generic[Question, Result]):
    """Questions that are asked at the same moment are answered together, each once."""

    def __init__(self, answer_all: Callable[[list[Question]], Awaitable[Sequence[Result]]]) -> None:
        self._answer_all = answer_all
        self._asked: dict[Question, None] = {}
        self._batch: asyncio.Task[dict[Question, Result]] | None = None

    async def __call__(self, questions: Sequence[Question]) -> list[Result]:
        self._asked |= dict.fromkeys(questions)
        self._batch = self._batch or asyncio.create_task(self._next_batch())
        results = await self._batch
        return [results[question] for question in questions]

    async def _next_batch(self) -> dict[Question, Result]:
        questions, self._asked, self._batch = list(self._asked), {}, None
        return dict(zip(questions, await self._answer_all(questions), strict=True))


def pieces(tokenizer: Any, text: str, most_tokens: int) -> list[str]:
    """The text cut into pieces of equal length in tokens."""
    tokens = tokenizer(text, add_special_tokens=False, return_offsets_mapping=True, verbose=False)
    starts = [start for start, _ in tokens["offset_mapping"]]
    count = max(1, math.ceil(len(starts) / most_tokens))
    cuts = [0, *(starts[len(starts) * piece // count] for piece in range(1, count)), len(text)]
    return [text[cuts[piece] : cuts[piece + 1]] for piece in range(count)]


class Cache(Protocol):
    def get(self, shas: Iterable[str]) -> dict[str, bytes]: ...
    def put(self, vectors: Mapping[str, bytes]) -> None: ...


def is_hub_name(model: str) -> bool:
    """Only these may come from a browser or an API caller, who must name no file of the server."""
    return bool(re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", model)) and not Path(model).exists()


def locate(model: str, folder: Path) -> tuple[str, str]:
    """What to load, and what identifies it: a hub name, or the hash of a folder's bytes."""
    path = folder / Path(model).expanduser()
    if not path.is_dir():
        return model, model
    files = tuple((str(file), file.stat().st_ctime_ns) for file in files_in(path))
    return str(path), _folder_identity(path, files)


@lru_cache(maxsize=8)
def _folder_identity(path: Path, _files: object) -> str:
    return f"sha256:{digest_path(path)}"


@lru_cache(maxsize=2)
def load_embedder(location: str, _identity: str) -> Any:
    advice = "Choose another under Settings → Embeddings, or as the cosine scorer's model."
    return load_model("SentenceTransformer", location, advice)


class Embedder:
    def __init__(
        self, location: str, identity: str, cache: Cache, compute: Compute | None = None
    ) -> None:
        """`compute` may run the model elsewhere."""
        self._compute = compute
        self._location = location
        self._identity = identity
        self._prefix = "query: " * bool(_E5.search(Path(location).name))
        self._cache = cache
        self._embed = Batcher(self._vectors_for_scoring)

    async def similarity(self, first: str, second: str) -> float:
        vectors = await self._embed([first, second])
        return float(vectors[0] @ vectors[1])

    def vectors(self, texts: list[str]) -> list[Vector]:
        known, new = self._look_up(texts)
        computed = _embed(self._location, self._identity, self._prefix, new) if new else []
        return self._with_new(texts, known, dict(zip(new, computed, strict=True)))

    async def _vectors_for_scoring(self, texts: list[str]) -> list[Vector]:
        if self._compute is None:
            return self.vectors(texts)
        known, new = self._look_up(texts)
        computed = await self._compute(
            partial(_embed, self._location, self._identity, self._prefix), new
        )
        return self._with_new(texts, known, dict(zip(new, computed, strict=True)))

    def _look_up(self, texts: list[str]) -> tuple[dict[str, Vector], list[str]]:
        import numpy as np

        shas = {self._sha(text): text for text in texts}
        stored = self._cache.get(shas)
        known = {shas[sha]: np.frombuffer(vector, np.float32) for sha, vector in stored.items()}
        return known, [text for text in shas.values() if text not in known]

    def _with_new(
        self, texts: list[str], known: dict[str, Vector], new: dict[str, Vector]
    ) -> list[Vector]:
        if new:
            self._cache.put({self._sha(text): vector.tobytes() for text, vector in new.items()})
        return [known[text] if text in known else new[text] for text in texts]

    def _sha(self, text: str) -> str:
        return digest([self._identity + self._prefix, text])


def _embed(location: str, identity: str, prefix: str, texts: list[str]) -> list[Vector]:
    return embed_whole(load_embedder(location, identity), texts, prefix)


def embed_whole(model: Any, texts: Sequence[str], prefix: str = "") -> list[Vector]:
    """The model would cut a long text short, so its windows are embedded and averaged."""
    import numpy as np

    most = model.max_seq_length - _SPARE_TOKENS
    # A static model, such as model2vec's, has no window.
    windows = [
        [text] if math.isinf(most) else pieces(model.tokenizer, text, most) for text in texts
    ]
    flat = [prefix + window for each in windows for window in each]
    embedded = model.encode(flat, normalize_embeddings=True, show_progress_bar=False)
    groups = np.split(embedded, np.cumsum([len(each) for each in windows])[:-1])
    totals = [group.sum(axis=0) for group in groups]
    return [(total / (np.linalg.norm(total) or 1)).astype(np.float32) for total in totals]
