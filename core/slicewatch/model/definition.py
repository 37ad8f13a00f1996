"""All of a suite but its cases: its prompt, scorers, metrics, targets and settings."""

import re
from collections.abc import Iterable, Mapping
from functools import cache
from typing import TYPE_CHECKING, Any, Self

from pydantic import Field, field_validator, model_validator

from slicewatch._util.texts import texts_in
from slicewatch.model import limits, transcript
from slicewatch.model.case import CONVERSATION, Case, as_class, right_answers
from slicewatch.model.defaults import STORAGE
from slicewatch.model.dimensions import (
    BUILT_IN_SCORES,
    DIMENSIONS,
    MEASURED_DIMENSIONS,
    PRECISION,
    flaw_of_metric_name,
    in_order,
)
from slicewatch.model.errors import InputError
from slicewatch.model.gate_settings import GateSettings, spread_over, with_user_drops
from slicewatch.model.judge import JudgeSpec
from slicewatch.model.phrases import suggest
from slicewatch.model.redaction import Redaction
from slicewatch.model.scorer import (
    AnyScorer,
    Scorer,
    Weighted,
    arranged,
    flaw_of_weights,
    parse_scorer,
)
from slicewatch.model.spec import KeyPath, Spec, derived, flattened, with_fields
from slicewatch.model.target import AnyTarget, Messages, Prompt, TargetSpec, UserSpec

LABEL = "label"
_SENT_SECRET = re.compile(
    r"\.(body|params)\.(.*[._-])?(api[_-]?key|(access|auth|api)[_-]?(token|key)|token|secret|password)$",
    re.IGNORECASE,
)
_plain_scorer = cache(parse_scorer)


class TraceSettings(Spec):
    #: From a trace's field to a variable, a reserved column or `tag:KEY`.
    map: dict[str, str] = Field(default_factory=dict)
    #: Whether personal data is masked in traces and answers. It is, unless this says no.
    mask: bool | None = None
    keep_days: int | None = Field(None, ge=1, le=36_500)

    @property
    def masks(self) -> bool:
        return self.mask is not False

    def changed(self, pairs: Iterable[str], mask: bool | None, keep_days: int | None) -> Self:
        """`pairs` are written FIELD=NAME."""
        mapping = dict(self.map)
        for pair in pairs:
            field, _, name = (part.strip() for part in pair.rpartition("="))
            if not field or not name:
                raise InputError(
                    f'"{pair}" is not a mapping. Write FIELD=NAME, such as input=question or '
                    "metadata.plan=tag:plan."
                )
            mapping[field] = name
        return derived(
            type(self),
            map=mapping,
            mask=self.mask if mask is None else mask,
            keep_days=self.keep_days if keep_days is None else keep_days,
        )


class LiveSettings(Spec):
    #: The share of traces that is scored.
    sample: float = Field(STORAGE["LiveSettings"]["sample"], gt=0, le=1)
    #: For judges, in a day. The calls cap one whose price is not known.
    max_cost: float = Field(STORAGE["LiveSettings"]["max_cost"], ge=0)
    max_calls: int = Field(STORAGE["LiveSettings"]["max_calls"], ge=0)


class ReserveSettings(Spec):
    #: Whether recent traces that the scorers can score are in it, beside any table's cases.
    traces: bool = False


if TYPE_CHECKING:

    class Scorers(Spec):
        task: AnyScorer | None = None

else:
    Scorers = with_fields(dict.fromkeys(BUILT_IN_SCORES, (AnyScorer | None, None)))


