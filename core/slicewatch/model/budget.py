"""What one command may spend on calls, as its user chose, and what it has spent."""

from dataclasses import astuple, dataclass, field
from operator import add
from typing import Any

from slicewatch.model.phrases import count, dollars


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """What a user may choose for any work that makes calls. None leaves it to the suite."""

    repeats: int | None = None
    concurrency: int | None = None
    #: In US dollars.
    max_cost: float | None = None
    max_calls: int | None = None
    #: Whether answers are taken over from an earlier gate, or from the last pin.
    reuse: bool | None = None
    max_traces: int | None = None


AS_USUAL = RunOptions()


class CapReached(Exception):
    """No further call may start."""


@dataclass(frozen=True)
class Spent:
    calls: int = 0
    judge_calls: int = 0
    #: US dollars for both kinds, as far as prices are known.
    cost: float = 0.0
    #: In and out. A target's are kept with its samples.
    judge_tokens: int = 0

    def __add__(self, other: "Spent") -> "Spent":
        return Spent(*map(add, astuple(self), astuple(other)))


@dataclass
class Budget:
    max_cost: float | None = None
    #: Calls to targets. Judges' calls follow from those.
    max_calls: int | None = None
    calls: int = 0
    judge_calls: int = 0
    cost: float = 0.0
    judge_tokens: int = 0
    #: Of `calls`, those that wait in a batch. The process that reads their answers reports them.
    batched: int = 0
    #: By the same job before it was resumed. It is reported, and not held against the cap.
    earlier: Spent = field(default_factory=Spent)

    @property
    def spent(self) -> Spent:
        return self.earlier + Spent(
            self.calls - self.batched, self.judge_calls, self.cost, self.judge_tokens
        )

    @property
    def caps(self) -> dict[str, Any]:
        return {"max_cost": self.max_cost, "max_calls": self.max_calls}

    @property
    def is_out_of_money(self) -> bool:
        return self.max_cost is not None and self.cost >= self.max_cost

    @property
    def cap(self) -> str:
        caps = [
            *([] if self.max_cost is None else [dollars(self.max_cost)]),
            *([] if self.max_calls is None else [count(self.max_calls, "call")]),
        ]
        return " and ".join(caps)

    def allows(self, calls: int, cost: float | None = None) -> bool:
        too_many = self.max_calls is not None and self.calls + calls > self.max_calls
        too_dear = self.max_cost is not None and self.cost + (cost or 0) > self.max_cost
        return not (too_many or too_dear or self.is_out_of_money)

    def add_judge_call(self, asked: int | None, answered: int | None, cost: float | None) -> None:
        """A simulated user's call counts as one too, since neither is the target's."""
        self.judge_calls += 1
        self.judge_tokens += (asked or 0) + (answered or 0)
        self.cost += cost or 0

    def refusal(self) -> CapReached:
        return CapReached(
            f"The cap of {self.cap} is reached, after "
            f"{count(self.calls or self.judge_calls, 'call')} and "
            f"{dollars(self.cost)}. Each command has the cap anew."
        )
