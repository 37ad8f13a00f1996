"""A model's tool loop: it asks, runs what is asked for, and asks again until there is an answer."""

import asyncio
import json
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import Any

from slicewatch.model import limits
from slicewatch.model.phrases import listing, one_line
from slicewatch.model.target import Call, Reply, Request
from slicewatch.model.transcript import ToolCall, Transcript, Turn, calls_in
from slicewatch.providers.failures import CallFailed
from slicewatch.providers.secrets import redact, secrets_in_environment
from slicewatch.targets.recording import NotRecorded, Recording
from slicewatch.targets.replies import as_turns, sendable, summed
from slicewatch.targets.user_code import call_timed, describe, given_what_it_takes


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
            failure.transcript = turns
            raise

    async def _run(self, request: Request, turns: Transcript) -> Reply:
        recording = Recording(request.recording) if request.recording else None
        for step in range(1, self.max_steps + 1):
            reply = await self.ask(replace(request, messages=[*request.messages, *sendable(turns)]))
            turns += as_turns(reply)
            if reply.truncated or not (calls := calls_in(turns[-1:])):
                return summed(reply, turns)
            for call in calls if step < self.max_steps else ():
                try:
                    turns.append(await self._result(call, request, recording))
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
