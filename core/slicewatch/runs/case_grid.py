"""A table with a row a case and a column a run: finding, sorting and reading its rows."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, get_args

from slicewatch._util.bulk import batches
from slicewatch.model.actor import reads
from slicewatch.model.case import ALL, Case
from slicewatch.model.release import Release
from slicewatch.model.run import PENDING, WORST_FIRST, Sample
from slicewatch.model.transcript import calls_in
from slicewatch.runs.browse import SampleReader, check_choice, suite_of
from slicewatch.runs.scores import graders_of
from slicewatch.stats.estimates import mean
from slicewatch.store import samples
from slicewatch.store.database import Store

Show = Literal["any", "failures", "different", "flaky", "passed", "failed", "error", "unscored"]
Order = Literal["suite", "score", "gap", "cost", "latency"]
SHOWS: tuple[Show, ...] = get_args(Show)
#: For each run, a figure of each case.
_Columns = list[dict[str, float]]


@dataclass(frozen=True)
class GridFilter:
    slice: str = ALL
    show: str = "any"
    #: Looked for in a case's id and variables, and in any output or error.
    text: str = ""
    order: str = "suite"


@dataclass(frozen=True)
class Folded:
    """One run's samples of one case."""

    samples: Sequence[Sample]
    #: The dimension of its score.
    dimension: str
    #: True if a pass is one in that dimension, and not in all of them.
    by_dimension: bool = False

    def outcome_of(self, sample: Sample) -> str:
        if not self.by_dimension or sample.error:
            return sample.outcome
        return {True: "passed", False: "failed", None: "unscored"}[
            sample.passes.get(self.dimension)
        ]

    @property
    def outcomes(self) -> Counter[str]:
        return Counter(map(self.outcome_of, self.samples))

    @property
    def word(self) -> str:
        found = self.outcomes
        if len(found) > 1 and found["passed"]:
            return "mixed"
        return min(found, key=WORST_FIRST.index, default="never run")

    @property
    def score(self) -> float | None:
        return mean(
            [s for each in self.samples if (s := each.scores.get(self.dimension)) is not None]
        )

    @property
    def cost(self) -> float | None:
        return mean([each.cost for each in self.samples if each.cost is not None])

    @property
    def latency_ms(self) -> float | None:
        return mean([each.latency_ms for each in self.samples if each.latency_ms is not None])

    @property
    def answers(self) -> list[tuple[Sample, int]]:
        """Each different one with how often it came. The commonest outcome leads, or the worse."""
        groups: dict[object, list[Sample]] = {}
        for each in self.samples:
            calls = repr([call.plain() for call in calls_in(each.messages)])
            groups.setdefault((each.output, each.error, self.outcome_of(each), calls), []).append(
                each
            )
        counts = self.outcomes

        def place(same: list[Sample]) -> tuple[int, int, int]:
            outcome = self.outcome_of(same[0])
            return -counts[outcome], WORST_FIRST.index(outcome), -len(same)

        return [(same[0], len(same)) for same in sorted(groups.values(), key=place)]


@dataclass(frozen=True)
class GridRow:
    case: Case
    cells: Sequence[Folded]
    #: Further sentences for when the row is open.
    notes: Sequence[str] = ()


