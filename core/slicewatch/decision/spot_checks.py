"""What people's labels on a few cases make of a judge's difference between the sides."""

from dataclasses import replace

from slicewatch.decision.evidence import Evidence
from slicewatch.decision.tally import ROUNDING, SIGNIFICANCE
from slicewatch.model.case import ALL
from slicewatch.model.release import SpotCheck
from slicewatch.stats.loss import corrected_loss

#: The cases that are labelled by each look.
SIZES = (40, 80, 160)
_MOST_SKIPPED = 0.1


def judged(evidence: Evidence) -> list[SpotCheck]:
    """Drawing more cases must not set aside a fall that the labels so far have shown."""
    so_far = [_judged(evidence, replace(each, waiting=0)) for each in evidence.spot_checks]
    return [
        replace(found, waiting=each.waiting) if found.state == "fell" else _judged(evidence, each)
        for each, found in zip(evidence.spot_checks, so_far, strict=True)
    ]


def is_due(evidence: Evidence, check: SpotCheck) -> bool:
    is_needed = check.new_by is not None and not evidence.settings.allow_uncalibrated
    return check.state == "due" and is_needed


def _judged(evidence: Evidence, check: SpotCheck) -> SpotCheck:
    pairs = evidence.now.pairs(check.dimension, evidence.slices[ALL]).values()
    changes = [now.mean - then.mean for then, now in pairs]
    drawn = len(check.labels) + check.skipped + check.waiting
    sizes = [min(size, len(changes)) for size in SIZES]
    found = replace(
        check,
        state="due",
        judged=sum(changes) / len(changes) if changes else None,
        corrected=None,
        loss_bound=None,
        size=max(drawn, sizes[0]),
    )
    # A rater who skips the bad answers would leave only the good ones.
    if not check.labels or check.waiting or check.skipped > _MOST_SKIPPED * drawn:
        return found
    on_these, on_others = corrected_loss(check.labels, changes)
    found = replace(found, corrected=-on_these.mean, loss_bound=on_these.bound)
    if drawn < sizes[0]:
        return found
    limit = evidence.settings.allowed_drop(ALL, check.dimension) + ROUNDING
    is_past, is_last = on_these.mean > limit, drawn >= sizes[-1]
    if is_past and on_others.p_value * len(SIZES) <= SIGNIFICANCE:
        return replace(found, state="fell")
    if is_last:
        is_of_few = replace(on_these, cases=len(changes)).is_of_few_cases
        return replace(found, state="fell" if is_past and not is_of_few else "covered")
    if not is_past and on_these.bound <= 2 * limit:
        return replace(found, state="covered")
    return replace(found, size=next(size for size in sizes if size > drawn))
