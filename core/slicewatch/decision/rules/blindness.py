"""Rule 2: scorers that can't see a loss decide nothing."""

from statistics import fmean

from slicewatch.decision.evidence import Evidence
from slicewatch.decision.levels import ROUNDING, SIGNIFICANCE
from slicewatch.decision.tally import CaseTally
from slicewatch.model.case import ALL
from slicewatch.model.release import Silence
from slicewatch.stats.permutation import within_case_test

_MOST_MORE_EMPTY = 0.05


def blind_dimensions(evidence: Evidence) -> set[str]:
    """Those in which the baseline has nothing to lose."""
    return {
        dimension
        for dimension, by_case in evidence.now.baseline.items()
        if dimension in evidence.scored and not any(map(_has_merit, by_case.values()))
    }


def silences(evidence: Evidence) -> list[Silence]:
    """Where answers turned empty unseen. In one slice of many, that must be beyond noise."""
    found = []
    for name, members in evidence.slices.items() if evidence.empty else ():
        if cases := [evidence.empty[case] for case in members if case in evidence.empty]:
            then, now = (fmean(fmean(case[side]) for case in cases) for side in (0, 1))
            if now - then > _MOST_MORE_EMPTY + ROUNDING and (
                name == ALL
                or not evidence.tested
                or within_case_test(cases).better * len(evidence.slices) <= SIGNIFICANCE
            ):
                found.append(Silence(name, then, now))
    return found


def _has_merit(case: CaseTally) -> bool:
    """It passes as often as not, or a graded judge gives it part of the score."""
    is_graded = sum(case.values) != case.passed
    return bool(case.values) and (is_graded or 2 * case.passed >= len(case.values))