class CaseGrid:
    """Its runs are of one version of a suite. What filters need is read once."""

    def __init__(
        self,
        store: Store,
        runs: Sequence[str],
        dimension: str,
        cases: Sequence[str] | None = None,
        *,
        by_dimension: bool = False,
    ) -> None:
        """With `by_dimension`, a sample passes or fails in that one, if the suite has several."""
        self._store, self._runs, self._dimension = store, runs, dimension
        self._cases = None if cases is None else set(cases)
        self.suite = suite_of(store, runs[0])
        scored = list(filter(self.suite.scorers, self.suite.definition.dimensions))
        self._by_dimension = by_dimension and len(scored) > 1 and dimension in scored

    def find(self, wanted: GridFilter) -> list[str]:
        check_choice("slice", wanted.slice, list(self.suite.slices))
        check_choice("filter", wanted.show, SHOWS)
        is_shown = self._test_for(wanted.show)
        found = [
            case
            for case in self.suite.slices[wanted.slice]
            if (self._cases is None or case in self._cases)
            and (outcomes := [each[case] for each in self._outcomes if case in each])
            and is_shown(outcomes)
        ]
        if text := wanted.text.strip():
            said = {
                case for run in self._runs for case, _ in samples.matching(self._store, run, text)
            }
            found = [
                case for case in found if case in said or self.suite.by_id[case].mentions(text)
            ]
        return found if wanted.order == "suite" else sorted(found, key=self._key_for(wanted.order))

    def rows(self, cases: Sequence[str]) -> Iterator[GridRow]:
        readers = [SampleReader(self._store, run) for run in self._runs]
        for ids in batches(cases):
            columns = [_by_case(reader.of_cases(set(ids))) for reader in readers]
            for case in ids:
                cells = [
                    Folded(each[case], self._dimension, self._by_dimension) for each in columns
                ]
                yield GridRow(self.suite.by_id[case], cells)

    @cached_property
    def _outcomes(self) -> list[dict[str, dict[str, int]]]:
        found = []
        for run in self._runs:
            counts: Mapping[str, Mapping[str, int]] = samples.outcomes_by_case(self._store, run)
            counts = self._in_the_dimension(run, counts) if self._by_dimension else counts
            found.append(
                {
                    case: {"unscored" if name == PENDING else name: n for name, n in own.items()}
                    for case, own in counts.items()
                }
            )
        return found

    def _in_the_dimension(
        self, run: str, overall: Mapping[str, Mapping[str, int]]
    ) -> dict[str, dict[str, int]]:
        found = {case: Counter(error=own.get("error", 0)) for case, own in overall.items()}
        graders, words = graders_of(self._store, run), {True: "passed", False: "failed"}
        for mark in samples.marks(self._store, run):
            if mark.dimension == self._dimension and graders.made(
                mark.case_id, mark.dimension, mark.ruler
            ):
                found[mark.case_id]["unscored" if mark.passed is None else words[mark.passed]] += 1
        return {case: dict(+own) or {"unscored": 1} for case, own in found.items()}

    @staticmethod
    def _test_for(show: str) -> Callable[[list[dict[str, int]]], bool]:
        def mostly_passes(counts: dict[str, int]) -> bool:
            return 2 * counts.get("passed", 0) > sum(counts.values())

        tests: dict[str, Callable[[list[dict[str, int]]], bool]] = {
            "any": lambda _: True,
            "failures": lambda row: any("failed" in each or "error" in each for each in row),
            "different": lambda row: len(set(map(mostly_passes, row))) > 1,
            "flaky": lambda row: any("passed" in each and "failed" in each for each in row),
        }
        return tests.get(show, lambda row: any(show in each for each in row))

    def _key_for(self, order: str) -> Callable[[str], float]:
        """The lowest score first, and of the others the highest. Unknown ones come last."""
        check_choice("order", order, ["suite", "score", "gap", "cost", "latency"])
        if order in ("score", "gap"):
            columns = self._scores
        else:
            name = "cost" if order == "cost" else "latency_ms"
            columns = [samples.means_by_case(self._store, run, name) for run in self._runs]

        def key(case: str) -> float:
            if not (known := [each[case] for each in columns if case in each]):
                return float("inf")
            if order == "score":
                return sum(known) / len(known)
            return min(known) - max(known) if order == "gap" else -max(known)

        return key

    @cached_property
    def _scores(self) -> _Columns:
        if self._dimension == "task":
            return [samples.means_by_case(self._store, run, "task_score") for run in self._runs]
        graders = graders_of(self._store, self._runs[0])
        return [
            {
                case: value
                for case, ruler, value in samples.mean_scores(self._store, run, self._dimension)
                if graders.made(case, self._dimension, ruler)
            }
            for run in self._runs
        ]


@reads
def rows_of_release(
    store: Store, release: Release, cases: Sequence[str], dimension: str
) -> list[GridRow]:
    """The samples that it rests on, both sides scored by the candidate's scorers."""
    rows = {}
    for pair in release.pairs:
        graders = graders_of(store, pair[1].run)
        own = graders.suite.by_id.keys() & cases
        sides = [
            _by_case(
                each
                for each in SampleReader(store, side.run, graders).of_cases(own)
                if each.repeat < side.depth.of(each.case)
            )
            for side in pair
        ]
        for case in own:
            rows[case] = GridRow(
                graders.suite.by_id[case], [Folded(e[case], dimension, True) for e in sides]
            )
    return [rows[case] for case in cases]


@reads
def cases_of_release(store: Store, release: Release) -> dict[str, Case]:
    """The golden ones, and those of its reserve."""
    return {c.id: c for _, side in release.pairs for c in suite_of(store, side.run).cases}


def _by_case(found: Iterator[Sample]) -> dict[str, list[Sample]]:
    groups = defaultdict(list)
    for sample in sorted(found, key=lambda each: each.repeat):
        groups[sample.case].append(sample)
    return groups
