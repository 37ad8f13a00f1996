"""The `gate` section of a suite."""

from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    TypeAdapter,
    field_validator,
)

from slicewatch.model import limits
from slicewatch.model.budget import Budget
from slicewatch.model.depth import AUTO_DEPTHS
from slicewatch.model.dimensions import DIMENSIONS, SCORED_DIMENSIONS
from slicewatch.model.spec import Share, Spec, checked, flattened, with_fields

OnChurn = Literal["allow", "hold", "block"]
USUAL_REPEATS = 3
#: What a new suite starts with. The defaults stay as they are for the suites that exist.
FOR_A_NEW_SUITE = {"repeats": "auto"}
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
        if isinstance(written, int | float | str | None)
        else written
    )


def _repeats(written: Any) -> int | Literal["auto"]:
    if isinstance(written, str) and written.lower() == "auto":
        return "auto"
    if isinstance(written, str) and written.isalpha():
        raise ValueError(f'"{written}" is no number. Write one, or "auto".')
    number: TypeAdapter[int] = TypeAdapter(Annotated[int, Field(ge=1, le=limits.REPEATS)])
    return number.validate_python(written)


def _lower(word: Any) -> Any:
    return word.lower() if isinstance(word, str) else word


class Thresholds(_OwnLimits):
    max_drop: Annotated[MaxDrop, BeforeValidator(_spread)] = MaxDrop()
    max_total_drop: Annotated[MaxDrop, BeforeValidator(_spread)] = MaxDrop()
    churn: Annotated[OnChurn | None, BeforeValidator(_lower)] = None
    min_spearman: float | None = Field(None, ge=-1, le=1)
    replay_gap: Share | None = None


class GateSettings(_UsualLimits, Thresholds):
    mode: Annotated[Literal["block", "warn"], BeforeValidator(_lower)] = "block"
    rule: Annotated[Literal["test", "threshold"], BeforeValidator(_lower)] = "test"
    repeats: Annotated[int | Literal["auto"], BeforeValidator(_repeats)] = USUAL_REPEATS
    replay_gap: Share | None = 0.05
    replay_days: int = Field(14, ge=1, le=36_500)
    max_traces: int = Field(limits.REPLAYED_TRACES, ge=1, le=limits.REPLAYED_TRACES)
    seed: int = Field(0, ge=0, le=2**31)
    allow_uncalibrated: bool = False
    max_cost: PositiveFloat | None = None
    max_calls: PositiveInt | None = None
    slices: dict[str, Thresholds] = Field(default_factory=dict)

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

    def allowed_total_drop(self, slice_name: str, dimension: str) -> float:
        """From the anchor."""
        total = self.written_total_drop(slice_name, dimension)
        return min(1.0, 2 * self.allowed_drop(slice_name, dimension)) if total is None else total

    def written_total_drop(self, slice_name: str, dimension: str) -> float | None:
        own = (getattr(each.max_total_drop, dimension) for each in self._nearest_first(slice_name))
        return next((drop for drop in own if drop is not None), None)

    def on_churn(self, slice_name: str) -> OnChurn:
        return next((each.churn for each in self._nearest_first(slice_name) if each.churn), "allow")

    def from_the_anchor(self) -> "GateSettings":
        """`max_total_drop` in the place of `max_drop`, and no other limit."""

        def own(name: str) -> dict[str, Any]:
            drops = {each: self.allowed_total_drop(name, each) for each in SCORED_DIMENSIONS}
            return {"max_drop": drops, "churn": self.on_churn(name)}

        slices = {name: own(name) for name in self.slices}
        unset = dict.fromkeys(LIMITS)
        return checked(GateSettings, **own(""), **unset, slices=slices, rule=self.rule)

    @property
    def sets_total_drop(self) -> bool:
        return any(each.max_total_drop != MaxDrop() for each in (self, *self.slices.values()))

    @property
    def is_auto(self) -> bool:
        """Without a test there are no redraws, and nothing to choose repeats by."""
        return self.repeats == "auto" and self.rule == "test"

    @property
    def first_repeats(self) -> int:
        if self.repeats == "auto":
            return AUTO_DEPTHS[0] if self.is_auto else USUAL_REPEATS
        return self.repeats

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
