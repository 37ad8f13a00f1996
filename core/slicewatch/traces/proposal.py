"""Proposes what each field of an app's log is, from its name and its values."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from slicewatch.formats.entry import TraceEntry
from slicewatch.model.case import TAG_PREFIX
from slicewatch.model.errors import InputError, remedy
from slicewatch.model.phrases import listing
from slicewatch.model.redaction import Redaction
from slicewatch.model.spec import flattened

QUESTIONS = ("input", "question", "query", "prompt", "message", "request", "text", "q")
_USUAL_NAMES = {
    "output": ("output", "answer", "response", "reply", "result", "completion"),
    "expected": ("expected", "ground_truth", "reference"),
    "timestamp": ("timestamp", "time", "ts", "created_at", "datetime", "date", "asctime"),
    "latency_ms": ("latency_ms", "duration_ms", "elapsed_ms", "took_ms", "ms"),
    "context": ("context", "chunks", "documents", "docs", "sources"),
    "version": ("version", "release", "app_version", "commit"),
    "error": ("error", "exception"),
    "id": ("trace_id", "request_id", "id"),
}
#: Of who asked, or of the system that answered, and not of what was asked.
_NO_SLICE = re.compile(
    r"(^|_)(id|user|customer|session|email|name|ip|host|level|logger|model|version|release|commit"
    r"|status|error|event|feedback|rating|thumbs|env|environment|reason|role|type|provider|system)$"
)
_MOST_TAGS, _MOST_VALUES, _LONGEST_VALUE, _ROWS_A_VALUE = 4, 20, 40, 5


def propose(
    entries: Sequence[TraceEntry], variables: Sequence[str], given: Mapping[str, str]
) -> dict[str, str]:
    """The first of `variables` is what the user asked. `given` is what is settled already."""
    values: defaultdict[str, list[Any]] = defaultdict(list)
    for entry in entries:
        for field, value in flattened(dict(entry.fields)).items():
            values[field] += [] if value in (None, "") else [value]
    mapping = dict(given)

    def take(name: str, candidates: Sequence[str]) -> bool:
        free = [field for field in values if field not in mapping and _fits(name, values[field])]
        found = (field for each in candidates for field in free if each == _name_of(field))
        if name not in mapping.values() and (field := next(found, None)):
            mapping[field] = name
        return name in mapping.values()

    is_a_chat = any(entry.question or entry.messages for entry in entries)
    for at, name in enumerate(variables):
        is_found = take(name, [name.lower(), *(QUESTIONS if at == 0 and not is_a_chat else ())])
        if not is_found and not (at == 0 and is_a_chat):
            raise InputError(
                f'No field of the logs is plainly the app\'s "{name}". Their fields: '
                f"{listing(values, 30) or 'none'}.",
                remedy("map_field", name=name),
            )
    for name, candidates in _USUAL_NAMES.items() if entries[0].timestamp is None else ():
        take(name, candidates)
    if not any(name.startswith(TAG_PREFIX) for name in given.values()):
        tags = [f for f in values if f not in mapping and _is_a_tag(f, values[f], len(entries))]
        mapping |= {field: TAG_PREFIX + _name_of(field) for field in tags[:_MOST_TAGS]}
    return mapping


def _name_of(field: str) -> str:
    """Its last part, or that of what holds it, as "answer" in "answer.text"."""
    steps = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", field).lower().replace(" ", "_").split(".")
    is_a_text = steps[-1] in ("text", "content") and len(steps) > 1
    return steps[-2] if is_a_text else steps[-1].strip("@_").removeprefix(TAG_PREFIX)


def _fits(name: str, values: Sequence[Any]) -> bool:
    if name == "id":
        return len(set(map(str, values))) == len(values) > 0
    return bool(values) and (name != "output" or isinstance(values[0], str))


def _is_a_tag(field: str, values: Sequence[Any], rows: int) -> bool:
    if _NO_SLICE.search(_name_of(field)) or not all(type(v) in (str, bool) for v in values):
        return False
    kinds = sorted(set(map(str, values)))
    is_of_few = 2 <= len(kinds) <= min(_MOST_VALUES, len(values) / _ROWS_A_VALUE)
    is_a_word = all(len(each) <= _LONGEST_VALUE and not each.isdecimal() for each in kinds)
    return is_of_few and is_a_word and len(values) > rows / 2 and Redaction()(kinds) == kinds
