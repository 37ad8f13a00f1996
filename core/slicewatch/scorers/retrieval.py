"""The scorer of a search: the sources that came back, against the expected ones."""

import math
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, Literal

from pydantic import PositiveInt

from slicewatch._util.texts import parse_json
from slicewatch.model.defaults import STORAGE
from slicewatch.model.scorer import Answer, Score, Scorer
from slicewatch.scorers.tools import Tools


class Retrieval(Scorer):
    """Recall, MRR or nDCG of the context that the target returned, or else of its answer's list."""

    type: Literal["retrieval"] = "retrieval"
    graded: bool = STORAGE["Retrieval"]["graded"]
    measure: Literal["recall", "mrr", "ndcg"] = STORAGE["Retrieval"]["measure"]
    #: By default, all that were returned.
    k: PositiveInt | None = None

    def objection(self, expected: str, rubric: str) -> str | None:
        if _gains(expected):
            return None
        return (
            'the retrieval scorer needs sources in "expected": ["a", "b"], or {"a": 2, "b": 1} '
            "with how relevant each is."
        )

    async def score(self, answer: Answer, tools: Tools) -> Score:
        wanted = _gains(answer.expected)
        returned = _names(answer.retrieved or _listed(answer.text))[: self.k]
        unseen = dict(wanted)
        gains = [unseen.pop(source, 0.0) for source in returned]  # a repeat earns nothing
        first = next((rank for rank, gain in enumerate(gains, start=1) if gain), None)
        found = len(wanted) - len(unseen)
        value = {
            "recall": found / len(wanted),
            "mrr": 1 / first if first else 0.0,
            "ndcg": _discounted(gains)
            / _discounted(sorted(wanted.values(), reverse=True)[: self.k]),
        }[self.measure]
        reason = f"{found} of {len(wanted)} expected sources are among {len(returned)} returned"
        return Score(min(1.0, value), f"{reason}, the first at rank {first}" if first else reason)


def _discounted(gains: Iterable[float]) -> float:
    """Järvelin and Kekäläinen (2002), with the usual discount of log2(rank + 1)."""
    return sum(gain / math.log2(rank + 1) for rank, gain in enumerate(gains, start=1))


def _gains(expected: str) -> dict[str, float]:
    with suppress(ValueError):
        if isinstance(graded := parse_json(expected), dict):
            are_gains = all(type(g) in (int, float) and 0 <= g < 1e100 for g in graded.values())
            return {n.strip(): g for n, g in graded.items() if g} if are_gains else {}
    return dict.fromkeys(filter(None, _names(_listed(expected))), 1.0)


def _listed(text: str) -> list[Any]:
    """A JSON array, or else a source a line."""
    with suppress(ValueError):
        if isinstance(found := parse_json(text), list):
            return found
    return list(filter(str.strip, text.splitlines()))


def _names(sources: Iterable[Any]) -> list[str]:
    return [str(each).strip() for each in sources]
