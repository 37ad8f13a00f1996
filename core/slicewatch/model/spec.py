"""The base of everything that users write as settings, and its errors in plain words."""

from collections.abc import Mapping
from typing import Annotated, Any, Self, TypeVar

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    create_model,
    model_validator,
)
from pydantic_core import PydanticCustomError

from slicewatch.model.defaults import STORAGE, USER
from slicewatch.model.errors import InputError
from slicewatch.model.phrases import one_line, suggest

Share = Annotated[float, Field(ge=0, le=1)]
KeyPath = tuple[str | int, ...]
#: The validation context of what a user wrote. Without it, a spec is read as a stored document.
FROM_A_USER = "user"


class Spec(BaseModel):
    """Settings in two forms: `document` is what is stored, and `written` what a user would write.

    `model_validate` reads the first, with the storage defaults, and `parse` the second.
    """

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

    @model_validator(mode="before")
    @classmethod
    def _apply_user_defaults(cls, written: Any, info: ValidationInfo) -> Any:
        is_a_users = info.context == FROM_A_USER and isinstance(written, dict)
        return cls._with_user_defaults(written) if is_a_users else written

    @classmethod
    def _with_user_defaults(cls, written: dict[str, Any]) -> dict[str, Any]:
        return cls.changed_defaults(written) | written

    @classmethod
    def changed_defaults(cls, settings: Mapping[str, Any]) -> dict[str, Any]:
        """The user defaults for a spec with these settings, but for those that storage shares."""
        stored, usual = (
            {
                key: v
                for base in cls.__mro__[::-1]
                for key, v in table.get(base.__name__, {}).items()
            }
            for table in (STORAGE, USER)
        )
        return {
            key: v for key, v in usual.items() if (None if v is False else v) != stored.get(key)
        }

    @classmethod
    def parse(cls, written: Any) -> Self:
        """Reads what a user wrote. Raises ValidationError."""
        return cls.model_validate(written, context=FROM_A_USER)

    @classmethod
    def known_keys(cls) -> list[str]:
        """The keys to suggest."""
        return cls._keys()

    @classmethod
    def _keys(cls) -> list[str]:
        return [field.alias or name for name, field in cls.model_fields.items()]

    def document(self) -> dict[str, Any]:
        """As JSON without storage defaults, so that a setting added later moves no hash."""
        return self.model_dump(mode="json", exclude_defaults=True, by_alias=True)

    def written(self) -> dict[str, Any]:
        """As JSON that `parse` reads back: it spells out whatever a user default would change."""
        changed = self.changed_defaults(dict(self))
        found = self.document() | self.model_dump(mode="json", include={*changed}, by_alias=True)
        for name, value in self:
            if isinstance(value, Spec) and (name in found or value.written() != value.document()):
                found[name] = value.written()
            elif isinstance(value, dict) and any(isinstance(v, Spec) for v in value.values()):
                found[name] = {key: each.written() for key, each in value.items()}
        return found


AnySpec = TypeVar("AnySpec", bound=Spec)


def checked(spec: type[AnySpec], /, **values: Any) -> AnySpec:
    """A spec from values that came from a form or a command line."""
    return _validated(spec, values, FROM_A_USER)


def derived(spec: type[AnySpec], /, **values: Any) -> AnySpec:
    """A spec from the settings of others, which must keep their meaning."""
    return _validated(spec, values, None)


def _validated(spec: type[AnySpec], values: dict[str, Any], context: str | None) -> AnySpec:
    try:
        return spec.model_validate(values, context=context)
    except ValidationError as error:
        raise InputError(first_problem(error)[1]) from None


def storable(spec: Spec) -> dict[str, Any]:
    """Its document, refused if the engine could not read that back."""
    derived(type(spec), **(document := spec.document()))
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
    found: dict[str, Any] = {}
    for key, inner in document.items():
        found |= flattened(inner, f"{name}.{key}" if name else key)
    return found


def with_fields(fields: Mapping[str, Any]) -> type[Spec]:
    """A base for settings that follow from a table. A field is its type and its default."""
    return create_model("Settings", __base__=Spec, **fields)
