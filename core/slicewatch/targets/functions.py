"""Users' functions: in a module beside the suite, or handed over in memory, as from a notebook."""

import re
import secrets
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol
from weakref import WeakValueDictionary

from slicewatch.model.errors import InputError
from slicewatch.targets.fingerprint import fingerprint
from slicewatch.targets.user_code import UserFunction

#: In a reference, the module of a function in memory. Its hash follows its name.
_IN_MEMORY = "__python__"
_HASH_CHARACTERS = 16


class Function(Protocol):
    @property
    def label(self) -> str: ...

    @property
    def files(self) -> Mapping[str, Path]: ...

    @property
    def sources(self) -> Mapping[str, str]:
        """Hashes that change whenever it may behave otherwise."""

    def load(self) -> Callable[..., Any]: ...


@dataclass(frozen=True)
class Held:
    """Its reference can be loaded for as long as somebody keeps this."""

    reference: str
    function: Callable[..., Any]


_held: WeakValueDictionary[str, Held] = WeakValueDictionary()


def hold(function: Callable[..., Any], called_as: Callable[..., Any], role: str) -> Held:
    """One that can't be hashed is new each time, so nothing of an earlier time counts for it."""
    name = re.sub(r"\W", "", getattr(function, "__name__", type(function).__name__), flags=re.A)
    sha = (fingerprint(function) or secrets.token_hex())[:_HASH_CHARACTERS]
    reference = f"{_IN_MEMORY}.{role}:_{name}_{sha}"
    return _held.setdefault(reference, Held(reference, called_as))


@dataclass(frozen=True)
class _InMemory:
    reference: str
    files: Mapping[str, Path] = field(default_factory=dict)

    @property
    def label(self) -> str:
        return self.reference.partition(":")[2][1 : -_HASH_CHARACTERS - 1]

    @property
    def sources(self) -> dict[str, str]:
        return {_IN_MEMORY: self.reference[-_HASH_CHARACTERS:]}

    def load(self) -> Callable[..., Any]:
        if held := _held.get(self.reference):
            return held.function
        raise InputError(
            f'The function "{self.label}" lives in the notebook or script that made this suite, so '
            'only that can run it. To run it from here, put it in a module as "module:function".'
        )


def is_in_memory(reference: str) -> bool:
    return reference.startswith(f"{_IN_MEMORY}.")


def function_at(reference: str, folder: Path) -> Function:
    return _InMemory(reference) if is_in_memory(reference) else UserFunction(reference, folder)
