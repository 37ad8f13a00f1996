"""Scores an answer, or its tool calls, as JSON."""

from collections.abc import Iterator
from fractions import Fraction
from typing import Any, Literal

from pydantic import Field, JsonValue, field_validator

from slicewatch._util.texts import parse_json, same_json
from slicewatch.model.defaults import STORAGE
from slicewatch.model.phrases import one_line
from slicewatch.model.scorer import Answer, Score, Scorer, Unscored
from slicewatch.scorers.tools import Tools


class Json(Scorer):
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
                parse_json(expected)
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
        same = same_json(found, parse_json(answer.expected))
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
        flaw = best_match(_validator(schema).iter_errors(found))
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
