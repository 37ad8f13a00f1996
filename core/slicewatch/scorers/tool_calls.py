"""The scorer of an agent's calls: against the expected ones, or against what it must not do."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, Literal

from pydantic import PositiveInt

from slicewatch._util.texts import parse_json, same_json
from slicewatch.model.defaults import STORAGE
from slicewatch.model.errors import InputError
from slicewatch.model.phrases import count, listing, one_line
from slicewatch.model.scorer import Answer, Bound, Score, Scorer, ScoringContext, Unscored
from slicewatch.model.transcript import ToolCall, is_a_call
from slicewatch.scorers.structured import fit_to_schema, flaw_of_schema
from slicewatch.scorers.tools import Tools
from slicewatch.targets.tool_loop import Written, read_tools

Call = Mapping[str, Any]


class ToolCalls(Scorer):
    """The tool calls are the expected ones, or else none is forbidden, malformed or too many."""

    type: Literal["tools"] = "tools"
    #: By default "exact", unless only the checks below are asked for.
    match: Literal["exact", "in_order", "any_order"] | None = None
    only: tuple[str, ...] | None = None
    arguments: Literal["exact", "ignore"] = STORAGE["ToolCalls"]["arguments"]
    forbidden: tuple[str, ...] = ()
    #: Tool definitions, whose parameters each call must fit.
    schemas: Written | None = None
    max_steps: PositiveInt | None = None
    min_calls: PositiveInt | None = None
    #: The tools that it should call. The score is then the F1 of the names.
    names: tuple[str, ...] = ()

    def objection(self, expected: str, rubric: str) -> str | None:
        if not self._compares or _expected_calls(expected) is not None:
            return None
        return (
            'the tools scorer needs calls in "expected", such as [{"name": "refund", "arguments": '
            '{"order": 7}}], or [] for none.'
        )

    def bind(self, setting: ScoringContext) -> Bound:
        if self.schemas is None:
            return super().bind(setting)
        tools = read_tools(self.schemas, setting.env.folder)
        for tool in tools:
            if flaw := flaw_of_schema(tool["parameters"]):
                raise InputError(f'The parameters of the tool "{tool["name"]}": {flaw}')
        # A description is for the model, so rewording one changes no score.
        kept = [{key: tool[key] for key in ("name", "parameters")} for tool in tools]
        bound = self.model_copy(update={"schemas": kept})
        return Bound(bound, bound.document())

    async def score(self, answer: Answer, tools: Tools) -> Score | Unscored:
        if answer.unreadable:
            return Unscored(f"the target's messages can't be read: {answer.unreadable}")
        problems = list(self._problems(answer))
        failed = [each for each in problems if isinstance(each, str)]
        if problems and not failed:
            return next(each for each in problems if isinstance(each, Unscored))
        calls = count(len(answer.tool_calls), "call")
        if self.names and not failed:
            made, wanted = {call["name"] for call in answer.tool_calls}, {*self.names}
            said = (
                f"calls {listing(sorted(made)) if made else 'nothing'}, for {listing(self.names)}"
            )
            return Score(2 * len(made & wanted) / (len(made) + len(wanted)), said)
        return (
            Score(0.0, "; ".join(failed[:3]))
            if failed
            else Score(1.0, f"makes {calls}, as it should")
        )

    @property
    def _compares(self) -> bool:
        has_checks = (
            self.forbidden or self.schemas or self.max_steps or self.min_calls or self.names
        )
        return bool(self.match or self.only or self.arguments != "exact" or not has_checks)

    def _problems(self, answer: Answer) -> Iterator[str | Unscored]:
        calls = answer.tool_calls
        if banned := dict.fromkeys(
            call["name"] for call in calls if call["name"] in self.forbidden
        ):
            yield f"calls {listing(banned)}, which is forbidden"
        if self.max_steps and answer.steps > self.max_steps:
            yield f"takes {count(answer.steps, 'step')}, over its limit of {self.max_steps}"
        if self.min_calls and len(calls) < self.min_calls:
            yield f"makes {count(len(calls), 'call')}, and should make {self.min_calls} or more"
        if isinstance(self.schemas, list):
            yield from _misfits(calls, {str(t["name"]): t["parameters"] for t in self.schemas})
        if self._compares:
            sides = (calls, _expected_calls(answer.expected) or [])
            made, wanted = (
                [c for c in each if not self.only or c["name"] in self.only] for each in sides
            )
            yield from self._differences(made, wanted)

    def _differences(self, made: Sequence[Call], wanted: Sequence[Call]) -> Iterator[str]:
        unused, position = dict(enumerate(made)), 0
        # One that names no arguments fits more calls, so in any order it chooses last.
        is_ordered = self.match != "any_order"
        for call in wanted if is_ordered else sorted(wanted, key=lambda c: "arguments" not in c):
            fitting = [at for at, each in unused.items() if self._fits(each, call)]
            if not (later := [at for at in fitting if at >= position or not is_ordered]):
                yield (
                    f"calls {call['name']} too early"
                    if fitting
                    else _missed(call, [*unused.values()])
                )
                return
            del unused[position := later[0]]
        if unused and self.match in (None, "exact"):
            yield f"also calls {listing((each['name'] for each in unused.values()), 5)}"

    def _fits(self, made: Call, wanted: Call) -> bool:
        by_name = self.arguments == "ignore" or "arguments" not in wanted
        return made["name"] == wanted["name"] and (
            by_name or same_json(made["arguments"], wanted["arguments"])
        )


def _expected_calls(expected: str) -> list[Call] | None:
    """One without arguments stands for any call of that tool."""
    with suppress(ValueError):
        listed = parse_json(expected)
        if isinstance(listed, list) and all(map(is_a_call, listed)):
            return [
                {"name": each["name"]} if each.keys() == {"name"} else ToolCall.read(each).plain()
                for each in listed
            ]
    return None


def _missed(wanted: Call, unused: Sequence[Call]) -> str:
    name, right = wanted["name"], wanted.get("arguments")
    given = next((each["arguments"] for each in unused if each["name"] == name), None)
    if given is None:
        return f"skips {name}"
    if not (isinstance(given, dict) and isinstance(right, dict)):
        return f"calls {name} with arguments that are no JSON object"
    key = next(
        k
        for k in right | given
        if k not in given or k not in right or not same_json(given[k], right[k])
    )
    now, then = (
        one_line(json.dumps(each[key], ensure_ascii=False), 80) if key in each else "nothing"
        for each in (given, right)
    )
    return f"calls {name} with {now} as {key}, not {then}"


def _misfits(calls: Sequence[Call], schemas: Mapping[str, Any]) -> Iterator[str | Unscored]:
    for call in calls:
        if (name := call["name"]) not in schemas:
            yield f"calls {one_line(name, 80)}, which is no tool"
        elif not isinstance(call["arguments"], dict):
            yield f"calls {name} with arguments that are no JSON object"
        elif isinstance(found := fit_to_schema(call["arguments"], schemas[name]), Unscored):
            yield found
        elif not found.value:
            yield f"{name} {found.reason}"
