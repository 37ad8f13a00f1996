"""What the local models have in common: loading, batching, and texts longer than their window."""

import asyncio
import math
from collections.abc import Awaitable, Callable, Hashable, Sequence
from pathlib import Path
from typing import Any, Generic, TypeVar

from slicewatch.model.errors import InputError
from slicewatch.model.phrases import one_line

Question = TypeVar("Question", bound=Hashable)
Result = TypeVar("Result")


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
