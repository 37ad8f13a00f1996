"""The scorer of an agent's calls: against the expected ones, or against what it must not do."""

import json
import re
from collections import defaultdict, deque
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import Any, ClassVar, Literal

from pydantic import JsonValue, NonNegativeInt, PositiveInt

from slicewatch._util.texts import comparable, comparable_json, json_key, parse_structure, same_json
from slicewatch.model.defaults import STORAGE
from slicewatch.model.errors import InputError
from slicewatch.model.phrases import count, listing, one_line
from slicewatch.model.scorer import Answer, Bound, FractionalScorer, Score, ScoringContext, Unscored
from slicewatch.model.transcript import ARGUMENT_KEYS, ToolCall, is_a_call
from slicewatch.scorers.structured import fit_to_schema, flaw_of_schema
from slicewatch.scorers.tools import Tools
from slicewatch.targets.tool_loop import Written, read_tools

Call = Mapping[str, Any]
_AS_CALLS = re.compile(r"""\s*\[\s*\{.*['"](?:name|function|tool)['"]""", re.DOTALL)
_KEYS_OF_A_CALL = {"name", "id", "type", "function", *ARGUMENT_KEYS}


class ToolCalls(FractionalScorer):
    """The tool calls are the expected ones, and none is forbidden, malformed or too many."""

    revision: ClassVar[int] = 2
    type: Literal["tools"] = "tools"
    #: By default "exact", wherever a case expects calls.
    match: Literal["exact", "in_order", "any_order"] | None = None
    #: In the place of those in the case's "expected".
    calls: tuple[dict[str, JsonValue], ...] | None = None
    only: tuple[str, ...] | None = None
    arguments: Literal["exact", "partial", "ignore"] = STORAGE["ToolCalls"]["arguments"]
    forbidden: tuple[str, ...] = ()
    #: Tool definitions, whose parameters each call must fit.
    schemas: Written | None = None
    max_steps: PositiveInt | None = None
    min_calls: PositiveInt | None = None
    max_calls: NonNegativeInt | None = None
    #: The tool whose calls those two count, where * stands for anything. By default, all.
    counting: str | None = None
    #: The tools that it should call. The score is then the F1 of the names.
    names: tuple[str, ...] = ()

    def objection(self, expected: str, rubric: str) -> str | None:
        expected = self._wanted(expected)
        is_meant_as_calls = _AS_CALLS.match(expected)
        if not (self._needs_calls or is_meant_as_calls) or _expected_calls(expected) is not None:
            return None
        return (
            'the tools scorer needs calls in "expected", such as [{"name": "refund", "arguments": '
            '{"order": 7}}], or [] for none.'
        )

    def left_open(self) -> dict[str, Any]:
        return super().left_open() if self.names else {}  # any other score is 0 or 1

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
            made = {comparable(call["name"]) for call in answer.tool_calls}
            wanted = set(map(comparable, self.names))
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
    def _needs_calls(self) -> bool:
        counts = self.max_steps or self.min_calls or self.max_calls is not None
        has_checks = self.forbidden or self.schemas or counts or self.names
        return bool(self.match or self.only or self.arguments != "exact" or not has_checks)

    def _wanted(self, expected: str) -> str:
        return expected if self.calls is None else json.dumps(self.calls)

    def _problems(self, answer: Answer) -> Iterator[str | Unscored]:
        calls, forbidden = comparable_json(answer.tool_calls), comparable_json(self.forbidden)
        if banned := dict.fromkeys(call["name"] for call in calls if call["name"] in forbidden):
            yield f"calls {listing(banned)}, which is forbidden"
        if self.max_steps and answer.steps > self.max_steps:
            yield f"takes {count(answer.steps, 'step')}, over its limit of {self.max_steps}"
        made = sum(fnmatchcase(call["name"], self.counting or "*") for call in calls)
        makes = f"makes {count(made, 'call')}" + f" of {self.counting}" * bool(self.counting)
        if self.min_calls and made < self.min_calls:
            yield f"{makes}, and should make {self.min_calls} or more"
        if self.max_calls is not None and made > self.max_calls:
            yield f"{makes}, and may make {self.max_calls} at most"
        if isinstance(self.schemas, list):
            yield from _misfits(
                calls, {comparable(str(t["name"])): t["parameters"] for t in self.schemas}
            )
        if (expected := _expected_calls(self._wanted(answer.expected))) is not None:
            only = comparable_json(self.only)
            own, wanted = (
                [c for c in each if not only or c["name"] in only] for each in (calls, expected)
            )
            if self.arguments == "partial":
                own = [_as_expected(call, wanted) for call in own]
            yield from self._differences(own, wanted)

    def _differences(self, made: Sequence[Call], wanted: Sequence[Call]) -> Iterator[str]:
        places: defaultdict[Hashable, deque[int]] = defaultdict(deque)
        for at, call in enumerate(made):
            places[call["name"]].append(at)
            places[call["name"], json_key(call["arguments"])].append(at)
        unused, position = dict(enumerate(made)), 0
        # One that names no arguments fits more calls, so in any order it chooses last.
        is_ordered = self.match != "any_order"
        for call in wanted if is_ordered else sorted(wanted, key=lambda c: "arguments" not in c):
            fitting = places[key := self._key_of(call)]
            while fitting and (fitting[0] not in unused or (is_ordered and fitting[0] < position)):
                fitting.popleft()
            if not fitting:
                left = list(unused.values())
                is_early = any(key in (each["name"], self._key_of(each)) for each in left)
                yield f"calls {call['name']} too early" if is_early else _missed(call, left)
                return
            del unused[position := fitting.popleft()]
        if unused and self.match in (None, "exact"):
            yield f"also calls {listing((each['name'] for each in unused.values()), 5)}"

    def _key_of(self, call: Call) -> Hashable:
        name: str = call["name"]
        by_name = self.arguments == "ignore" or "arguments" not in call
        return name if by_name else (name, json_key(call["arguments"]))


def _as_expected(call: Call, wanted: Sequence[Call]) -> Call:
    """The expected call whose arguments it has, beside any others. Else itself."""
    alike = (each for each in wanted if each["name"] == call["name"] and "arguments" in each)
    return next((each for each in alike if _holds(call["arguments"], each["arguments"])), call)


def _holds(given: Any, wanted: Any) -> bool:
    if isinstance(given, dict) and isinstance(wanted, dict):
        return all(key in given and _holds(given[key], each) for key, each in wanted.items())
    if isinstance(given, list) and isinstance(wanted, list):
        return len(given) == len(wanted) and all(map(_holds, given, wanted))
    return same_json(given, wanted)


def _expected_calls(expected: str) -> list[Call] | None:
    """None unless each key of each call is understood, since any other might hold its arguments."""
    with suppress(ValueError):
        listed = comparable_json(parse_structure(expected))
        if isinstance(listed, list) and all(map(is_a_call, listed)):
            found = [(each, {*each, *(each.get("function") or ())}) for each in listed]
            if all(k <= _KEYS_OF_A_CALL and len(k & {*ARGUMENT_KEYS}) <= 1 for _, k in found):
                return [_expected_call(each, keys) for each, keys in found]
    return None


def _expected_call(written: Call, keys: set[str]) -> Call:
    """One without arguments stands for any call of that tool."""
    call = ToolCall.read(written)
    return {"name": call.name} if keys.isdisjoint(ARGUMENT_KEYS) else comparable_json(call.plain())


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
