"""Rule 2: a critical or replay case is gated by itself, however many others surround it."""

from slicewatch.decision.evidence import Evidence
from slicewatch.decision.rules.v1 import REDRAW_DEPTHS
from slicewatch.decision.tally import CaseTally
from slicewatch.model.depth import FULL_DEPTH
from slicewatch.model.dimensions import SCORED_DIMENSIONS
from slicewatch.model.release import ProtectedCase, ProtectedState


def stopping_cases(evidence: Evidence) -> list[ProtectedCase]:
    return [
        found
        for case in sorted(evidence.protected)
        for dimension in SCORED_DIMENSIONS
        if case not in evidence.untrusted.get(dimension, ())
        and (found := _stop(evidence, case, dimension))
    ]


def next_depth(evidence: Evidence, found: ProtectedCase) -> int | None:
    """None if it is settled. A case without any answer has had its retries."""
    if found.candidate is None or not _awaits_redraw(evidence, found.case):
        return None
    return next(each for each in REDRAW_DEPTHS if each > evidence.now.drawn[found.case][1])


def _stop(evidence: Evidence, case: str, dimension: str) -> ProtectedCase | None:
    look = evidence.now
    before = look.baseline.get(dimension, {}).get(case, CaseTally())
    after = look.candidate.get(dimension, {}).get(case, CaseTally())
    then, now = _pass_share(before), _pass_share(after)
    passed_before = then is not None and then > 0.5
    # Repeats without a context count only where the baseline mostly passed all of its own.
    due = look.drawn[case][0] if 2 * before.passed > before.drawn else after.samples
    if passed_before:
        could_fail = 2 * after.passed < due
    else:
        could_fail = (
            case in evidence.must_pass and after.missing > 0 and 2 * sum(after.values) < due
        )
    state: ProtectedState
    if passed_before and now is not None and now < 0.5:
        state = "unconfirmed" if _awaits_redraw(evidence, case) else "broken"
    elif (due and now is None) or could_fail:
        state = "unanswered"
    else:
        return None
    return ProtectedCase(case=case, dimension=dimension, state=state, baseline=then, candidate=now)


def _pass_share(tally: CaseTally) -> float | None:
    return tally.passed / len(tally.values) if tally.values else None


def _awaits_redraw(evidence: Evidence, case: str) -> bool:
    return evidence.redrawable[1] and evidence.now.drawn[case][1] < FULL_DEPTH
