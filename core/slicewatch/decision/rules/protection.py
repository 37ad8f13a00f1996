"""Rule 2: a critical or replay case is gated by itself, however many others surround it."""

from slicewatch.decision.evidence import Evidence
from slicewatch.decision.rules.schedules import SETTLING_DEPTH, schedule_of
from slicewatch.decision.tally import CaseTally
from slicewatch.model.release import ProtectedCase, ProtectedState


def stopping_cases(evidence: Evidence) -> list[ProtectedCase]:
    return [
        found
        for case in sorted(() if evidence.other_user else evidence.protected)
        for dimension in evidence.scored
        if case not in evidence.untrusted.get(dimension, ())
        and (found := _stop(evidence, case, dimension))
    ]


def wanted_redraws(evidence: Evidence) -> dict[str, int]:
    """A case without any answer has had its retries."""
    schedule, drawn = schedule_of(evidence), evidence.now.drawn
    # One sample would let a case that mostly fails pass too often.
    shallow = evidence.protected if evidence.auto and evidence.redrawable[1] else ()
    return {case: SETTLING_DEPTH for case in shallow if drawn[case][1] < SETTLING_DEPTH} | {
        each.case: max(depth, SETTLING_DEPTH)
        for each in stopping_cases(evidence)
        if each.candidate is not None and evidence.redrawable[1]
        if (depth := schedule.next_depth(drawn[each.case][1]))
    }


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
    elif now is not None and now < 0.5 and 2 * (before.passed + before.missing) > before.samples:
        state = "uncompared"  # the scores that the baseline lacks may have been passes
    else:
        return None
    return ProtectedCase(case=case, dimension=dimension, state=state, baseline=then, candidate=now)


def _pass_share(tally: CaseTally) -> float | None:
    return tally.passed / len(tally.values) if tally.values else None


def _awaits_redraw(evidence: Evidence, case: str) -> bool:
    deepest = schedule_of(evidence).depths[-1]
    return evidence.redrawable[1] and evidence.now.drawn[case][1] < deepest
