"""Replaces e-mail addresses, card numbers and phone numbers. It finds no name or address."""

import json
import re
from contextlib import suppress
from dataclasses import replace
from typing import Any

from slicewatch.model.transcript import ToolCall, Turn

_EMAIL = re.compile(r"(?<![\w.+%-])[\w.+%-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63}){1,8}")
_CARD = re.compile(r"(?<![\d+])(?:\d{13,19}|\d{4}([ -])\d{4,6}\1\d{4,5}(?:\1\d{4})?)(?!\d)")
_PHONE = re.compile(
    r"(?<![\w+/.-])(?:\+\d|\(\d{2,5}\)|0\d|\d{3}[ .-]\d{3}[ .-]|\d{10})(?:[ ./-]?\(?\d\)?){0,15}"
    r"(?![\w:])"
)
_NINE_DIGITS = re.compile(r"\d(?:[ ()./-]{0,4}\d){8}")
_DATE = re.compile(r"\d{1,2}[./-]\d{1,2}[./-]\d{4}\b")
_PHONE_DIGITS = range(9, 16)


def mask(text: str) -> str:
    if "@" in text:
        text = _EMAIL.sub("[email]", text)
    if not _NINE_DIGITS.search(text):  # most texts, and far quicker to tell
        return text
    text = _CARD.sub(lambda found: "[card]" if _passes_luhn(found[0]) else found[0], text)
    return _PHONE.sub(lambda found: "[phone]" if _is_phone(found[0]) else found[0], text)


def mask_turn(turn: Turn) -> Turn:
    """Its text or result, and its calls' arguments."""
    masked = turn | {"content": turn["content"] and _mask_any(turn["content"])}
    if "tool_calls" in turn:
        calls = map(ToolCall.read, turn["tool_calls"])
        masked["tool_calls"] = [
            replace(c, arguments=_mask_any(c.arguments)).written() for c in calls
        ]
    return masked


def _mask_any(value: Any) -> Any:
    """Inside JSON too, whose escapes could hide an address, and whose numbers may be cards."""
    if isinstance(value, dict):
        return {mask(key): _mask_any(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return list(map(_mask_any, value))
    if isinstance(value, int):
        return value if mask(str(value)) == str(value) else mask(str(value))
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            return json.dumps(_mask_any(json.loads(value)), ensure_ascii=False)
    return mask(value) if isinstance(value, str) else value


def _is_phone(written: str) -> bool:
    return sum(map(str.isdigit, written)) in _PHONE_DIGITS and not _DATE.match(written)


def _passes_luhn(written: str) -> bool:
    digits = [int(each) for each in reversed(written) if each.isdigit()]
    return (sum(digits[::2]) + sum(sum(divmod(2 * each, 10)) for each in digits[1::2])) % 10 == 0
