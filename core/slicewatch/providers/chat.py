"""The chat-completion request and reply, which both ways of calling a model share."""

import json
import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field
from secrets import token_hex
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, Field

from slicewatch.formats.endings import ended, ending_of, reason_in
from slicewatch.formats.turns import decoded_list, decoded_object, turns_in
from slicewatch.formats.usage import usage_in
from slicewatch.model.phrases import one_line
from slicewatch.model.redaction import redact
from slicewatch.model.target import Price, Reply, Request
from slicewatch.model.transcript import ToolCall, Transcript, as_output, calls_in
from slicewatch.providers.failures import Unavailable, http_failure

if TYPE_CHECKING:
    from slicewatch.providers.transport import Response

#: In the details of a reply that the provider has paused: what to send back for it to go on.
PAUSED = "paused"
_FILTER_CODES = re.compile(r"\b(content_filter|content_policy_violation)\b")
_THOUGHT = re.compile("reasoning|thinking|thought")
#: What a provider gives beside a call, and refuses the next step without.
_TO_SEND_BACK = (
    *("reasoning_content", "reasoning", "reasoning_details"),
    *("thinking_blocks", "reasoning_items"),
)
#: Anthropic runs these calls itself.
_OF_THE_PROVIDER = "srvtoolu_"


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


class _Message(_Wire, extra="allow"):
    tool_calls: list[_ToolCall] | None = None
    content: str | list[_Part] | None = None
    refusal: str | None = None
    reasoning_content: str | None = None

    def as_turns(self, own: Mapping[str, Any]) -> Transcript:
        """`own` is the message as the provider wrote it, if that was in this format."""
        ours = (e for e in self.tool_calls or () if not (e.id or "").startswith(_OF_THE_PROVIDER))
        if not (calls := [call.written() for call in ours]):
            return []
        given = own or self.model_dump(exclude={"tool_calls", "content"})
        back = {name: given[name] for name in _TO_SEND_BACK if given.get(name) not in (None, [])}
        return [{"role": "assistant", "content": self.text() or None, "tool_calls": calls, **back}]

    def text(self) -> str:
        if isinstance(self.content, list):
            return "".join(part.text for part in self.content if not _THOUGHT.match(part.type))
        return self.content or self.refusal or ""


class _Choice(_Wire):
    message: _Message | None = None
    finish_reason: str | None = None
    provider_specific_fields: dict[str, Any] | None = None

    def own_finish_reason(self) -> str | None:
        """litellm turns a reason that it doesn't know into "stop"."""
        native = (self.provider_specific_fields or {}).get("native_finish_reason")
        return str(native) if native and self.finish_reason == "stop" else self.finish_reason


class _Completion(_Wire):
    choices: list[_Choice] = Field(min_length=1)
    usage: dict[str, Any] | None = None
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
    price: Price | None = None
    #: False for a listed price, which litellm applies with more care, as to cached tokens.
    has_own_price: bool = False
    #: Each with its name, description and parameters.
    tools: Sequence[Mapping[str, Any]] = ()
    #: Takes a request with its address and body, in the place of the provider.
    by_batch: "Callable[[Request, str, Any], Awaitable[Response]] | None" = None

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
        original: str | None = None,
    ) -> Reply:
        """`original` is what the provider sent, where `body` is litellm's version of that.

        `listed_cost` is litellm's, which is 0 for a model that it doesn't know.
        """
        document = _object_in(body := self.hide_key(body))
        own = document if original is None else _object_in(self.hide_key(original))
        try:
            completion = _Completion.model_validate(_as_a_completion(own) or document)
            choice, finish = completion.choices[0], _reason(own)
            finish = finish if original and finish else choice.own_finish_reason()
            message = choice.message or _Message.model_validate(_if_unanswered(finish))
        except ValueError:
            raise Unavailable(
                f"Not a chat completion, so check api_base. The reply: {one_line(body, 200)}"
            ) from None
        if (ending := ending_of(finish)) == "aborted":
            raise Unavailable(
                f'The provider broke off its answer with "{one_line(str(finish), 60)}": '
                + one_line(body, 400)
            )
        # The calls of a refused turn may be half made, and must not run.
        turns = []
        if message.tool_calls and ending not in ("refused", "malformed") and not message.refusal:
            as_written = decoded_list(own.get("choices"))[:1]
            turns = message.as_turns(decoded_object(as_written and as_written[0].get("message")))
        calls, usage = calls_in(turns), usage_in(completion.usage or {})
        details = {
            "tool_calls": [call.plain() for call in calls],
            "sent": self.settings_for(request),
            "served_model": completion.model,
            "fingerprint": completion.system_fingerprint,
            "refused": bool(message.refusal),
            "reasoning": message.reasoning_content,
            "cached_tokens": usage.cached_tokens,
            PAUSED: ending == "paused" and (own.get("content") or message.text()),
        }
        # litellm prices only the output that is counted as such.
        is_counted = (completion.usage or {}).get("completion_tokens") == usage.output_tokens
        whole = Reply(
            output=message.text() or as_output(calls),
            messages=turns or None,
            latency_ms=latency_ms,
            input_tokens=usage.input_tokens,
            output_tokens=usage.output_tokens,
            cost=(listed_cost if is_counted else None) or usage.cost_at(self.price),
            details={name: value for name, value in details.items() if value},
        )
        return ended(whole, finish)


def _object_in(text: str) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        if isinstance(found := json.loads(text), dict):
            return found
    return {}


def _reason(own: Mapping[str, Any]) -> str | None:
    """litellm reports some unfinished replies as whole."""
    return "done: false" if own.get("done") is False else reason_in(own)


def _if_unanswered(finish: str | None) -> dict[str, Any] | None:
    """Only a reply that has failed may lack its message."""
    return None if ending_of(finish) == "whole" else {}


def _as_a_completion(own: Mapping[str, Any]) -> dict[str, Any] | None:
    """A reply of the Responses API, whose remarks and refusals litellm would blur."""
    if own.get("object") != "response":
        return None
    items = [each for each in decoded_list(own.get("output")) if isinstance(each, dict)]
    turns = turns_in([each for each in items if each.get("type") in ("message", "function_call")])
    parts = (part for each in items for part in decoded_list(each.get("content")))
    message = {
        "content": "".join(turn["content"] or "" for turn in turns),
        "refusal": next(filter(None, (decoded_object(p).get("refusal") for p in parts)), None),
        "tool_calls": [call for turn in turns for call in turn.get("tool_calls", ())],
        "reasoning_items": [each for each in items if each.get("type") == "reasoning"],
    }
    usage = decoded_object(own.get("usage"))
    return {
        "choices": [{"message": message, "finish_reason": reason_in(own)}],
        "usage": usage | {"completion_tokens": usage.get("output_tokens")},
        "model": own.get("model"),
    }


Ask = Callable[[Endpoint, Request], Awaitable[Reply]]
