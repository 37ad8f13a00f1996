"""Users' functions: in a module beside the suite, or handed over in memory and hashed there."""

import inspect
import re
import secrets
import sys
import sysconfig
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType
from typing import Any, Protocol
from weakref import WeakValueDictionary

from slicewatch.model.errors import InputError
from slicewatch.model.hashing import digest
from slicewatch.targets.user_code import UserFunction

_PLAIN = (type(None), type(...), bool, int, float, complex, str, bytes, range)
_LIBRARIES = tuple({sysconfig.get_path(each) for each in ("stdlib", "purelib", "platlib")})
_MOST_VALUES = 200_000
#: In a reference, the module of a function in memory. Its hash follows its name.
_IN_MEMORY = "__python__"
_HASH_CHARACTERS = 16


class _Opaque(Exception):
    """It may change without a sign, as a fitted model or a client does."""


def fingerprint(function: Callable[..., Any]) -> str | None:
    """Its source and code, and the plain data and functions that it reads. None if it has more."""
    try:
        return digest(_Walk().of(function))
    except (_Opaque, RecursionError, OSError, ValueError):  # no source, or an empty closure
        return None


class _Walk:
    def __init__(self) -> None:
        self._functions: list[FunctionType] = []
        self._left = _MOST_VALUES

    def of(self, value: Any) -> Any:
        kind, self._left = type(value), self._left - 1
        if self._left < 0:
            raise _Opaque
        if kind in _PLAIN:
            return ascii(value)
        if kind in (list, tuple):
            return [kind.__name__, *map(self.of, value)]
        if kind in (set, frozenset):
            return ["set", *sorted(map(ascii, map(self.of, value)))]
        if kind is dict:
            return ["dict", *map(self.of, value.items())]
        if kind is re.Pattern:
            return self.of((value.pattern, int(value.flags)))
        if kind is partial:
            return self.of((value.func, value.args, value.keywords))
        if kind is CodeType:
            return self.of((value.co_code, value.co_consts, value.co_names))
        return self._function(value) if kind is FunctionType else _of_a_library(value)

    def _function(self, function: FunctionType) -> Any:
        if function in self._functions:
            return f"function {self._functions.index(function)}"
        self._functions.append(function)
        code, cells = function.__code__, [c.cell_contents for c in function.__closure__ or ()]
        if code.co_filename.startswith(_LIBRARIES):
            return [function.__module__, function.__qualname__, self.of(cells)]
        read = {n: function.__globals__[n] for n in _names(code) if n in function.__globals__}
        given = function.__defaults__, function.__kwdefaults__, vars(function)
        return self.of((inspect.getsource(code), code, given, cells, read))


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names(inner)


def _of_a_library(value: Any) -> str:
    is_free = isinstance(value, BuiltinFunctionType) and inspect.ismodule(value.__self__)
    if not (is_free or isinstance(value, ModuleType | type)):
        raise _Opaque
    module = inspect.getmodule(value)
    is_built_in = module is not None and module.__name__ in sys.builtin_module_names
    if module is None or not (
        is_built_in or str(vars(module).get("__file__")).startswith(_LIBRARIES)
    ):
        raise _Opaque
    return f"{module.__name__} {value.__name__} {vars(module).get('__version__')}"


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
class FunctionInMemory:
    """Its reference can be loaded for as long as somebody keeps this."""

    reference: str
    function: Callable[..., Any]


_held: WeakValueDictionary[str, FunctionInMemory] = WeakValueDictionary()


def hold(
    function: Callable[..., Any], called_as: Callable[..., Any], role: str
) -> FunctionInMemory:
    """One that can't be hashed is new each time, so nothing of an earlier time counts for it."""
    name = re.sub(r"\W", "", getattr(function, "__name__", type(function).__name__), flags=re.A)
    sha = (fingerprint(function) or secrets.token_hex())[:_HASH_CHARACTERS]
    reference = f"{_IN_MEMORY}.{role}:_{name}_{sha}"
    return _held.setdefault(reference, FunctionInMemory(reference, called_as))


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


def function_at(
    reference: str, folder: Path, interpreter: str | None = None, timeout: float | None = None
) -> Function:
    """One in memory runs where it is."""
    if is_in_memory(reference):
        return _InMemory(reference)
    return UserFunction(reference, folder, interpreter, timeout)
