"""A check that says how a case's other checks add up, for the task or for a metric."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

from pydantic import NonNegativeFloat

from slicewatch.model.scorer import Answer, Scorer, Unscored

if TYPE_CHECKING:
    from slicewatch.scorers.tools import Tools


class Weighted(Scorer):
    """The weighted mean of a case's own checks."""

    type: Literal["weighted"] = "weighted"
    #: One for each of the case's checks that is not itself weighted. One of 0 is left out.
    weights: tuple[NonNegativeFloat, ...] = ()
    #: The suite's metric that it is for, and not the task.
    metric: str | None = None
    #: It then passes as unweighted checks do, and the threshold has no say.
    each_must_pass: bool = False

    async def score(self, answer: Answer, tools: "Tools") -> Unscored:
        return Unscored("there is no check to weigh")


def arranged(checks: Sequence[Scorer], of_metric: Weighted | None, name: str) -> tuple[Scorer, ...]:
    """Those of a case's checks that count in one dimension, behind the one that weighs them."""
    plain = [check for check in checks if not isinstance(check, Weighted)]
    wanted = name if of_metric else None
    own = next((c for c in checks if isinstance(c, Weighted) and c.metric == wanted), None)
    if own is None:
        return () if of_metric else tuple(plain)
    counted = [check for check, weight in zip(plain, own.weights, strict=False) if weight]
    weights = tuple(filter(None, own.weights))
    return (of_metric or own).model_copy(update={"weights": weights}), *counted


def flaw_of_weights(checks: Sequence[Scorer], metrics: Sequence[str]) -> str | None:
    """`metrics` are the suite's weighted ones."""
    weighing = [check for check in checks if isinstance(check, Weighted)]
    others = len(checks) - len(weighing)
    for each in weighing:
        if len(each.weights) != others or not any(each.weights) or each.negate:
            return (
                f'a weighted check needs "weights" with a number for each of the other {others}, '
                "not all of them 0, and can't be negated."
            )
        if each.metric is not None and each.metric not in metrics:
            return f'write "metrics: {{{each.metric}: {{type: weighted}}}}" in the suite.'
    if len({each.metric for each in weighing}) < len(weighing):
        return "two weighted checks are for the same dimension. Remove one."
    return None