class Definition(Spec):
    """All of a suite but its cases."""

    name: str
    prompt: Messages
    scorers: Scorers = Field(default_factory=lambda: Scorers(**STORAGE["Definition"]["scorers"]))
    metrics: dict[str, AnyScorer] = Field(default_factory=dict)
    #: The model of cosine scorers that name none. By default, the one in Settings.
    embedder: str | None = None
    length_tag: bool = False
    judges: dict[str, JudgeSpec] = Field(default_factory=dict)
    targets: dict[str, AnyTarget] = Field(default_factory=dict)
    user: UserSpec | None = None
    gate: GateSettings = GateSettings()
    traces: TraceSettings = TraceSettings()
    reserve: ReserveSettings = ReserveSettings()
    live: LiveSettings | None = None

    @classmethod
    def known_keys(cls) -> list[str]:
        return [*cls.model_fields, "cases", "encoding", "prompt_file", "format"]

    @classmethod
    def _with_user_defaults(cls, written: dict[str, Any]) -> dict[str, Any]:
        """A section that is left out is parsed too, since its own settings have defaults."""
        if flaw := flaw_of_keys(written):
            raise ValueError(flaw)
        sections = {"gate": {}, "traces": {}, "scorers": STORAGE["Definition"]["scorers"]}
        whole = sections | super()._with_user_defaults(written)
        return whole | {"gate": with_user_drops(whole["gate"], _other_dimensions(whole))}

    def written(self) -> dict[str, Any]:
        gate = self.gate.written_for(self.other_dimensions)
        return super().written() | ({"gate": gate} if gate else {})

    @model_validator(mode="before")
    @classmethod
    def _one_limit_covers_all(cls, written: Any) -> Any:
        if not isinstance(written, dict) or not isinstance(written.get("gate"), dict):
            return written
        return written | {"gate": spread_over(written["gate"], _other_dimensions(written))}

    @field_validator("metrics", mode="before")
    @classmethod
    def _are_well_named(cls, metrics: Any) -> Any:
        names = list(map(str, metrics)) if isinstance(metrics, dict) else []
        if len(names) > limits.METRICS:
            raise ValueError(
                f"there are {len(names)}, over the limit of {limits.METRICS}. Remove some."
            )
        spellings: dict[str, str] = {}
        for name in names:
            if flaw := flaw_of_metric_name(name):
                raise ValueError(flaw)
            if (first := spellings.setdefault(name.lower(), name)) != name:
                raise ValueError(f'"{first}" and "{name}" would share their columns. Rename one.')
        return metrics

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        scoring = self.scoring
        if len(labelled := [name for name in scoring if scoring[name].type == LABEL]) > 1:
            raise ValueError(
                f"{labelled[0]} and {labelled[1]} both have a label scorer, but an answer is one "
                'class. Use "fields" for an answer that has several.'
            )
        for name, scorer in scoring.items():
            if DIMENSIONS[name].flags_answers and "graded" in scorer.document() and scorer.graded:
                raise ValueError(f'{name} counts flagged answers, so it can\'t be "graded".')
        return self

    @field_validator("name")
    @classmethod
    def _is_a_name(cls, name: str) -> str:
        if not (0 < len(name.strip()) <= limits.NAME_CHARACTERS and name.isprintable()):
            raise ValueError(f"write one line of 1 to {limits.NAME_CHARACTERS} characters.")
        if name.strip().lower().endswith((".yaml", ".yml")):
            raise ValueError("it would be taken for a file. Leave out the ending.")
        return name.strip()

    @field_validator("judges")
    @classmethod
    def _have_free_names(cls, judges: dict[str, JudgeSpec]) -> dict[str, JudgeSpec]:
        for name in judges:
            if name in ("nli", "similarity") or "@" in name:
                raise ValueError(f'"{name}" is a built-in name or holds an @. Choose another.')
        return judges

    @property
    def prompt_variables(self) -> list[str]:
        """The variables of the suite's prompt, and of its targets' and its user's own templates."""
        of_targets = (name for spec in self.targets.values() for name in spec.variables())
        of_user = self.user.variables() if self.user else ()
        return list(dict.fromkeys([*Prompt(self.prompt).variables, *of_targets, *of_user]))

    @property
    def dimensions(self) -> tuple[str, ...]:
        """Those in which a case may be scored."""
        return (*BUILT_IN_SCORES, *sorted(self.metrics, key=str.casefold))

    @property
    def scoring(self) -> dict[str, Scorer]:
        """The suite's own scorer of each dimension that has one."""
        return {name: each for name in self.dimensions if (each := self.scorer_of(name))}

    @property
    def label_dimension(self) -> str | None:
        return next((name for name, each in self.scoring.items() if each.type == LABEL), None)

    @property
    def limited_dimensions(self) -> list[str]:
        """Those that can have a `max_drop`."""
        return in_order([*self.dimensions, *[PRECISION] * bool(self.label_dimension)])

    @property
    def other_dimensions(self) -> list[str]:
        """Those that can have a `max_drop` and are no built-in score."""
        return [name for name in self.limited_dimensions if name not in BUILT_IN_SCORES]

    def scorer_of(self, dimension: str) -> Scorer | None:
        if dimension not in BUILT_IN_SCORES:
            return self.metrics.get(dimension)
        scorer: Scorer | None = getattr(self.scorers, dimension)
        return scorer

    def with_scoring(self, scoring: Mapping[str, Scorer]) -> Self:
        """These take the place of all its scorers and metrics."""
        built_in = {name: each for name, each in scoring.items() if name in BUILT_IN_SCORES}
        metrics = {name: each for name, each in scoring.items() if name not in built_in}
        return self.model_copy(update={"scorers": Scorers(**built_in), "metrics": metrics})

    def stray_limit(self) -> tuple[KeyPath, str] | None:
        """The place of a limit that no cell would have, and what is wrong with it."""
        for name, place in self.gate.named_metrics().items():
            if name not in self.limited_dimensions:
                if name in MEASURED_DIMENSIONS:
                    advice = f'Limit its rise with "{DIMENSIONS[name].rise_setting}".'
                elif name == PRECISION:
                    advice = "Only a label scorer gives that."
                else:
                    advice = suggest(name, self.limited_dimensions, "Dimensions")
                return ("gate", *place), f'{place[-2]}: there is no metric "{name}". {advice}'
        return None

    def checks(self, case: Case, dimension: str) -> tuple[Scorer, ...]:
        """What scores a case. Its own scorer, checks and threshold apply to the task."""
        if case.needs_label:
            return ()
        usual = self.scorer_of(dimension)
        if dimension != "task":
            if isinstance(usual, Weighted):
                return arranged(case.checks, usual, dimension)
            return (usual,) if usual else ()
        if case.scorer and (usual is None or usual.type != case.scorer):
            usual = _plain_scorer(case.scorer)
        checks = case.checks and arranged(case.checks, None, dimension)
        if usual and (case.scorer or not checks):
            checks = (usual, *checks)
        if case.threshold is None or not checks:
            return checks
        return (checks[0].model_copy(update={"threshold": case.threshold}), *checks[1:])

    def unsendable(self, case: Case, spec: TargetSpec) -> str | None:
        """Why a model can't be sent a case's own messages. The prompt must not go instead."""
        try:
            if CONVERSATION not in Prompt(spec.prompt or self.prompt).variables:
                transcript.parse(case.variables.get(CONVERSATION, ""))
        except ValueError as flaw:
            return (
                f'"{CONVERSATION}" can\'t be sent to a model: {flaw}. Write it as '
                '[{"role": "user", "content": "Hello"}].'
            )
        return None

    def objection(self, case: Case) -> str | None:
        """Why a case can't be sent or scored, if it can't."""
        if case.scorer == "python" and getattr(self.scorers.task, "type", None) != "python":
            return 'a python scorer needs its function. Write it under "checks".'
        if case.checks:
            weighted = [name for name, each in self.metrics.items() if isinstance(each, Weighted)]
            if flaw := flaw_of_weights(case.checks, weighted):
                return flaw
            if any(isinstance(each, Weighted) for each in self.checks(case, "task")[1:]):
                return 'a weighted check weighs only other checks. Leave "scorer" empty.'
        models = (spec for spec in self.targets.values() if spec.takes_messages)
        if CONVERSATION in case.variables and (
            flaw := next(filter(None, (self.unsendable(case, spec) for spec in models)), None)
        ):
            return flaw
        checks = [(name, check) for name in self.dimensions for check in self.checks(case, name)]
        for name, check in checks:
            if check.type == LABEL and (flaw := self._flaw_of_class(case, name)):
                return flaw
            if flaw := check.objection(case.expected_in(name), case.rubric):
                return (
                    f'{name}: {flaw} Its own goes in "expected:{name}".'
                    if name in self.metrics
                    else flaw
                )
        return None

    def _flaw_of_class(self, case: Case, dimension: str) -> str | None:
        if getattr(self.scorer_of(dimension), "type", None) != LABEL:
            return 'classes belong to a whole suite. Write "scorers: {task: {type: label}}".'
        own = as_class(right_answers(case.expected_in(dimension))[0])
        if any(as_class(value) != own for value in case.tags.get(LABEL, ())):
            return f'"tag:{LABEL}" would mix with the slices of the classes. Rename that column.'
        return None


def flaw_of_keys(written: Mapping[str, Any]) -> str | None:
    """A suite is stored, signed and published, so no key may stand anywhere in it."""
    has_a_key = Redaction().has_a_key
    for place, value in flattened(dict(written)).items():
        is_a_secret = isinstance(value, str) and "{{" not in value and _SENT_SECRET.search(place)
        if (is_a_secret and value) or any(map(has_a_key, texts_in(value))):
            return (
                f'"{place}" holds a key, and a key is never stored. Put it in an environment '
                "variable, and name that with api_key_env. Shorten one that is only made up."
            )
    return None


def _other_dimensions(written: dict[str, Any]) -> list[str]:
    metrics, scorers = (
        each if isinstance(each := written.get(key), dict) else {} for key in ("metrics", "scorers")
    )
    has_classes = any(map(_is_a_label_scorer, [*metrics.values(), *scorers.values()]))
    return [*map(str, metrics), *[PRECISION] * has_classes]


def _is_a_label_scorer(written: Any) -> bool:
    kind = written.get("type") if isinstance(written, dict) else getattr(written, "type", written)
    return str(kind).lower() == LABEL
