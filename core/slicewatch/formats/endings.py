"""The one reader of how an answer ended, for models, apps' streams and other tools' logs."""

from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any, Literal

from slicewatch.formats.turns import decoded_list, decoded_object, first_of
from slicewatch.model.phrases import one_line
from slicewatch.model.target import Reply

#: A refused, cut or malformed answer is the model's own. An aborted one is the provider's fault.
Ending = Literal["whole", "refused", "cut", "malformed", "paused", "aborted"]

_REASONS: dict[Ending, str] = {
    "whole": "stop end_turn stop_sequence eos eos_token end_of_text endoftext end complete "
    "completed finished normal success tool_calls tool_call tool_use function_call",
    "refused": "content_filter content_filtered refusal safety recitation blocklist spii "
    "prohibited_content image_safety sensitive guardrail_intervened error_toxic",
    "cut": "length model_length max_tokens max_output_tokens model_context_window_exceeded",
    "malformed": "malformed_model_output malformed_tool_use malformed_function_call "
    "unexpected_tool_call too_many_tool_calls function_call_filter",
    "paused": "pause_turn",
}
_ENDINGS = {reason: ending for ending, reasons in _REASONS.items() for reason in reasons.split()}
REASON_KEYS = ("finish_reason", "finishReason", "stop_reason", "stopReason", "done_reason")


@lru_cache(maxsize=64)
def ending_of(reason: str | None) -> Ending:
    """A reason that isn't known may mean anything, so its reply is never taken as whole."""
    words = (reason or "stop").lower().replace("-", "_").split(":")  # as "content_filter: SPII"
    known = (_ENDINGS.get(word.strip()) for word in reversed(words))
    return next(filter(None, known), "aborted")


def reason_in(reply: Mapping[str, Any]) -> str | None:
    """Of a whole reply, or of one event of a stream."""
    if (response := decoded_object(reply.get("response")) or reply).get("object") == "response":
        reason = decoded_object(response.get("incomplete_details")).get("reason")
        return str(reason or response.get("status") or "") or None
    if decoded_object(reply.get("promptFeedback")).get("blockReason"):
        return "content_filter"
    inner = (*decoded_list(first_of(reply, "choices", "candidates"))[:1], reply.get("delta"))
    found = (first_of(each, *REASON_KEYS) for each in (reply, *inner) if isinstance(each, dict))
    return next((each for each in found if isinstance(each, str)), None)


def ended(reply: Reply, reason: str | None) -> Reply:
    """The reply, marked as its reason asks. An aborted one is the caller's to refuse."""
    ending = ending_of(reason)
    marks: dict[str, Any] = {"finish_reason": reason, "refused": ending == "refused"}
    if ending == "malformed":
        marks["cut"] = (
            f"the provider could not read the model's answer ({one_line(str(reason), 60)})"
        )
    details = {**reply.details, **{name: mark for name, mark in marks.items() if mark}}
    return replace(reply, details=details, truncated=ending in ("cut", "malformed"))
