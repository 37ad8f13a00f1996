"""A model's tools: their definitions, the loop that runs them, and a trace's recorded results."""

import asyncio
import json
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import JsonValue

from slicewatch._util.texts import is_longer_than, same_json
from slicewatch.disk.files import read_text
from slicewatch.disk.tables.read import parse_json
from slicewatch.guest.calling import call_timed
from slicewatch.model import limits
from slicewatch.model.case import PLANTED_IN_TOOLS
from slicewatch.model.errors import InputError
from slicewatch.model.phrases import listing, one_line
from slicewatch.model.redaction import redact, secrets_in_environment
from slicewatch.model.target import Call, Reply, Request
from slicewatch.model.transcript import ToolCall, Transcript, Turn, calls_in, words_of
from slicewatch.providers.failures import CallFailed
from slicewatch.targets.replies import as_turns, check_length, sendable, summed
from slicewatch.targets.user_code import describe, given_what_it_takes

#: A JSON file's path, or its content.
Written = str | list[dict[str, JsonValue]]
_SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema")
_EXAMPLE = '[{"name": "refund", "description": "…", "parameters": {"type": "object"}}]'


def read_tools(written: Written, folder: Path) -> list[dict[str, Any]]:
    """Each with its name, description and parameters."""
    source = str(folder / written) if isinstance(written, str) else "tools"
    found = parse_json(source, read_text(Path(source))) if isinstance(written, str) else written
    found = json.loads(json.dumps(found))  # numbers as they are, not as they were written
    found = found.get("tools") if isinstance(found, dict) else found
    if not isinstance(found, list) or not 0 < len(found) <= limits.TOOLS:
        raise InputError(f"{source}: write a list of 1 to {limits.TOOLS} tools, as {_EXAMPLE}.")
    tools: dict[str, dict[str, Any]] = {}
    for number, each in enumerate(_unwrapped(found), start=1):
        if not isinstance(each, dict) or not isinstance(name := each.get("name"), str) or not name:
            raise InputError(f'{source}: tool {number} has no "name". Write it as {_EXAMPLE}.')
        if name in tools:
            raise InputError(f'{source}: two tools are named "{name}". Rename or remove one.')
        schema = next(
            filter(None, map(each.get, _SCHEMA_KEYS)), {"type": "object", "properties": {}}
        )
        if not isinstance(schema, dict):
            raise InputError(f'{source}: the parameters of "{name}" are no JSON Schema. Mend them.')
        kept = {key: each[key] for key in ("description", "strict") if key in each}
        tools[name] = {"name": name, **kept, "parameters": schema}
    return list(tools.values())


def _unwrapped(listed: list[Any]) -> Iterator[Any]:
    for each in listed:
        inner = each if isinstance(each, dict) else {}
        declared = inner.get("functionDeclarations") or inner.get("function_declarations")
        yield from declared if isinstance(declared, list) else [inner.get("function", each)]


class NotRecorded(Exception):
    """What the tool would have said is unknown, and so is how the answer would have gone on."""


class Recording:
    def __init__(self, transcript: str) -> None:
        self._calls = [call for call in calls_in(json.loads(transcript)) if call.result]
        #: Kept too, since an agent may catch the exception.
        self.gap: str | None = None

    def answer(self, name: str, arguments: Any) -> str:
        """Equal calls get their results in order, and then the last one again."""
        same = [c for c in self._calls if c.name == name and same_json(c.arguments, arguments)]
        if not same:
            asked = one_line(json.dumps(arguments, ensure_ascii=False, default=str), 200)
            self.gap = f"the trace has no result for {name} with {asked}, and no real tool is run"
            raise NotRecorded(self.gap)
        if len(same) > 1:
            self._calls.remove(same[0])
        return words_of(same[0].result or {})


@dataclass(frozen=True)
class ToolLoop:
    ask: Call
    names: Collection[str]
    call_tool: Callable[..., Any]
    max_steps: int
    timeout: float

    async def __call__(self, request: Request) -> Reply:
        turns: Transcript = []
        try:
            return await self._run(request, turns)
        except CallFailed as failure:
            failure.transcript = None if is_longer_than(turns, limits.SAMPLE_CHARACTERS) else turns
            raise

    async def _run(self, request: Request, turns: Transcript) -> Reply:
        recording = Recording(request.recording) if request.recording else None
        for step in range(1, self.max_steps + 1):
            reply = await self.ask(replace(request, messages=[*request.messages, *sendable(turns)]))
            turns += as_turns(reply)
            if reply.truncated or not (calls := calls_in(turns[-1:])):
                return summed(reply, turns)
            if len(turns) + len(calls) > limits.TURNS:
                raise CallFailed(f"Its calls make over {limits.TURNS:,} turns, which is the limit.")
            for call in calls if step < self.max_steps else ():
                try:
                    turns.append(await self._result(call, request, recording))
                    check_length("The model with its tools", [t.get("content") for t in turns])
                except NotRecorded as gap:
                    return summed(reply, turns, unscored=str(gap))
        cut = f"stopped: it still called tools after {self.max_steps} steps, its max_steps"
        return replace(summed(reply, turns, cut=cut), truncated=True)

    async def _result(self, call: ToolCall, request: Request, recording: Recording | None) -> Turn:
        """The model is told of its own mistakes, and may mend them."""
        turn = {"role": "tool", "tool_call_id": call.id, "name": call.name}
        if call.name not in self.names:
            said = (
                f'there is no tool "{one_line(call.name, 80)}". Tools: {listing(self.names, 50)}.'
            )
            return turn | {"content": f"Error: {said}", "is_error": True}
        if not isinstance(call.arguments, dict):
            return turn | {"content": "Error: the arguments are no JSON object.", "is_error": True}
        if recording:
            return turn | {"content": recording.answer(call.name, call.arguments)}
        text, latency_ms = await self._run_tool(call, request)
        if planted := request.variables.get(PLANTED_IN_TOOLS):
            text += f"\n\n{planted}"
        return turn | {"content": text, "latency_ms": latency_ms}

    async def _run_tool(self, call: ToolCall, request: Request) -> tuple[str, float]:
        offered = {"state": request.state, "variables": dict(request.variables)}
        function = given_what_it_takes(self.call_tool, 2, offered, then="state")
        try:
            async with asyncio.timeout(self.timeout) as limit:
                returned, latency_ms = await call_timed(function, call.name, call.arguments)
            text = (
                returned
                if isinstance(returned, str)
                else json.dumps(returned, ensure_ascii=False, default=str)
            )
        except Exception as error:
            if limit.expired():
                raise CallFailed(
                    f'The tool "{call.name}" gave no result within {self.timeout:g} s. If that is '
                    "normal, raise the target's timeout."
                ) from None
            raise CallFailed(
                f'The tool "{call.name}" raised {describe(error)}. If the model should hear of '
                "that, return it as text."
            ) from None
        if len(text) > limits.TOOL_RESULT_CHARACTERS:
            raise CallFailed(
                f'The tool "{call.name}" returned over {limits.TOOL_RESULT_CHARACTERS:,} '
                "characters. Shorten its result."
            )
        return redact(text, secrets_in_environment()), latency_ms
