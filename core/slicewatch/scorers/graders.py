"""All that a score depends on besides the answer: bound scorers, expected answer and rubric."""

from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple, Self

from slicewatch.model.case import Case
from slicewatch.model.dimensions import DIMENSIONS
from slicewatch.model.hashing import digest
from slicewatch.model.scorer import Bound, Scorer, ScoringContext, Weighted, parse_scorer
from slicewatch.model.suite import Suite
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
        bound = {sha: scorer.for_a_new_run(setting) for sha, scorer in distinct.items()}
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

    @property
    def has_a_batched_judge(self) -> bool:
        return any(each.spec.batch for each in self.judges())

    def all(self) -> list[Bound]:
        """Those that binding changed, among them all that run code or call a model."""
        return list(self._bound.values())

    def check(self, setting: ScoringContext) -> None:
        for each in self._bound.values():
            each.check(setting)


def _parse_bound(document: dict[str, Any]) -> Scorer:
    is_judge = document["type"] == "bound-judge"
    return BoundJudge.model_validate(document) if is_judge else parse_scorer(document)


class Grader(NamedTuple):
    sha: str
    checks: tuple[Scorer, ...]
    #: Its cells take its score, and not its pass or fail.
    is_graded: bool

    @property
    def judges(self) -> list[BoundJudge]:
        return [check for check in self.checks if isinstance(check, BoundJudge)]


_Checks = tuple[str, tuple[str, ...], tuple[Scorer, ...], bool]


class Graders:
    """The graders of one run."""

    def __init__(self, suite: Suite, bindings: Bindings) -> None:
        self.suite = suite
        self.bindings = bindings
        self._usual: list[_Checks] | None = None
        self._by_case: dict[str, dict[str, Grader]] = {}

    def of(self, case_id: str) -> Mapping[str, Grader]:
        """Only the dimensions that the case is scored on."""
        if case_id not in self._by_case:
            self._by_case[case_id] = self._make(self.suite.by_id[case_id])
        return self._by_case[case_id]

    def judges(self, dimension: str) -> list[BoundJudge]:
        bound = (self.bindings.of(scorer).scorer for scorer in self.suite.scorers(dimension))
        return list({each.sha: each for each in bound if isinstance(each, BoundJudge)}.values())

    def ignores_silence(self, case_id: str) -> bool:
        """Whether an empty answer would fail no task check, since none asks for anything."""
        if (task := self.of(case_id).get("task")) is None:
            return True
        rule, *others = task.checks
        checks = others if isinstance(rule, Weighted) else task.checks
        quiet = (check.negate or not check.reads_the_answer for check in checks)
        # Where a mean decides, one check that it passes may carry it.
        return any(quiet) if isinstance(rule, Weighted) and not rule.each_must_pass else all(quiet)

    def made(self, case_id: str, dimension: str, sha: str) -> bool:
        """Whether a stored score was made with one of these graders."""
        grader = self.of(case_id).get(dimension)
        return grader is not None and grader.sha == sha

    def _make(self, case: Case) -> dict[str, Grader]:
        graders = {}
        is_usual = not case.has_own_scoring
        if is_usual and self._usual is None:
            self._usual = self._bound_checks(case)
        for dimension, shas, checks, is_graded in (is_usual and self._usual) or self._bound_checks(
            case
        ):
            sha = _short_hash(shas, case.expected_in(dimension), case.rubric)
            graders[dimension] = Grader(sha, checks, is_graded)
        return graders

    def _bound_checks(self, case: Case) -> list[_Checks]:
        return [
            (dimension, tuple(each.sha for each in bound), checks, is_graded_by(dimension, checks))
            for dimension in self.suite.definition.dimensions
            if (bound := list(map(self.bindings.of, self.suite.definition.checks(case, dimension))))
            for checks in [tuple(each.scorer for each in bound)]
        ]


def is_graded_by(dimension: str, checks: tuple[Scorer, ...]) -> bool:
    graded = (c.spec.is_graded if isinstance(c, BoundJudge) else c.graded for c in checks)
    # Beside a check that has a cut of its own, a mean would blur that cut.
    others = [check for check in checks if not getattr(check, "by_mean", False)]
    by_mean = len(others) < len(checks) and all(check.is_binary for check in others)
    return not DIMENSIONS[dimension].flags_answers and (by_mean or any(graded))


@lru_cache(maxsize=4096)
def _short_hash(scorers: tuple[str, ...], expected: str, rubric: str) -> str:
    """Every score row holds it, and it only has to tell one sample's few graders apart."""
    return digest([scorers, expected, rubric])[:16]
