"""A suite: a prompt, its golden cases, scorers, targets and gate settings."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from slicewatch._util.texts import in_single_braces
from slicewatch.model.attachments import Attachment, attachments_in
from slicewatch.model.case import ALL, CONVERSATION, Case, as_class, right_answers
from slicewatch.model.definition import LABEL, Definition
from slicewatch.model.erasure import FORGOTTEN_BY
from slicewatch.model.errors import InputError
from slicewatch.model.hashing import Version
from slicewatch.model.phrases import suggest
from slicewatch.model.scorer import Scorer
from slicewatch.model.spec import KeyPath, checked
from slicewatch.model.target import Prompt, TargetSpec
from slicewatch.plugins import TARGETS

_MOST_LONE_VALUES, _NEARLY_ALL = 20, 0.9
#: The keys of a suite's document that list cases by their hashes.
CASE_LISTS = ("cases", "archived", "reserve_cases")


@dataclass(frozen=True)
class Suite:
    definition: Definition
    cases: tuple[Case, ...]
    #: Kept, but neither run nor hashed into the dataset.
    archived: tuple[Case, ...] = ()
    #: Asked only of a slice in doubt. They are no part of the dataset's hash either.
    reserve: tuple[Case, ...] = ()
    #: The id of each case that this version had and that was erased since, and who did that.
    forgotten: Mapping[str, str] = field(default_factory=dict, compare=False)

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
    def counted_slices(self) -> dict[str, list[str]]:
        return self.without_repeats(self.slices)

    def without_repeats(self, slices: dict[str, list[str]]) -> dict[str, list[str]]:
        """A case and its variants are one piece of evidence, so a slice counts one of them.

        That is the original, where it is there. One that no slice would count stays in the total.
        """
        if not any(case.variant_of for case in self.cases):
            return slices
        counted = {}
        for name, members in slices.items():
            cases = sorted(map(self.by_id.__getitem__, members), key=lambda c: (c.variant_of, c.id))
            counted[name] = set({case.family: case.id for case in reversed(cases)}.values())
        counted[ALL] |= set(slices[ALL]).difference(*counted.values())
        return {
            name: [c for c in members if c in counted[name]] for name, members in slices.items()
        }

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
    def files(self) -> dict[Attachment, str]:
        """Its images and PDFs, each with the id of a case that has it."""
        cases = (*self.reserve, *reversed(self.cases))
        return {e: case.id for case in cases for e in attachments_in(case.variables.values())}

    @cached_property
    def version(self) -> Version:
        return Version.of(self.document())

    @property
    def every_case(self) -> tuple[Case, ...]:
        return (*self.cases, *self.archived, *self.reserve)

    @property
    def has_reserve(self) -> bool:
        return bool(self.reserve) or self.definition.reserve.traces

    def document(self) -> dict[str, Any]:
        groups = zip(CASE_LISTS, (self.cases, self.archived, self.reserve), strict=True)
        listed = {key: [case.version.sha for case in cases] for key, cases in groups if cases}
        return self.definition.document() | {"cases": []} | listed

    @classmethod
    def from_documents(cls, document: Mapping[str, Any], cases: Mapping[str, Any]) -> "Suite":
        """`cases` are by their hashes. Only the golden ones must all be among them."""
        rest = {key: value for key, value in document.items() if key not in CASE_LISTS}
        own = [cases[sha] for sha in document["cases"]]
        archived, reserve = (
            [cases[sha] for sha in document.get(key, ()) if sha in cases] for key in CASE_LISTS[1:]
        )

        def whole(group: list[Any]) -> tuple[Case, ...]:
            return tuple(Case.from_document(each) for each in group if FORGOTTEN_BY not in each)

        forgotten = {each["id"]: each[FORGOTTEN_BY] for each in own if FORGOTTEN_BY in each}
        definition = Definition.model_validate(rest)
        return cls(definition, whole(own), whole(archived), whole(reserve), forgotten)

    @cached_property
    def label_dimension(self) -> str | None:
        return self.definition.label_dimension

    @cached_property
    def classes(self) -> dict[str, str]:
        """Under a label scorer: how each class is spelled, by its `as_class` form."""
        written = {each for case in self.cases for each in self.right_classes(case)}
        return {as_class(each): each for each in sorted(written, reverse=True)}

    def right_classes(self, case: Case) -> list[str]:
        name = self.label_dimension
        if name is None or not any(c.type == LABEL for c in self.definition.checks(case, name)):
            return []
        return [each.strip() for each in right_answers(case.expected_in(name))]

    def class_of(self, case: Case) -> str | None:
        """Of several right ones, the first."""
        return next((self.classes.get(as_class(c), c) for c in self.right_classes(case)), None)

    def slices_of(self, case: Case) -> tuple[str, ...]:
        names = self.tag_slices_of(case)
        if self.label_dimension is None or not (own := self.class_of(case)):
            return names
        return (*(each for each in names if not each.startswith(f"{LABEL}=")), slice_of_class(own))

    def tag_slices_of(self, case: Case) -> tuple[str, ...]:
        automatic = self.definition.length_tag and "length" not in case.tags
        names = (*case.slices, f"length={case.length}") if automatic else case.slices
        return tuple(filter(self.is_slice, names)) if self.unsliced_keys else names

    def stray_slice(self) -> tuple[KeyPath, str] | None:
        """The place of thresholds for a slice that no case is in, and a sentence about it."""
        for name in self.definition.gate.slices:
            if name not in self.slices:
                advice = suggest(name, self.slices, "Slices")
                return ("gate", "slices", name), f'no case is in the slice "{name}". {advice}'
        return None

    def is_slice(self, name: str) -> bool:
        """A slice with thresholds of its own always is one."""
        key, sign, _ = name.partition("=")
        return not sign or key not in self.unsliced_keys or name in self.definition.gate.slices

    @cached_property
    def _differently_scored(self) -> list[Case]:
        scored = (case for case in (*self.cases, *self.reserve) if not case.needs_label)
        return list({(c.scorer, c.threshold, id(c.checks)): c for c in scored}.values())

    def scorers(self, dimension: str) -> list[Scorer]:
        """Each scorer object once. Most cases share the suite's."""
        used = (
            check
            for case in self._differently_scored
            for check in self.definition.checks(case, dimension)
        )
        return list({id(check): check for check in used}.values())

    def every_scorer(self) -> list[Scorer]:
        return [each for name in self.definition.dimensions for each in self.scorers(name)]

    def case(self, case_id: str) -> Case:
        if case_id not in self.by_id:
            advice = suggest(case_id, self.by_id, "Cases")
            raise InputError(f'The suite "{self.name}" has no case "{case_id}". {advice}')
        return self.by_id[case_id]

    def values(self, case: Case) -> dict[str, str]:
        """What fills a prompt, and what a Python target is given."""
        context = {"context": "\n\n".join(case.context)} if case.context else {}
        blank = dict.fromkeys(self.variables, "")
        # An app takes variables, and of a conversation the user's last words are the best there is.
        if (
            case.conversation
            and len(asked := {*self.definition.prompt_variables} - {"context"}) == 1
        ):
            blank[asked.pop()] = case.text
        return {**blank, **case.variables, **context}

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
        if name is None or all(case.conversation for case in self.cases):
            return None
        return (
            f"The prompt uses {{{{{name}}}}}, but no case has a value for it. Fill it in, or "
            "correct the prompt. " + suggest(name, sorted(known), "Variables")
        )

    def prompt_for(self, target: TargetSpec) -> Prompt:
        return Prompt(target.prompt or self.definition.prompt)


def cases_in(document: Mapping[str, Any]) -> list[str]:
    """The hashes of all the cases that a suite's document names."""
    return [sha for key in CASE_LISTS for sha in document.get(key, ())]


def slice_of_class(name: str) -> str:
    return f"{LABEL}={name}"
