"""A suite: a prompt, its golden cases, scorers, targets and gate settings."""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any

from pydantic import Field, field_validator

from slicewatch._util.templates import in_single_braces
from slicewatch.model import limits, transcript
from slicewatch.model.case import ALL, CONVERSATION, Case
from slicewatch.model.dimensions import SCORED_DIMENSIONS
from slicewatch.model.errors import InputError
from slicewatch.model.gate_settings import GateSettings
from slicewatch.model.hashing import Version
from slicewatch.model.judge_spec import JudgeSpec
from slicewatch.model.phrases import suggest
from slicewatch.model.prompt import Prompt
from slicewatch.model.scorer import AnyScorer, Scorer, parse_scorer
from slicewatch.model.spec import Spec, checked, with_fields
from slicewatch.model.target import AnyTarget, Messages, TargetSpec
from slicewatch.model.trace_settings import TraceSettings
from slicewatch.plugins import TARGETS

_plain_scorer = cache(parse_scorer)
_MOST_LONE_VALUES, _NEARLY_ALL = 20, 0.9


if TYPE_CHECKING:

    class Scorers(Spec):
        task: AnyScorer | None = None

else:
    Scorers = with_fields(dict.fromkeys(SCORED_DIMENSIONS, (AnyScorer | None, None)))


class Definition(Spec):
    """All of a suite but its cases."""

    name: str
    prompt: Messages
    scorers: Scorers = Field(default_factory=lambda: Scorers(task=_plain_scorer("cosine")))
    #: The model of cosine scorers that name none. By default, the one in Settings.
    embedder: str | None = None
    length_tag: bool = False
    judges: dict[str, JudgeSpec] = Field(default_factory=dict)
    targets: dict[str, AnyTarget] = Field(default_factory=dict)
    gate: GateSettings = GateSettings()
    traces: TraceSettings = TraceSettings()

    @classmethod
    def known_keys(cls) -> list[str]:
        return [*cls.model_fields, "cases", "prompt_file", "format"]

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
        """The variables of the suite's prompt and of its targets' own templates."""
        of_targets = (name for spec in self.targets.values() for name in spec.variables())
        return list(dict.fromkeys([*Prompt(self.prompt).variables, *of_targets]))

    def checks(self, case: Case, dimension: str) -> tuple[Scorer, ...]:
        """What scores a case. Its own scorer, checks and threshold apply to the task."""
        usual: Scorer | None = getattr(self.scorers, dimension)
        if dimension != "task":
            return (usual,) if usual else ()
        if case.scorer and (usual is None or usual.type != case.scorer):
            usual = _plain_scorer(case.scorer)
        checks = (
            (usual, *case.checks) if usual and (case.scorer or not case.checks) else case.checks
        )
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
        models = (spec for spec in self.targets.values() if spec.takes_messages)
        if CONVERSATION in case.variables and (
            flaw := next(filter(None, (self.unsendable(case, spec) for spec in models)), None)
        ):
            return flaw
        checks = [check for name in SCORED_DIMENSIONS for check in self.checks(case, name)]
        if not checks:
            return 'nothing scores this case. Add "scorers: {task: {type: exact}}" to the suite.'
        return next(
            filter(None, (check.objection(case.expected, case.rubric) for check in checks)), None
        )


