"""An app's stream of events, joined and ended as a model's is."""

import json
import re
from collections.abc import Iterable, Sequence
from typing import Any

from slicewatch.formats.endings import REASON_KEYS, ending_of, reason_in
from slicewatch.formats.turns import decoded, decoded_object
from slicewatch.model.phrases import one_line
from slicewatch.providers.failures import Unavailable

DONE = "[DONE]"
#: An app may have words of its own for a normal end, so only these count against it.
_BROKEN_OFF = re.compile("error|abort|cancel|fail|incomplete|in_progress|timeout", re.IGNORECASE)
_PROMISES_AN_END = re.compile(
    rf'"({"|".join(REASON_KEYS)})"\s*:\s*null|"done"\s*:\s*false|"type"\s*:\s*"text-(start|delta)"'
)
_ENDS = re.compile(r'"done"\s*:\s*true|"type"\s*:\s*"finish"')


def reason_of(events: Sequence[str], *, is_a_stream: bool) -> str | None:
    """Why the answer ended, if the app says. Raises Unavailable if it never did end."""
    reasons = (reason_in(decoded_object(each)) for each in reversed(events))
    reason = next(filter(None, reasons), None)
    if reason and ending_of(reason) in ("aborted", "paused"):
        if _BROKEN_OFF.search(reason):
            raise Unavailable(f'The app broke off its answer with "{one_line(reason, 60)}".')
        return None
    if is_a_stream and events and not reason and _is_cut_off(events):
        raise Unavailable("The stream was cut off before its end.")
    return reason


def _is_cut_off(events: Sequence[str]) -> bool:
    if events[-1] == DONE or any(map(_ENDS.search, events)):
        return False
    is_torn = bool(decoded_object(events[0])) and isinstance(decoded(events[-1]), str)
    return (is_torn and events[-1].startswith("{")) or any(map(_PROMISES_AN_END.search, events))


def joined(pieces: Iterable[Any]) -> Any:
    """Of one field. A list may come whole each time, or bit by bit. A figure is the last one's."""
    whole = None
    for piece in (each for each in pieces if each is not None):
        if not (isinstance(whole, list) and isinstance(piece, list)):
            whole = piece
        else:
            whole = piece if piece[: len(whole)] == whole else [*whole, *piece]
    return _with_whole_calls(whole) if isinstance(whole, list) else whole


def _with_whole_calls(items: list[Any]) -> list[Any]:
    """OpenAI's stream spells out a call's arguments over many pieces with one `index`."""
    if not all(isinstance(each, dict) and {"index", "function"} <= each.keys() for each in items):
        return items
    calls: list[dict[str, Any]] = []
    latest: dict[str, dict[str, Any]] = {}
    for piece in items:
        index, part = json.dumps(piece["index"]), decoded_object(piece["function"])
        if index not in latest or piece.get("id") not in (None, "", latest[index]["id"]):
            latest[index] = {"id": piece.get("id"), "name": "", "arguments": ""}
            calls.append(latest[index])
        call, more = latest[index], part.get("arguments") or ""
        call["name"] = call["name"] or part.get("name")
        call["arguments"] += more if isinstance(more, str) else json.dumps(more)
    return calls
