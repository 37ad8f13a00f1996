"""The `gate` section of a suite, and the gate's three verdicts and three layers."""

from collections.abc import Iterable, Sequence
from itertools import product
from typing import TYPE_CHECKING, Annotated, Any, Literal, get_args

from pydantic import (
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    TypeAdapter,
    field_validator,
)

from slicewatch.model import limits
from slicewatch.model.budget import Budget
from slicewatch.model.defaults import STORAGE, USER
from slicewatch.model.dimensions import BUILT_IN_SCORES, DIMENSIONS
from slicewatch.model.run import AUTO_DEPTHS
from slicewatch.model.spec import KeyPath, Share, Spec, derived, flattened, with_fields

Verdict = Literal["pass", "block", "hold"]
GRAVEST_FIRST: tuple[Verdict, ...] = ("block", "hold", "pass")
OnChurn = Literal["allow", "settle", "hold", "block"]
_STORED = STORAGE["GateSettings"]
#: What `repeats: auto` comes to where no test is made.
UNTESTED_REPEATS = 3
USUAL_UNSEEN_DROP = 0.2
#: The limits from the anchor are those of so many releases.
ANCHOR_STEPS = 2
_ROWS = DIMENSIONS.values()
#: The settings that have a value for each dimension.
DROPS = ("max_drop", "max_total_drop")
#: The settings beside `max_drop` that a slice may have of its own.
LIMITS = (*(name for row in _ROWS for name in row.limits), "min_spearman", "replay_gap")
#: Those of which a lower value is the looser one.
FLOORS = (*(r.wall_setting for r in _ROWS if r.wall_setting and not r.measures), "min_spearman")


def gravest(*verdicts: Verdict) -> Verdict:
    return min(verdicts, key=GRAVEST_FIRST.index)


Layer = Literal["smoke", "full", "replay"]
LAYERS: tuple[Layer, ...] = get_args(Layer)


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

    class _BuiltInDrops(Spec): ...

    class _OwnLimits(Spec): ...

    class _UsualLimits(Spec): ...

else:
    _BuiltInDrops = with_fields(dict.fromkeys(BUILT_IN_SCORES, (Share | None, None)))
    _OwnLimits, _UsualLimits = (with_fields(_limit_fields(usual=each)) for each in (False, True))


class MaxDrop(_BuiltInDrops):
    """Any other key is a metric's. Only the suite can tell whether it has that metric."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Share] = Field(init=False)

    def of(self, dimension: str) -> float | None:
        is_built_in = dimension in BUILT_IN_SCORES
        return getattr(self, dimension) if is_built_in else self.__pydantic_extra__.get(dimension)


def _spread(written: Any, others: Iterable[str] = ()) -> Any:
    """One number stands for every dimension."""
    if isinstance(written, int | float | str | None):
        written = dict.fromkeys([*BUILT_IN_SCORES, *others], written)
    if not isinstance(written, dict):
        return written
    return {name: drop for name, drop in written.items() if drop is not None}


def spread_over(section: Any, others: Sequence[str]) -> Any:
    """A `gate` section as written, with each lone number made to cover these dimensions too."""
    if not others or not isinstance(section, dict):
        return section
    found = {key: _spread(v, others) if key in DROPS else v for key, v in section.items()}
    if isinstance(slices := found.get("slices"), dict):
        found["slices"] = {name: spread_over(own, others) for name, own in slices.items()}
    return found


def with_user_drops(section: Any, others: Sequence[str]) -> Any:
    """A user's `gate` section, with the user default for each `max_drop` that it leaves out."""
    if not isinstance(section, dict) or not (changed := _changed_drops(others)):
        return section
    own = _spread(section.get("max_drop", {}), others)
    return section | {"max_drop": changed | own if isinstance(own, dict) else own}


def _changed_drops(others: Iterable[str]) -> dict[str, float]:
    row = USER.get("max_drop", {})
    usual = {name: row.get(name) for name in BUILT_IN_SCORES}
    usual |= dict.fromkeys(others, row.get("others"))
    return {
        name: d for name, d in usual.items() if d is not None and d != DIMENSIONS[name].max_drop
    }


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
    max_unseen_drop: Share | None = None
    min_spearman: float | None = Field(None, ge=-1, le=1)
    replay_gap: Share | None = None


