"""JSON as models write it, compared as JSON."""

import json
import re
from typing import Any

_FENCE = re.compile(r"\A\s*```(?:json)?\s*\n(.*)```\s*\Z", re.DOTALL | re.IGNORECASE)


def parse_json(text: str) -> Any:
    """It may stand in a code fence. Raises ValueError."""
    fenced = _FENCE.match(text)
    try:
        return json.loads(fenced[1] if fenced else text, parse_constant=int)  # int("NaN") raises
    except RecursionError:
        raise ValueError("nested too deeply") from None


def same_json(first: Any, second: Any) -> bool:
    """1 equals 1.0, but not true."""
    waiting = [(first, second)]
    while waiting:
        one, other = waiting.pop()
        if isinstance(one, dict) and isinstance(other, dict) and one.keys() == other.keys():
            waiting += [(value, other[key]) for key, value in one.items()]
        elif isinstance(one, list) and isinstance(other, list) and len(one) == len(other):
            waiting += zip(one, other, strict=True)
        elif isinstance(one, bool) != isinstance(other, bool) or one != other:
            return False
    return True
