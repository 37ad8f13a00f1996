"""A class's precision on both sides, and how far its change is beyond chance.

Precision is no mean over cases, but it falls just when the mean of this score does: 1 for an answer
that is rightly the class, 0 for one that is wrongly so, and for any other the precision of both
sides pooled. Shuffling the sides does not move that, so the within-case test stays exact.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean

from slicewatch.decision.classes import share_taken_for
from slicewatch.decision.evidence import Evidence, Pair
from slicewatch.decision.tally import CaseTally, is_change
from slicewatch.model.dimensions import PRECISION
from slicewatch.model.gate_settings import GateSettings
from slicewatch.model.release import CaseChange, Cell
from slicewatch.model.suite import slice_of_class
from slicewatch.stats.loss import Loss
from slicewatch.stats.permutation import Tails, within_case_test


@dataclass(frozen=True)
class Answered:
    """A class, and the paired cases that are of it or that either side took for it."""

    name: str
    #: Each with its own class.
    cases: Mapping[str, tuple[str, Pair]]

    @property
    def slice(self) -> str:
        return slice_of_class(self.name)

    def cell(self, settings: GateSettings) -> Cell:
        baseline, candidate = (_ratio(*self._weights[side]) for side in (0, 1))
        is_defined = baseline is not None and candidate is not None
        return Cell(
            slice=self.slice,
            dimension=PRECISION,
            cases=len(self.cases) if is_defined else 0,
            baseline=baseline,
            candidate=candidate,
            delta=None if baseline is None or candidate is None else candidate - baseline,
            max_drop=settings.allowed_drop(self.slice, PRECISION),
            max_unseen_drop=settings.allowed_unseen_drop(self.slice, PRECISION),
            broken=sum(each.broken for each in self.changes),
            fixed=sum(not each.broken for each in self.changes),
            repeats=min(pair[1].drawn for _, pair in self.cases.values()),
            undefined="precision has no interval, rho or detectable drop"
            if is_defined
            else f"the {'baseline' if baseline is None else 'candidate'} never answers this class",
        )

    @cached_property
    def changes(self) -> list[CaseChange]:
        """The other classes' cases that are newly taken for it, or no longer."""
        shares = {
            case: [1 - share_taken_for(self.name, own, side) for side in pair]
            for case, (own, pair) in self.cases.items()
            if own != self.name
        }
        return [
            CaseChange(
                case=case, dimension=PRECISION, baseline=then, candidate=now, slice=self.slice
            )
            for case, (then, now) in sorted(shares.items())
            if is_change(now - then)
        ]

    def rerun_test(self) -> Tails:
        return within_case_test(self._scores())

    def swap_test(self) -> Tails:
        """Swaps whole cases, as between two systems that are as good but err elsewhere."""
        return within_case_test(([fmean(then)], [fmean(now)]) for then, now in self._scores())

    def loss(self, delta: float) -> Loss:
        """The scores' differences add up to `delta` times the cases that were taken for it."""
        taken = fmean(answered for _, answered in self._weights)
        squares = sum((fmean(now) - fmean(then)) ** 2 for then, now in self._scores())
        return Loss(-delta, taken, squares / taken)

    @cached_property
    def _weights(self) -> list[tuple[float, float]]:
        """For each side: the cases rightly answered with it, and all that were."""
        found = []
        for side in (0, 1):
            shares = [
                (own, share_taken_for(self.name, own, pair[side]))
                for own, pair in self.cases.values()
            ]
            right = sum(share for own, share in shares if own == self.name)
            found.append((right, sum(share for _, share in shares)))
        return found

    def _scores(self) -> Iterator[tuple[list[float], list[float]]]:
        pooled = _ratio(*map(sum, zip(*self._weights, strict=True))) or 0.0

        def of(own: str, case: CaseTally) -> list[float]:
            times = round(share_taken_for(self.name, own, case) * len(case.values))
            return [float(own == self.name)] * times + [pooled] * (len(case.values) - times)

        return ((of(own, then), of(own, now)) for own, (then, now) in self.cases.values())


def answered_classes(evidence: Evidence) -> list[Answered]:
    """Those whose slice the evidence has."""
    if evidence.label_dimension is None:
        return []
    cases: defaultdict[str, dict[str, tuple[str, Pair]]] = defaultdict(dict)
    for case, pair in evidence.now.pairs(evidence.label_dimension, list(evidence.classes)).items():
        for name in {(own := evidence.classes[case]), *pair[0].mistakes, *pair[1].mistakes}:
            cases[name][case] = own, pair
    found = (Answered(name, cases[name]) for name in sorted(cases))
    return [each for each in found if each.slice in evidence.slices]


def _ratio(right: float, answered: float) -> float | None:
    return right / answered if answered else None
