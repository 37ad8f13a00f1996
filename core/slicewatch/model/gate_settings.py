"""The `gate` section of a suite."""

from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    field_validator,
)

from slicewatch.model import limits
from slicewatch.model.budget import Budget
from slicewatch.model.dimensions import DIMENSIONS, SCORED_DIMENSIONS
from slicewatch.model.spec import Share, Spec, checked, flattened, with_fields

_ROWS = DIMENSIONS.values()
#: The settings beside `max_drop` that a slice may have of its own.
LIMITS = (*(name for row in _ROWS for name in row.limits), "min_spearman", "replay_gap")
#: Those of which a lower value is the looser one.
FLOORS = (*(r.wall_setting for r in _ROWS if r.wall_setting and not r.measures), "min_spearman")


def _limit_fields(*, usual: bool) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for row in _ROWS:
        if row.wall_setting:
            kind = PositiveFloat if row.measures else Share
            fields[row.wall_setting] = kind | None, row.usual_wall if usual else None
        if row.rise_setting:
            fields[row.rise_setting] = NonNegativeFloat | None, None
    return fields


if TYPE_CHECKING:

    class MaxDrop(Spec): ...

    class _OwnLimits(Spec): ...

    class _UsualLimits(Spec): ...

else:
    MaxDrop = with_fields(dict.fromkeys(SCORED_DIMENSIONS, (Share | None, None)))
    _OwnLimits, _UsualLimits = (with_fields(_limit_fields(usual=each)) for each in (False, True))


def _spread(written: Any) -> Any:
    """One number stands for every dimension."""
    return (
        dict.fromkeys(SCORED_DIMENSIONS, written)
        if isinstance(written, int | float | str)
        else written
    )


class Thresholds(_OwnLimits):
    max_drop: Annotated[MaxDrop, BeforeValidator(_spread)] = MaxDrop()
    min_spearman: float | None = Field(None, ge=-1, le=1)
    replay_gap: Share | None = None


class GateSettings(_UsualLimits, Thresholds):
    mode: Literal["block", "warn"] = "block"
    rule: Literal["test", "threshold"] = "test"
    repeats: int = Field(3, ge=1, le=limits.REPEATS)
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

    def allowed_drop(self, slice_name: str, dimension: str) -> float:
        choices = [getattr(each.max_drop, dimension) for each in self._nearest_first(slice_name)]
        usual = DIMENSIONS[dimension].max_drop or 0.0
        return next((drop for drop in choices if drop is not None), usual)

    def limit(self, slice_name: str, setting: str | None) -> float | None:
        if setting is None:
            return None
        choices = [getattr(each, setting) for each in self._nearest_first(slice_name)]
        return next((limit for limit in choices if limit is not None), None)

    def has_limit(self, slice_name: str, dimension: str) -> bool:
        return any(
            self.limit(slice_name, each) is not None for each in DIMENSIONS[dimension].limits
        )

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
