"""Scorers of structure: JSON against a schema or field by field, and the sources of a search."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from fractions import Fraction
from typing import Any, ClassVar, Literal, TypeGuard

from pydantic import Field, JsonValue, PositiveInt, field_validator

from slicewatch._util.texts import (
    comparable,
    comparable_json,
    parse_json,
    parse_structure,
    same_json,
)
from slicewatch.model.case import as_class
from slicewatch.model.defaults import STORAGE
from slicewatch.model.phrases import listing, one_line
from slicewatch.model.scorer import Answer, Score, Scorer, Unscored
from slicewatch.model.suite import Suite
from slicewatch.scorers.grading import without_reasoning
from slicewatch.scorers.tools import Tools

_MISSHAPEN = object()
_DEEPEST = 20
#: Whether each field is right, by case, repeat and dimension.
FieldMatches = Mapping[tuple[str, int, str], Mapping[str, bool]]


class Json(Scorer):
    is_binary: ClassVar[bool] = True
    revision: ClassVar[int] = 2
    type: Literal["json"] = "json"
    json_schema: dict[str, JsonValue] | None = Field(None, alias="schema")
    of: Literal["text", "tool_calls"] = STORAGE["Json"]["of"]
    #: An answer in a Markdown fence is then no JSON.
    verbatim: bool = False

    @field_validator("json_schema")
    @classmethod
    def _is_a_schema(cls, schema: dict[str, Any] | None) -> dict[str, Any] | None:
        if flaw := flaw_of_schema(schema or {}):
            raise ValueError(flaw)
        return schema

    def objection(self, expected: str, rubric: str) -> str | None:
        try:
            if self.json_schema is None:
                parse_structure(expected)
        except ValueError:
            return 'the json scorer needs JSON in "expected", or a schema.'
        return None

    async def score(self, answer: Answer, tools: Tools) -> Score | Unscored:
        if self.verbatim and answer.text.lstrip().startswith("```"):
            return Score(0.0, "is in a fence")
        try:
            found = list(answer.tool_calls) if self.of == "tool_calls" else parse_json(answer.text)
        except ValueError:
            return Score(0.0, "is not JSON")
        if self.json_schema is not None:
            return fit_to_schema(found, self.json_schema)
        same = same_json(found, parse_structure(answer.expected))
        return Score(float(same), f"{'equals' if same else 'differs from'} the expected JSON")


def flaw_of_schema(schema: dict[str, Any]) -> str | None:
    from jsonschema import SchemaError

    if not isinstance(schema.get("$schema", ""), str):
        return '"$schema" must be a text. Remove it.'
    try:
        _validator(schema).check_schema(schema)
    except SchemaError as error:
        return f"this is not a valid JSON Schema ({error.message})."
    return None


def fit_to_schema(found: Any, schema: dict[str, Any]) -> Score | Unscored:
    from jsonschema.exceptions import best_match
    from referencing.exceptions import Unresolvable

    try:
        flaw = best_match(_validator(comparable_json(schema)).iter_errors(comparable_json(found)))
    except (Unresolvable, RecursionError):
        return Unscored("the schema has a $ref that can't be followed. Put that part inside it.")
    except (ArithmeticError, ValueError) as error:
        return Unscored(f"the schema could not be applied to this answer ({error})")
    if flaw is None:
        return Score(1.0, "fits the schema")
    return Score(0.0, f"does not fit the schema at {flaw.json_path}: {one_line(flaw.message, 200)}")


def _validator(schema: dict[str, Any]) -> Any:
    from jsonschema.validators import Draft202012Validator, extend, validator_for
    from referencing import Registry

    kind = extend(validator_for(schema, Draft202012Validator), {"multipleOf": _multiple_of})  # type: ignore[no-untyped-call]
    # With an empty registry, a $ref is never fetched from the network.
    return kind(schema, registry=Registry(), format_checker=kind.FORMAT_CHECKER)


def _multiple_of(validator: Any, step: float, value: Any, _schema: Any) -> Iterator[Exception]:
    """In decimals, since in floating point 19.99 is no multiple of 0.01."""
    from jsonschema import ValidationError

    if validator.is_type(value, "number") and Fraction(str(value)) % Fraction(str(step)):
        yield ValidationError(f"{value} is not a multiple of {step}")


class Fields(Scorer):
    """The share of the expected JSON's fields that the answer has, with the same value."""

    revision: ClassVar[int] = 2
    type: Literal["fields"] = "fields"
    graded: bool = STORAGE["Fields"]["graded"]
    ignore_case: bool = False

    def objection(self, expected: str, rubric: str) -> str | None:
        if _object_in(expected, parse_structure):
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
        pairs = _paired(_object_in(expected, parse_structure) or {}, said, ())
        return {
            ".".join(path): said is not None and self._is_right(wanted, found)
            for path, wanted, found in pairs
        }

    def _is_right(self, wanted: Any, found: Any) -> bool:
        if self.ignore_case and isinstance(wanted, str) and isinstance(found, str):
            return as_class(wanted) == as_class(found)
        return same_json(wanted, found)


