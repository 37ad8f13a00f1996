"""A run's scorers with every default filled in, so that each means one thing for good."""

from collections.abc import Iterable, Mapping
from typing import Any, Self

from slicewatch.model.hashing import digest
from slicewatch.model.scorer import Bound, Scorer, ScoringContext, parse_scorer
from slicewatch.scorers.judge import BoundJudge


class Bindings:
    def __init__(self, bound: Mapping[str, Bound]) -> None:
        """`bound` is by the hash of the scorer as it is written, for those that binding changes."""
        self._bound = bound
        # Most cases share one scorer object. Keeping it keeps its id from being reused.
        self._seen: dict[int, tuple[Scorer, Bound]] = {}

    @classmethod
    def make(cls, scorers: Iterable[Scorer], setting: ScoringContext) -> Self:
        distinct = {digest(each.document()): each for each in scorers}
        bound = {sha: scorer.bind(setting) for sha, scorer in distinct.items()}
        return cls({sha: each for sha, each in bound.items() if digest(each.identity) != sha})

    @classmethod
    def from_document(cls, document: Mapping[str, Any]) -> Self:
        return cls(
            {
                sha: Bound(_parse_bound(each["scorer"]), each["identity"])
                for sha, each in document.items()
            }
        )

    def document(self) -> dict[str, Any]:
        return {
            sha: {"scorer": each.scorer.document(), "identity": each.identity}
            for sha, each in self._bound.items()
        }

    def of(self, scorer: Scorer) -> Bound:
        if id(scorer) not in self._seen:
            written = scorer.document()
            self._seen[id(scorer)] = (
                scorer,
                self._bound.get(digest(written), Bound(scorer, written)),
            )
        return self._seen[id(scorer)][1]

    def judges(self) -> list[BoundJudge]:
        return [each.scorer for each in self._bound.values() if isinstance(each.scorer, BoundJudge)]

    def all(self) -> list[Bound]:
        """Those that binding changed, among them all that run code or call a model."""
        return list(self._bound.values())

    def check(self, setting: ScoringContext) -> None:
        for each in self._bound.values():
            each.check(setting)


def _parse_bound(document: dict[str, Any]) -> Scorer:
    is_judge = document["type"] == "bound-judge"
    return BoundJudge.model_validate(document) if is_judge else parse_scorer(document)
