"""A judge's word on two answers, asked in both orders."""

from dataclasses import dataclass
from typing import Literal

from slicewatch.model.judge_spec import Scale

Winner = Literal["a", "tie", "b"]
#: How people's labels on a pair are stored.
PAIR_SCALE = Scale(1, 3)
WINNERS: dict[float, Winner] = {1: "a", 2: "tie", 3: "b"}


@dataclass(frozen=True, slots=True)
class PairVerdict:
    #: With `a` shown first, and with `b` shown first. None if either is missing.
    orders: tuple[Winner, Winner] | None
    reason: str = ""
    #: In characters, `a` minus `b`.
    longer_by: int = 0
    #: True for equal answers, which no judge is asked about.
    is_trivial: bool = False

    @property
    def winner(self) -> Winner | None:
        if self.orders is None:
            return None
        return self.orders[0] if self.orders[0] == self.orders[1] else "tie"