def field_matches(suite: Suite, answers: Iterable[tuple[str, int, str | None]]) -> FieldMatches:
    """An answer is a case, a repeat and an output. They are read only if a scorer has fields."""
    definition, found = suite.definition, {}
    dimensions = dimensions_with_fields(suite)
    for case_id, repeat, output in answers if dimensions else ():
        case = suite.by_id[case_id]
        for name in dimensions if output is not None else ():
            for check in filter(_has_fields, definition.checks(case, name)):
                said = without_reasoning(output or "")
                found[case_id, repeat, name] = check.matches(said, case.expected_in(name))
    return found


def dimensions_with_fields(suite: Suite) -> list[str]:
    return [n for n in suite.definition.dimensions if any(map(_has_fields, suite.scorers(n)))]


def _has_fields(check: Scorer) -> TypeGuard[Fields]:
    return isinstance(check, Fields) and not check.negate


def _object_in(text: str, parse: Callable[[str], Any] = parse_json) -> dict[str, Any] | None:
    with suppress(ValueError):
        return comparable_json(found) if isinstance(found := parse(text), dict) else None
    return None


def _paired(
    wanted: dict[str, Any], said: Any, path: tuple[str, ...]
) -> Iterator[tuple[tuple[str, ...], Any, Any]]:
    for key, value in wanted.items():
        # What is null holds no fields, but what is something else has them all wrong.
        found = said.get(key) if isinstance(said, dict) else None if said is None else _MISSHAPEN
        if isinstance(value, dict) and value and len(path) < _DEEPEST:
            yield from _paired(value, found, (*path, key))
        else:
            yield (*path, key), value, found


class Retrieval(Scorer):
    """Recall, MRR or nDCG of the context that the target returned, or else of its answer's list."""

    revision: ClassVar[int] = 2
    type: Literal["retrieval"] = "retrieval"
    graded: bool = STORAGE["Retrieval"]["graded"]
    measure: Literal["recall", "mrr", "ndcg"] = STORAGE["Retrieval"]["measure"]
    #: How many of the first sources count.
    k: PositiveInt | Literal["all"] | None = None

    def objection(self, expected: str, rubric: str) -> str | None:
        if _gains(expected) and not _is_a_broken_list(expected):
            return None
        return (
            'the retrieval scorer needs sources in "expected": ["a", "b"], or {"a": 2, "b": 1} '
            "with how relevant each is."
        )

    async def score(self, answer: Answer, tools: Tools) -> Score:
        wanted, k = _gains(answer.expected), None if self.k == "all" else self.k
        returned = _names(answer.retrieved or _listed(answer.text))[:k]
        for at, names in enumerate(answer.sources[: len(returned)]):
            returned[at] = next((each for each in _names(names) if each in wanted), returned[at])
        unseen = dict(wanted)
        gains = [unseen.pop(source, 0.0) for source in returned]  # a repeat earns nothing
        first = next((rank for rank, gain in enumerate(gains, start=1) if gain), None)
        found = len(wanted) - len(unseen)
        value = {
            "recall": found / len(wanted),
            "mrr": 1 / first if first else 0.0,
            "ndcg": _discounted(gains) / _discounted(sorted(wanted.values(), reverse=True)[:k]),
        }[self.measure]
        reason = f"{found} of {len(wanted)} expected sources are among {len(returned)} returned"
        return Score(min(1.0, value), f"{reason}, the first at rank {first}" if first else reason)


def _discounted(gains: Iterable[float]) -> float:
    """Järvelin and Kekäläinen (2002), with the usual discount of log2(rank + 1)."""
    return sum(gain / math.log2(rank + 1) for rank, gain in enumerate(gains, start=1))


def _gains(expected: str) -> dict[str, float]:
    with suppress(ValueError):
        if isinstance(graded := parse_structure(expected), dict):
            are_gains = all(type(g) in (int, float) and 0 <= g < 1e100 for g in graded.values())
            return {comparable(n).strip(): g for n, g in graded.items() if g} if are_gains else {}
    return dict.fromkeys(filter(None, _names(_listed(expected))), 1.0)


def _is_a_broken_list(text: str) -> bool:
    """Read as one source, it would never be found."""
    return (
        text.lstrip().startswith(("['", '["', "{"))
        and _listed(text) == [text]
        and _object_in(text, parse_structure) is None
    )


def _listed(text: str) -> list[Any]:
    """A list, or else a source a line."""
    with suppress(ValueError):
        if isinstance(found := parse_structure(text), list):
            return found
    return list(filter(str.strip, text.splitlines()))


def _names(sources: Iterable[Any]) -> list[str]:
    return [comparable(str(each)).strip() for each in sources]
