"""A ruler is all that a score depends on besides the answer: scorers, expected answer, rubric."""

from collections.abc import Mapping
from dataclasses import dataclass

from slicewatch.hashing import digest
from slicewatch.scoring.base import SCORED_DIMENSIONS, ScoredDimension, Scorer
from slicewatch.suites.case import Case
from slicewatch.suites.suite import Suite


@dataclass(frozen=True, slots=True)
class Ruler:
    sha: str
    checks: tuple[Scorer, ...]


class Rulers:
    """The rulers of one version of a suite."""

    def __init__(self, suite: Suite) -> None:
        self.suite = suite
        self._by_case: dict[str, dict[ScoredDimension, Ruler]] = {}

    def of(self, case_id: str) -> Mapping[ScoredDimension, Ruler]:
        """Only the dimensions that the case is scored on."""
        if case_id not in self._by_case:
            self._by_case[case_id] = self._make(self.suite.by_id[case_id])
        return self._by_case[case_id]

    def made(self, case_id: str, dimension: str, sha: str) -> bool:
        """Whether a stored score was made with one of these rulers."""
        return any(name == dimension and each.sha == sha for name, each in self.of(case_id).items())

    def _make(self, case: Case) -> dict[ScoredDimension, Ruler]:
        rulers = {}
        for dimension in SCORED_DIMENSIONS:
            if checks := self.suite.definition.checks(case, dimension):
                depends_on = [[check.document() for check in checks], case.expected, case.rubric]
                # Every score row holds it, and it only tells one sample's few rulers apart.
                rulers[dimension] = Ruler(digest(depends_on)[:16], checks)
        return rulers