@dataclass(frozen=True)
class Suite:
    definition: Definition
    cases: tuple[Case, ...]
    #: Kept, but neither run nor hashed into the dataset.
    archived: tuple[Case, ...] = ()

    @property
    def name(self) -> str:
        return self.definition.name

    @cached_property
    def by_id(self) -> dict[str, Case]:
        return {case.id: case for case in self.cases}

    @cached_property
    def slices(self) -> dict[str, list[str]]:
        """The ids of each slice's cases: `all` first, the others by name."""
        members: dict[str, list[str]] = {ALL: []}
        for case in self.cases:
            for name in self.slices_of(case):
                members.setdefault(name, []).append(case.id)
        return dict(sorted(members.items(), key=lambda item: (item[0] != ALL, item[0])))

    @cached_property
    def unsliced_keys(self) -> set[str]:
        """Tags such as a ticket number, which would flood the gate with slices of one case."""
        values: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for case in self.cases:
            for key, own in case.tags.items():
                values[key].update(own)
        return {
            key
            for key, seen in values.items()
            if list(seen.values()).count(1) >= max(_MOST_LONE_VALUES, _NEARLY_ALL * seen.total())
        }

    @cached_property
    def variables(self) -> list[str]:
        in_cases = (name for case in self.cases for name in case.variables)
        return list(dict.fromkeys([*self.definition.prompt_variables, *in_cases]))

    @cached_property
    def filled_variables(self) -> set[str]:
        """Those for which some case has a value."""
        context = {"context"} if any(case.context for case in self.cases) else set()
        return {name for case in self.cases for name in case.variables} | context

    @cached_property
    def version(self) -> Version:
        return Version.of(self.document())

    def document(self) -> dict[str, Any]:
        archived = (
            {"archived": [case.version.sha for case in self.archived]} if self.archived else {}
        )
        return (
            self.definition.document() | {"cases": [c.version.sha for c in self.cases]} | archived
        )

    def slices_of(self, case: Case) -> tuple[str, ...]:
        automatic = self.definition.length_tag and "length" not in case.tags
        names = (*case.slices, f"length={case.length}") if automatic else case.slices
        return tuple(filter(self.is_slice, names)) if self.unsliced_keys else names

    def is_slice(self, name: str) -> bool:
        """A slice with thresholds of its own always is one."""
        key, sign, _ = name.partition("=")
        return not sign or key not in self.unsliced_keys or name in self.definition.gate.slices

    def scorers(self, dimension: str) -> list[Scorer]:
        """Each scorer object once. Most cases share the suite's."""
        kinds = {(c.scorer, c.threshold, id(c.checks)): c for c in self.cases}.values()
        used = (check for case in kinds for check in self.definition.checks(case, dimension))
        return list({id(check): check for check in used}.values())

    def case(self, case_id: str) -> Case:
        if case_id not in self.by_id:
            advice = suggest(case_id, self.by_id, "Cases")
            raise InputError(f'The suite "{self.name}" has no case "{case_id}". {advice}')
        return self.by_id[case_id]

    def values(self, case: Case) -> dict[str, str]:
        """What fills a prompt, and what a Python target is given."""
        context = {"context": "\n\n".join(case.context)} if case.context else {}
        return {**dict.fromkeys(self.variables, ""), **case.variables, **context}

    def messages(self, case: Case, prompt: Prompt) -> list[dict[str, Any]]:
        """What a model is sent."""
        own = None if CONVERSATION in prompt.variables else case.conversation
        return own or prompt.render(self.values(case))

    def target(self, name: str) -> TargetSpec:
        """One of the suite's targets, or any model as PROVIDER/MODEL."""
        targets = self.definition.targets
        if name not in targets and "/" in name:
            spec: TargetSpec = checked(TARGETS["model"], model=name)
            return spec
        if name not in targets:
            raise InputError(
                f'The suite "{self.name}" has no target "{name}". '
                + suggest(name, targets, "Targets")
            )
        return targets[name]

    def doubt_about(self, prompt: Prompt) -> str | None:
        """Single braces are what Python's own templates use, and are sent as they are."""
        if role := prompt.stray_role:
            return (
                f"The prompt has {role}, which is sent as it is. For several messages, start the "
                "prompt with a role, and give each role a line of its own."
            )
        unused = set(self.variables) - set(prompt.variables)
        name = next((each for each in in_single_braces(prompt.text) if each in unused), None)
        return name and f"The prompt has {{{name}}}, which is sent as it is. Write {{{{{name}}}}}."

    def unfilled_in(self, prompt: Prompt, may_be_empty: Collection[str] = ()) -> str | None:
        """Names a variable that the cases leave without a value, such as a misspelt one."""
        known = {*self.filled_variables, *may_be_empty}
        name = next((each for each in prompt.variables if each not in known), None)
        if name is None or not self.cases:
            return None
        return (
            f"The prompt uses {{{{{name}}}}}, but no case has a value for it. Fill it in, or "
            "correct the prompt. " + suggest(name, sorted(known), "Variables")
        )

    def prompt_for(self, target: TargetSpec) -> Prompt:
        return Prompt(target.prompt or self.definition.prompt)
