"""The three verdicts."""

from typing import Literal

Verdict = Literal["pass", "block", "hold"]
GRAVEST_FIRST: tuple[Verdict, ...] = ("block", "hold", "pass")


def gravest(*verdicts: Verdict) -> Verdict:
    return min(verdicts, key=GRAVEST_FIRST.index)
