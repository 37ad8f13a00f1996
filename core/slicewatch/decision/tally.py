"""A run's samples as counts by case, and the levels that the rule holds them to."""

from collections import defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from operator import attrgetter

from slicewatch.model.dimensions import DIMENSIONS, MEASURED_DIMENSIONS, in_order
from slicewatch.model.run import Depth, Mark, MeanUsage, Measured, SampleKey
from slicewatch.scorers.graders import Graders
from slicewatch.scorers.structured import FieldMatches
from slicewatch.stats.estimates import mean, p95

SIGNIFICANCE = 0.05
MOST_MISSING = 0.05
# 0.95 - 1.0 is a little under -0.05 in floating point, and must not exceed a max_drop of 0.05.
ROUNDING = 1e-9
_NO_USAGE = MeanUsage()


def is_change(difference: float) -> bool:
    """Whether a case counts as broken or fixed."""
    return abs(difference) >= 0.5 - ROUNDING


@dataclass(slots=True)
class CaseTally:
    """One case in one dimension. `values` are passes (1) and fails (0), scores or figures."""

    #: The samples that the dimension concerns.
    samples: int = 0
    errors: int = 0
    values: list[float] = field(default_factory=list)
    #: All of the case's samples, and the repeats that were asked for.
    drawn: int = 0
    planned: int = 0
    #: Kept with the dimension that shows it.
    usage: MeanUsage = _NO_USAGE
    #: How many of the values passed, which graded scores alone don't tell.
    passed: int = 0
    #: Under a label scorer: the class of each wrong answer that is one.
    mistakes: tuple[str, ...] = ()
    #: Under a fields scorer: for each field, 1 for each answer that has it right, and else 0.
    fields: dict[str, list[float]] | None = None

    @property
    def missing(self) -> int:
        """Errors and unscored samples."""
        return self.samples - len(self.values)

    @property
    def mean(self) -> float:
        return sum(self.values) / len(self.values)


#: dimension -> case -> tally. A case is absent from a dimension that doesn't apply to it.
Tallies = dict[str, dict[str, CaseTally]]


@dataclass(frozen=True)
class Scoresheet:
    """A run's samples without their texts, and the scores that one set of graders gave them."""

    graders: Graders
    rows: Sequence[Measured]
    marks: Sequence[Mark]
    mistakes: Mapping[SampleKey, str] = field(default_factory=dict)
    fields: FieldMatches = field(default_factory=dict)

    def tally(
        self,
        depth: Depth,
        overruled: Container[SampleKey] = (),
        figures: Iterable[str] = MEASURED_DIMENSIONS,
    ) -> Tallies:
        """Of the samples within `depth`. Those in `overruled` count as safe.

        Of the measured dimensions only `figures` are tallied, since each takes memory a case.
        """
        tallies: defaultdict[str, dict[str, CaseTally]] = defaultdict(dict)
        readers = {name: attrgetter(str(DIMENSIONS[name].measures)) for name in figures}
        measured = {
            name: read
            for name, read in readers.items()
            if any(read(row) is not None for row in self.rows)
        }
        metered = any(row[-3:] != _NO_USAGE for row in self.rows)
        for case, group in groupby(self.rows, attrgetter("case_id")):
            planned = depth.of(case)
            rows = [row for row in group if row.repeat < planned]
            errors = [row.outcome for row in rows].count("error")
            for dimension in [*self.graders.of(case), *measured]:
                tallies[dimension][case] = CaseTally(len(rows), errors, [], len(rows), planned)
            for name, read in measured.items():
                own = tallies[name][case]
                own.values = [value for value in map(read, rows) if value is not None]
                if metered and DIMENSIONS[name].shows_usage:
                    own.usage = mean_usage(rows)
        graders_of, labelled = self.graders.of, self.graders.suite.label_dimension
        for case, repeat, dimension, _, value, passed in self.marks:
            each = tallies[dimension].get(case)
            if each is None or passed is None or repeat >= each.planned:
                continue
            if value is None:  # the dimension does not concern this sample
                each.samples -= 1
                continue
            passed = passed or ((case, repeat) in overruled and DIMENSIONS[dimension].flags_answers)
            each.passed += passed
            each.values.append(value if graders_of(case)[dimension].is_graded else float(passed))
            if dimension == labelled and (case, repeat) in self.mistakes:
                each.mistakes += (self.mistakes[case, repeat],)
            if self.fields and (matches := self.fields.get((case, repeat, dimension))):
                each.fields = each.fields or {}
                for name, is_right in matches.items():
                    each.fields.setdefault(name, []).append(float(is_right))
        kept = {
            name: {case: each for case, each in tallies[name].items() if each.samples}
            for name in in_order(tallies)
        }
        return {name: by_case for name, by_case in kept.items() if by_case}


def mean_usage(items: Sequence[Measured | MeanUsage]) -> MeanUsage:
    columns = zip(*map(attrgetter(*MeanUsage._fields), items), strict=True)
    return MeanUsage(*(mean([value for value in each if value is not None]) for each in columns))


def even_values(cases: Iterable[CaseTally]) -> list[list[float]]:
    """Without the repeats that only some cases got, which would outweigh the others."""
    listed = list(cases)
    common = min((case.planned for case in listed), default=0)
    return [case.values if len(case.values) <= common else case.values[:common] for case in listed]


def cell_value(dimension: str, cases: Iterable[CaseTally]) -> float | None:
    if DIMENSIONS[dimension].reduce == "p95":
        return p95([value for values in even_values(cases) for value in values])
    return mean([case.mean for case in cases if case.values])
