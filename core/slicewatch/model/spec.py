"""The base of everything that users write as settings, and its errors in plain words."""

from collections.abc import Mapping
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model, model_validator
from pydantic_core import PydanticCustomError

from slicewatch.model.errors import InputError
from slicewatch.model.phrases import one_line, suggest

Share = Annotated[float, Field(ge=0, le=1)]
KeyPath = tuple[str | int, ...]


class Spec(BaseModel):
    model_config = ConfigDict(
        frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True, defer_build=True
    )

    @model_validator(mode="before")
    @classmethod
    def _refuse_what_would_be_misread(cls, written: Any) -> Any:
        if isinstance(written, dict) and cls.model_config.get("extra") != "allow":
            for key in written:
                if key not in cls._keys():
                    raise unknown_key(str(key), cls.known_keys())
                field = cls.model_fields.get(key)
                if field and field.annotation in (str, str | None) and type(written[key]) is float:
                    raise ValueError(f'"{key}" is text, so put quotes around the number.')
        return written

    @classmethod
    def known_keys(cls) -> list[str]:
        """The keys to suggest."""
        return cls._keys()

    @classmethod
    def _keys(cls) -> list[str]:
        return [field.alias or name for name, field in cls.model_fields.items()]

    def document(self) -> dict[str, Any]:
        """As JSON without defaults, so that a setting added later moves no stored hash."""
        return self.model_dump(mode="json", exclude_defaults=True, by_alias=True)


AnySpec = TypeVar("AnySpec", bound=Spec)


def checked(spec: type[AnySpec], /, **values: Any) -> AnySpec:
    """A spec from values that came from a form or a command line."""
    try:
        return spec.model_validate(values)
    except ValidationError as error:
        raise InputError(first_problem(error)[1]) from None


def storable(spec: Spec) -> dict[str, Any]:
    """Its document, refused if the engine could not read that back."""
    checked(type(spec), **(document := spec.document()))
    return document


def unknown_key(key: str, known: list[str]) -> PydanticCustomError:
    advice = f'unknown key "{key}". {suggest(key, known, "Keys")}'
    return PydanticCustomError("unknown_key", "{advice}", {"key": key, "advice": advice})


def first_problem(error: ValidationError) -> tuple[KeyPath, str]:
    """The keys that lead to the first problem, and a sentence about it."""
    problem = error.errors()[0]
    keys = tuple(key for key in problem["loc"] if key != "[key]")
    where = ".".join(map(str, keys))
    prefix = f"{where}: " if where else ""
    match problem["type"]:
        case "unknown_key":
            return (*keys, problem["ctx"]["key"]), prefix + problem["msg"]
        case "missing":
            return keys, f'"{where}" is missing. Add it.'
        case "value_error":
            return keys, prefix + str(problem["ctx"]["error"])
        case "model_type" | "dict_type":
            wanted = "should hold keys and values, as in {key: value}"
        case _:
            wanted = problem["msg"].removeprefix("Input ").removeprefix("String ")
    found = "empty" if problem["input"] is None else f'"{one_line(str(problem["input"]), 60)}"'
    return keys, f"{where or 'the value'} {wanted}, but it is {found}."


def flattened(document: Any, name: str = "") -> dict[str, Any]:
    """Nested settings under dotted names."""
    if not isinstance(document, dict):
        return {name: document}
    parts = (flattened(inner, f"{name}.{key}" if name else key) for key, inner in document.items())
    return {key: value for part in parts for key, value in part.items()}


def with_fields(fields: Mapping[str, Any]) -> type[Spec]:
    """A base for settings that follow from a table. A field is its type and its default."""
    return create_model("Fields", __base__=Spec, **fields)
