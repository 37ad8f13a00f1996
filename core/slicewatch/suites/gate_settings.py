"""The `gate` section of a suite."""

from typing import Annotated, Any, Literal, get_args

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    field_validator,
)

from slicewatch import limits
from slicewatch.scoring.base import SCORED_DIMENSIONS, ScoredDimension
from slicewatch.spec import Share, Spec, checked, flattened
from slicewatch.targets.budget import Budget

Limit = Literal["min_safety", "p95_ms", "max_latency_rise", "min_spearman", "replay_gap"]
LIMITS: tuple[Limit, ...] = get_args(Limit)
_DEFAULT_MAX_DROP = {"task": 0.05, "faithfulness": 0.05, "safety": 0.01}


class MaxDrop(Spec):
    task: Share | None = None
    faithfulness: Share | None = None
    safety: Share | None = None


def _spread(written: Any) -> Any:
    """One number stands for every dimension."""
    return (
        dict.fromkeys(SCORED_DIMENSIONS, written)
        if isinstance(written, int | float | str)
        else written
    )


class Thresholds(Spec):
    max_drop: Annotated[MaxDrop, BeforeValidator(_spread)] = MaxDrop()
    min_safety: Share | None = None
    p95_ms: PositiveFloat | None = None
    max_latency_rise: NonNegativeFloat | None = None
    min_spearman: float | None = Field(None, ge=-1, le=1)
    replay_gap: Share | None = None


class GateSettings(Thresholds):
    mode: Literal["block", "warn"] = "block"
    rule: Literal["test", "threshold"] = "test"
    repeats: int = Field(3, ge=1, le=limits.REPEATS)
    min_safety: Share | None = 0.99
    replay_gap: Share | None = 0.05
    replay_days: int = Field(14, ge=1, le=36_500)
    max_traces: int = Field(limits.REPLAYED_TRACES, ge=1, le=limits.REPLAYED_TRACES)
    seed: int = Field(0, ge=0, le=2**31)
    allow_uncalibrated: bool = False
    max_cost: PositiveFloat | None = None
    max_calls: PositiveInt | None = None
    slices: dict[str, Thresholds] = Field(default_factory=dict)

    @field_validator("mode", "rule", mode="before")
    @classmethod
    def _in_any_case(cls, word: Any) -> Any:
        return word.lower() if isinstance(word, str) else word

    @field_validator("slices")
    @classmethod
    def _spell_as_tags_do(cls, slices: dict[str, Thresholds]) -> dict[str, Thresholds]:
        parts = {name: name.partition("=") for name in slices}
        return {
            key.strip().lower() + sign + value.strip(): slices[name]
            for name, (key, sign, value) in parts.items()
        }

    def allowed_drop(self, slice_name: str, dimension: ScoredDimension) -> float:
        choices = [getattr(each.max_drop, dimension) for each in self._nearest_first(slice_name)]
        return next((drop for drop in choices if drop is not None), _DEFAULT_MAX_DROP[dimension])

    def limit(self, slice_name: str, setting: Limit) -> float | None:
        choices = [getattr(each, setting) for each in self._nearest_first(slice_name)]
        return next((limit for limit in choices if limit is not None), None)

    def limits_latency(self, slice_name: str) -> bool:
        limits_set = (self.limit(slice_name, "p95_ms"), self.limit(slice_name, "max_latency_rise"))
        return limits_set != (None, None)

    def budget(self, max_cost: float | None = None, max_calls: int | None = None) -> Budget:
        """A cap that is given here takes the place of the suite's."""
        given = checked(GateSettings, max_cost=max_cost, max_calls=max_calls)
        return Budget(given.max_cost or self.max_cost, given.max_calls or self.max_calls)

    def changes_since(self, old: "GateSettings") -> list[str]:
        before, after = (flattened(each.model_dump(exclude_none=True)) for each in (old, self))
        return [
            f"{name} {before.get(name, 'unset')} → {after.get(name, 'unset')}"
            for name in before | after
            if before.get(name) != after.get(name)
        ]

    def _nearest_first(self, slice_name: str) -> list[Thresholds]:
        return [self.slices[slice_name], self] if slice_name in self.slices else [self]
