"""The three verdicts, and the three layers."""

from typing import Literal, get_args

Verdict = Literal["pass", "block", "hold"]
GRAVEST_FIRST: tuple[Verdict, ...] = ("block", "hold", "pass")


def gravest(*verdicts: Verdict) -> Verdict:
    return min(verdicts, key=GRAVEST_FIRST.index)


Layer = Literal["smoke", "full", "replay"]
LAYERS: tuple[Layer, ...] = get_args(Layer)