class GateSettings(_UsualLimits, Thresholds):
    mode: Annotated[Literal["block", "warn"], BeforeValidator(_lower)] = _STORED["mode"]
    rule: Annotated[Literal["test", "threshold"], BeforeValidator(_lower)] = _STORED["rule"]
    repeats: Annotated[int | Literal["auto"], BeforeValidator(_repeats)] = _STORED["repeats"]
    replay_gap: Share | None = _STORED["replay_gap"]
    replay_days: int = Field(_STORED["replay_days"], ge=1, le=36_500)
    max_traces: int = Field(_STORED["max_traces"], ge=1, le=limits.REPLAYED_TRACES)
    #: Lets a replay run the real tools.
    live_tools: bool = False
    seed: int = Field(0, ge=0, le=2**31)
    allow_uncalibrated: bool = False
    #: Limits the rise of cost and latency wherever no setting does.
    usual_limits: bool = False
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

    def written_for(self, others: Iterable[str]) -> dict[str, Any]:
        """As `written`, for a suite that has these dimensions beside the built-in scores."""
        found = self.written()
        if "churn" in found:
            found["churn"] = self.on_churn("")
        if changed := _changed_drops(others):
            own = {name: self.allowed_drop("", name) for name in changed}
            found["max_drop"] = found.get("max_drop", {}) | own
        return found

    def allowed_drop(self, slice_name: str, dimension: str) -> float:
        choices = [each.max_drop.of(dimension) for each in self._nearest_first(slice_name)]
        usual = DIMENSIONS[dimension].max_drop or 0.0
        return next((drop for drop in choices if drop is not None), usual)

    def allowed_total_drop(self, slice_name: str, dimension: str) -> float:
        """From the anchor."""
        total = self.written_total_drop(slice_name, dimension)
        usual = min(1.0, ANCHOR_STEPS * self.allowed_drop(slice_name, dimension))
        return usual if total is None else total

    def allowed_unseen_drop(self, slice_name: str, dimension: str) -> float:
        """The loss that a pass must rule out in a cell that fell."""
        usual = max(USUAL_UNSEEN_DROP, 2 * self.allowed_drop(slice_name, dimension))
        written = self.limit(slice_name, "max_unseen_drop")
        return usual if written is None else written

    def written_total_drop(self, slice_name: str, dimension: str) -> float | None:
        own = (each.max_total_drop.of(dimension) for each in self._nearest_first(slice_name))
        return next((drop for drop in own if drop is not None), None)

    def on_churn(self, slice_name: str) -> OnChurn:
        own = (each.churn for each in self._nearest_first(slice_name) if each.churn)
        return next(own, _STORED["churn"])

    def from_the_anchor(self, dimensions: Sequence[str]) -> "GateSettings":
        """`max_total_drop` in the place of `max_drop`, and two steps of each other limit.

        Walls are left out, since they need no baseline.
        """

        def own(name: str) -> dict[str, Any]:
            drops = {each: self.allowed_total_drop(name, each) for each in dimensions}
            rises = {
                str(row.rise_setting): ANCHOR_STEPS * rise
                for row in _ROWS
                if (rise := self.limit(name, row.rise_setting)) is not None
            }
            rho = self.limit(name, "min_spearman")
            ranks = {} if rho is None else {"min_spearman": min(rho, rho**ANCHOR_STEPS)}
            return {"max_drop": drops, "churn": self.on_churn(name), **rises, **ranks}

        slices = {name: own(name) for name in self.slices}
        shared = {"slices": slices, "rule": self.rule, "usual_limits": self.usual_limits}
        return derived(GateSettings, **dict.fromkeys(LIMITS) | own("") | shared)

    def named_metrics(self) -> dict[str, KeyPath]:
        """The dimensions beside the built-in scores that have a limit, with a place of each."""
        places = {(): self} | {("slices", name): own for name, own in self.slices.items()}
        return {
            metric: (*place, setting, metric)
            for place, own in places.items()
            for setting in DROPS
            for metric in getattr(own, setting).model_extra
        }

    def without_limits_of(self, dimensions: Iterable[str]) -> "GateSettings":
        whole, gone = self.document(), list(dimensions)
        for section in (whole, *whole.get("slices", {}).values()):
            for setting, name in product(DROPS, gone):
                section.get(setting, {}).pop(name, None)
        return derived(GateSettings, **whole)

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
            return AUTO_DEPTHS[0] if self.is_auto else UNTESTED_REPEATS
        return self.repeats

    def limit(self, slice_name: str, setting: str | None) -> float | None:
        if setting is None:
            return None
        choices = [getattr(each, setting) for each in self._nearest_first(slice_name)]
        return next((limit for limit in choices if limit is not None), None)

    def wall(self, slice_name: str, dimension: str) -> float | None:
        return self.limit(slice_name, DIMENSIONS[dimension].wall_setting)

    def has_limit(self, slice_name: str, dimension: str) -> bool:
        return any(
            self.limit(slice_name, each) is not None for each in DIMENSIONS[dimension].limits
        )

    def allows_cell(self, slice_name: str, dimension: str) -> bool:
        """Cost and tokens get a cell only where they have a limit."""
        return not DIMENSIONS[dimension].needs_limit or self.has_limit(slice_name, dimension)

    def budget(self, max_cost: float | None = None, max_calls: int | None = None) -> Budget:
        """A cap that is given here takes the place of the suite's."""
        given = derived(GateSettings, max_cost=max_cost, max_calls=max_calls)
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
