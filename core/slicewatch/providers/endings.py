"""What a provider's finish reason says of its reply."""

import re
from typing import Literal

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


def ending_of(finish_reason: str | None) -> Ending:
    """A reason that isn't known may mean anything, so its reply is never taken as whole."""
    return _ENDINGS.get((finish_reason or "stop").lower(), "aborted")


def is_filtered(status: int, said: str) -> bool:
    """Whether an HTTP error is the provider's filter at work."""
    return status == 400 and bool(_FILTER_CODES.search(said))
