"""How a golden set stands: each case when it last ran, and the mix of them."""

from dataclasses import dataclass

ANY, ARCHIVED, NEVER_RUN = "any", "archived", "never run"
STATUSES = ("passed", "failed", "error", "unscored", "running", NEVER_RUN)


@dataclass(frozen=True)
class CaseStatus:
    word: str = NEVER_RUN
    run: str | None = None
    #: The mean task score over that run's repeats.
    score: float | None = None


@dataclass(frozen=True)
class BucketShare:
    bucket: str
    cases: int
    share: float
    advised: float


@dataclass(frozen=True)
class SliceSize:
    slice: str
    cases: int
    #: With fewer, one broken case alone is a drop past the slice's max_drop.
    needed: int

    @property
    def too_small(self) -> bool:
        return self.cases < self.needed
