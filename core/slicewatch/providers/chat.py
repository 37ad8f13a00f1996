"""The chat-completion request and reply, which both ways of calling a model share."""

import json
import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from secrets import token_hex
from typing import Any, Literal

from pydantic import BaseModel, Field, ValidationError

from slicewatch.model.phrases import one_line
from slicewatch.model.redaction import redact
from slicewatch.model.target import Reply, Request
from slicewatch.model.transcript import ToolCall, Turn, as_output, calls_in
from slicewatch.providers.failures import Unavailable, http_failure

Ending = Literal["whole", "refused", "cut", "aborted"]

_REASONS: dict[Ending, str] = {
    "whole": "stop end_turn stop_sequence eos eos_token end_of_text endoftext end complete "
    "completed finished normal success tool_calls tool_call tool_use function_call",
    "refused": "content_filter content_filtered refusal safety recitation blocklist spii "
    "prohibited_content image_safety sensitive guardrail_intervened error_toxic",
    "cut": "length model_length max_tokens max_output_tokens model_context_window_exceeded",
}
_FILTER_CODES = re.compile(r"\b(content_filter|content_policy_violation)\b")
_ENDINGS = {reason: ending for ending, reasons in _REASONS.items() for reason in reasons.split()}
_THOUGHT = re.compile("reasoning|thinking|thought")


def ending_of(finish_reason: str | None) -> Ending:
    """A reason that isn't known may mean anything, so its reply is never taken as whole."""
    return _ENDINGS.get((finish_reason or "stop").lower(), "aborted")


def is_filtered(status: int, said: str) -> bool:
    """Whether an HTTP error is the provider's filter at work."""
    return status == 400 and bool(_FILTER_CODES.search(said))


class _Wire(BaseModel, defer_build=True):
    pass


class _Part(_Wire):
    type: str = "text"
    text: str = ""


class _Function(_Wire):
    name: str
    arguments: Any = None


class _ToolCall(_Wire):
    id: str | None = None
    function: _Function
    #: Gemini signs its thoughts here, and wants them back.
    provider_specific_fields: dict[str, Any] | None = None
    extra_content: dict[str, Any] | None = None

    def written(self) -> dict[str, Any]:
        """Some servers give a call no id, which its result needs."""
        call = ToolCall.read(self.function.model_dump() | {"id": self.id or f"call_{token_hex(4)}"})
        return call.written() | self.model_dump(exclude={"id", "function"}, exclude_none=True)


class _Message(_Wire):
    tool_calls: list[_ToolCall] | None = None
    content: str | list[_Part] | None = None
    refusal: str | None = None
    reasoning_content: str | None = None
    thinking_blocks: list[dict[str, Any]] | None = None

    def as_turn(self) -> Turn:
        thought = {"thinking_blocks": self.thinking_blocks} if self.thinking_blocks else {}
        calls = [call.written() for call in self.tool_calls or ()]
        return {"role": "assistant", "content": self.text() or None, "tool_calls": calls, **thought}

    def text(self) -> str:
        if isinstance(self.content, list):
            return "".join(part.text for part in self.content if not _THOUGHT.match(part.type))
        return self.content or self.refusal or ""


class _Choice(_Wire):
    message: _Message
    finish_reason: str | None = None
    provider_specific_fields: dict[str, Any] | None = None

    def own_finish_reason(self) -> str | None:
        """litellm turns a reason that it doesn't know into "stop"."""
        native = (self.provider_specific_fields or {}).get("native_finish_reason")
        return str(native) if native and self.finish_reason == "stop" else self.finish_reason


class _Usage(_Wire):
    prompt_tokens: int | None = Field(None, ge=0, lt=2**31)
    completion_tokens: int | None = Field(None, ge=0, lt=2**31)


class _Completion(_Wire):
    choices: list[_Choice] = Field(min_length=1)
    usage: _Usage | None = None
    model: str | None = None
    system_fingerprint: str | None = None


@dataclass(frozen=True)
class Endpoint:
    provider: str
    model: str
    address: str | None
    settings: Mapping[str, Any]
    key: str | None = field(repr=False)
    key_advice: str
    price: tuple[float, float] | None = None
    #: False for a listed price, which litellm applies with more care, as to cached tokens.
    has_own_price: bool = False
    #: Each with its name, description and parameters.
    tools: Sequence[Mapping[str, Any]] = ()

    def fields_for(self, request: Request) -> dict[str, Any]:
        """The tools too, which unlike the settings are not kept with every sample."""
        listed = [{"type": "function", "function": deepcopy(each)} for each in self.tools]
        return self.settings_for(request) | ({"tools": listed} if listed else {})

    def settings_for(self, request: Request) -> dict[str, Any]:
        own = {} if request.temperature is None else {"temperature": request.temperature}
        return {**self.settings, **own}

    def hide_key(self, text: str) -> str:
        return redact(text, [self.key])

    def refusal(
        self, request: Request, status: int, said: str, headers: Mapping[str, str], ms: float
    ) -> Reply:
        """Raises for an HTTP error, unless it is a filter's, which is an answer all the same."""
        sent = self.settings_for(request)
        if is_filtered(status, said):
            details = {"sent": sent, "finish_reason": "content_filter", "refused": True}
            return Reply("", ms, details=details)
        raise http_failure(
            status,
            self.hide_key(said),
            headers=headers,
            key_advice=self.key_advice,
            temperature=sent.get("temperature"),
        )

    def reply(
        self,
        request: Request,
        body: str,
        latency_ms: float,
        listed_cost: float | None = None,
        finish_reason: str | None = None,
    ) -> Reply:
        """`finish_reason` is the provider's own, where the body has lost it.

        `listed_cost` is litellm's, which is 0 for a model that it doesn't know.
        """
        body = self.hide_key(body)
        try:
            completion = _Completion.model_validate(json.loads(body))
        except (ValidationError, ValueError, RecursionError):
            raise Unavailable(
                f"Not a chat completion, so check api_base. The reply: {one_line(body, 200)}"
            ) from None
        choice, usage = completion.choices[0], completion.usage or _Usage()
        finish = finish_reason or choice.own_finish_reason()
        if (ending := ending_of(finish)) == "aborted":
            raise Unavailable(
                f'The provider broke off its answer with "{one_line(str(finish), 60)}": '
                + one_line(body, 400)
            )
        turns = [choice.message.as_turn()] if choice.message.tool_calls else []
        calls = calls_in(turns)
        details = {
            "tool_calls": [call.plain() for call in calls],
            "sent": self.settings_for(request),
            "served_model": completion.model,
            "fingerprint": completion.system_fingerprint,
            "finish_reason": finish,
            "refused": ending == "refused" or bool(choice.message.refusal),
            "reasoning": choice.message.reasoning_content,
        }
        return Reply(
            output=choice.message.text() or as_output(calls),
            messages=turns or None,
            latency_ms=latency_ms,
            truncated=ending == "cut",
            input_tokens=usage.prompt_tokens,
            output_tokens=usage.completion_tokens,
            cost=listed_cost or self.cost_of(usage.prompt_tokens, usage.completion_tokens),
            details={name: value for name, value in details.items() if value},
        )

    def cost_of(self, input_tokens: int | None, output_tokens: int | None) -> float | None:
        if not self.price or input_tokens is None or output_tokens is None:
            return None
        return (input_tokens * self.price[0] + output_tokens * self.price[1]) / 1e6


Ask = Callable[[Endpoint, Request], Awaitable[Reply]]
