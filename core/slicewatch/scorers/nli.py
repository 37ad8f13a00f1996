"""The local NLI model: whether a text entails or contradicts another. English only."""

import re
from functools import cache
from itertools import pairwise
from typing import Any

from slicewatch.model.judge import NLI_MODEL, NLI_REVISION
from slicewatch.model.phrases import one_line
from slicewatch.model.scorer import Answer, Score
from slicewatch.scorers.local_models import load_model, pieces
from slicewatch.scorers.tools import Tools

# Two half windows of context and one claim fit the model's 512 tokens.
_HALF_WINDOW_TOKENS = 180
_CLAIM_TOKENS = 120
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n+")


@cache
def load() -> Any:
    advice = "It is downloaded once, so check the connection to Hugging Face."
    return load_model("CrossEncoder", NLI_MODEL, advice, revision=NLI_REVISION)


async def score(answer: Answer, tools: Tools) -> Score:
    """As a judge. The score is that of the weakest claim, where the context supports it best."""
    windows, claims = _windows(answer.context), _claims(answer.text)
    chances = await tools.batched(_entailment)(
        [(window, claim) for claim in claims for window in windows]
    )
    support = [
        max(chances[start : start + len(windows)]) for start in range(0, len(chances), len(windows))
    ]
    lowest = min(support)
    weakest = one_line(claims[support.index(lowest)], 200)
    return Score(lowest, f'the context entails "{weakest}" with probability {lowest:.2f}')


def _windows(context: tuple[str, ...]) -> list[str]:
    """They overlap by half, so that no passage is only ever seen cut in two."""
    halves = pieces(load().tokenizer, "\n\n".join(context), _HALF_WINDOW_TOKENS)
    return [first + second for first, second in pairwise(halves)] or halves


def _claims(text: str) -> list[str]:
    """A short answer whole, and a long one sentence by sentence."""
    tokenizer = load().tokenizer
    whole = pieces(tokenizer, text, _CLAIM_TOKENS)
    sentences = [each for each in _SENTENCE_END.split(text) if each.strip()]
    if len(whole) == 1 or not sentences:
        return whole
    return [piece for sentence in sentences for piece in pieces(tokenizer, sentence, _CLAIM_TOKENS)]


def _entailment(pairs: list[tuple[str, str]]) -> list[float]:
    return _chances("entailment", pairs)


def contradiction(pairs: list[tuple[str, str]]) -> list[float]:
    return _chances("contradiction", pairs)


def _chances(label: str, pairs: list[tuple[str, str]]) -> list[float]:
    model = load()
    # Small batches hold texts of like length, and so little padding.
    chances = model.predict(pairs, batch_size=8, apply_softmax=True, show_progress_bar=False)
    return [round(float(row[model.config.label2id[label]]), 5) for row in chances]
