"""A ruler is all that a score depends on besides the answer: scorers, expected answer, rubric."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

from slicewatch.hashing import digest
from slicewatch.scoring.base import SCORED_DIMENSIONS, ScoredDimension, Scorer
from slicewatch.scoring.binding import Bindings
from slicewatch.scoring.judge import BoundJudge
from slicewatch.store import runs, suites
from slicewatch.store.database import Store
from slicewatch.suites.case import Case
from slicewatch.suites.suite import Suite


@dataclass(frozen=True, slots=True)
class Ruler:
    sha: str
    checks: tuple[Scorer, ...]

    @property
    def judges(self) -> list[BoundJudge]:
        return [check for check in self.checks if isinstance(check, BoundJudge)]


class Rulers:
    """The rulers of one run."""

    def __init__(self, suite: Suite, bindings: Bindings) -> None:
        self.suite = suite
        self.bindings = bindings
        self._by_case: dict[str, dict[ScoredDimension, Ruler]] = {}

    @classmethod
    def of_run(cls, store: Store, run: str) -> Self:
        row = runs.get(store, run)
        return cls(
            suites.load(store, row.suite_version), Bindings.from_document(row.plan["scorers"])
        )

    def of(self, case_id: str) -> Mapping[ScoredDimension, Ruler]:
        """Only the dimensions that the case is scored on."""
        if case_id not in self._by_case:
            self._by_case[case_id] = self._make(self.suite.by_id[case_id])
        return self._by_case[case_id]

    def judges(self, dimension: ScoredDimension) -> list[BoundJudge]:
        bound = (self.bindings.of(scorer).scorer for scorer in self.suite.scorers(dimension))
        return list({each.sha: each for each in bound if isinstance(each, BoundJudge)}.values())

    def made(self, case_id: str, dimension: str, sha: str) -> bool:
        """Whether a stored score was made with one of these rulers."""
        return any(name == dimension and each.sha == sha for name, each in self.of(case_id).items())

    def _make(self, case: Case) -> dict[ScoredDimension, Ruler]:
        rulers = {}
        for dimension in SCORED_DIMENSIONS:
            if bound := list(map(self.bindings.of, self.suite.definition.checks(case, dimension))):
                sha = _short_hash(tuple(each.sha for each in bound), case.expected, case.rubric)
                rulers[dimension] = Ruler(sha, tuple(each.scorer for each in bound))
        return rulers


@lru_cache(maxsize=4096)
def _short_hash(scorers: tuple[str, ...], expected: str, rubric: str) -> str:
    """Every score row holds it, and it only has to tell one sample's few rulers apart."""
    return digest([scorers, expected, rubric])[:16]
