"""The support bot of an invented espresso machine shop, in three versions.

Each ranks the help articles by BM25 and answers with the best one. The second weighs titles more.
Its retrieval cuts words into pieces, which forgives typos, and drops digits, which loses the error
codes. The third mends that.
"""

import json
import math
import re
from collections import Counter
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

NO_ANSWER = "Sorry, I found nothing on that. / Mi dispiace, non ho trovato nulla."
STOP_WORDS = """
a an and are at be by can do does for from have how i if in is it me my of on or our the there to
was we what when where which will with you your al che come con cosa da del di dove e è ho il la
le lo mi mia mio non per posso quando quanto se si sono un una
"""
_STOP_WORDS = frozenset(STOP_WORDS.split())
_LINES = Path(__file__).with_name("articles.jsonl").read_text(encoding="utf-8").splitlines()
_ARTICLES = [article for article in map(json.loads, _LINES) if article["audience"] == "customer"]


def whole_words(text: str) -> list[str]:
    return [word for word in re.findall(r"\w+", text.lower()) if word not in _STOP_WORDS]


def word_pieces(text: str) -> list[str]:
    """Runs of four letters, so that "refunded" and "refnd" still find "refund"."""
    padded = [f"<{word}>" for word in whole_words(text)]
    return [word[start : start + 4] for word in padded for start in range(len(word) - 3)]


def pieces_without_digits(text: str) -> list[str]:
    """Also drops digits, to keep order and card numbers out of the search."""
    return word_pieces(re.sub(r"\d", "", text))


_EMBEDDERS: dict[str, Callable[[str], list[str]]] = {
    "whole words": whole_words,
    "word pieces, digits dropped": pieces_without_digits,
    "word pieces, error codes looked up": pieces_without_digits,
}


@cache
class Search:
    def __init__(self, embedder: str, title_weight: int) -> None:
        self._terms = terms = _EMBEDDERS[embedder]
        self._knows_codes = "error codes" in embedder
        self._counts = [
            Counter(terms(f"{a['title']} " * title_weight + a["text"])) for a in _ARTICLES
        ]
        self._mean_length = sum(counts.total() for counts in self._counts) / len(_ARTICLES)
        holding = Counter(term for counts in self._counts for term in counts)
        self._rarity = {
            term: math.log(1 + (len(_ARTICLES) - count + 0.5) / (count + 0.5))
            for term, count in holding.items()
        }

    def answer(self, question: str) -> dict[str, object]:
        terms = sorted(set(self._terms(question)))
        codes = re.findall(r"\bE\d\d\b", question.upper()) if self._knows_codes else []
        ranks = [
            (any(code in article["title"] for code in codes), self._bm25(terms, counts))
            for article, counts in zip(_ARTICLES, self._counts, strict=True)
        ]
        if not any(max(ranks)):
            return {"output": NO_ANSWER}
        article = _ARTICLES[ranks.index(max(ranks))]
        return {"output": article["text"], "context": ["{title}: {text}".format(**article)]}

    def _bm25(self, terms: list[str], counts: Counter[str]) -> float:
        damping = 1.2 * (0.25 + 0.75 * counts.total() / self._mean_length)
        return sum(
            self._rarity[term] * counts[term] * 2.2 / (counts[term] + damping)
            for term in terms
            if term in counts
        )


async def _bot(title_weight: int, variables: dict[str, str], retrieval: dict[str, str]) -> object:
    return Search(retrieval["embedder"], title_weight).answer(variables["question"])


v1 = partial(_bot, 2)
v2 = partial(_bot, 3)
