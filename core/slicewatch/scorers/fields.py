"""The scorer of an extraction: JSON, field by field."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Literal

from slicewatch._util.texts import parse_json, same_json
from slicewatch.model.case import as_class
from slicewatch.model.defaults import STORAGE
from slicewatch.model.phrases import listing
from slicewatch.model.scorer import Answer, Score, Scorer
from slicewatch.scorers.tools import Tools

_ABSENT = object()
_DEEPEST = 20


class Fields(Scorer):
    """The share of the expected JSON's fields that the answer has, with the same value."""

    type: Literal["fields"] = "fields"
    graded: bool = STORAGE["Fields"]["graded"]
    ignore_case: bool = False

    def objection(self, expected: str, rubric: str) -> str | None:
        if _object_in(expected):
            return None
        return 'the fields scorer needs a JSON object in "expected", such as {"city": "Rome"}.'

    async def score(self, answer: Answer, tools: Tools) -> Score:
        if _object_in(answer.text) is None:
            return Score(0.0, "is not a JSON object")
        found = self.matches(answer.text, answer.expected)
        wrong = [name for name, is_right in found.items() if not is_right]
        reason = f"{len(found) - len(wrong)} of {len(found)} fields match"
        return Score(
            1 - len(wrong) / len(found), f"{reason}. Wrong: {listing(wrong)}" if wrong else reason
        )

    def matches(self, text: str, expected: str) -> dict[str, bool]:
        """By dotted name. A list is one field, and one that is expected as null may be absent."""
        said = _object_in(text)
        pairs = _paired(_object_in(expected) or {}, said, ())
        return {
            ".".join(path): said is not None and self._is_right(wanted, found)
            for path, wanted, found in pairs
        }

    def _is_right(self, wanted: Any, found: Any) -> bool:
        if self.ignore_case and isinstance(wanted, str) and isinstance(found, str):
            return as_class(wanted) == as_class(found)
        return same_json(wanted, None if found is _ABSENT else found)


def _object_in(text: str) -> dict[str, Any] | None:
    with suppress(ValueError):
        return found if isinstance(found := parse_json(text), dict) else None
    return None


def _paired(
    wanted: dict[str, Any], said: Any, path: tuple[str, ...]
) -> Iterator[tuple[tuple[str, ...], Any, Any]]:
    for key, value in wanted.items():
        found = said.get(key, _ABSENT) if isinstance(said, dict) else _ABSENT
        if isinstance(value, dict) and value and len(path) < _DEEPEST:
            yield from _paired(value, found, (*path, key))
        else:
            yield (*path, key), value, found
