"""Imports a user's module from the very text that was hashed.

The disk may have changed since, bytecode may be stale, and a long-lived process may hold an older
version. None of them must run under the new hash.
"""

from __future__ import annotations

import importlib
import inspect
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import spec_from_file_location
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, NamedTuple


class NoFunction(Exception):
    """Its message lists those that the module has."""


class Source(NamedTuple):
    path: Path
    text: str


class _Loader(SourceFileLoader):
    def __init__(self, name: str, source: Source) -> None:
        super().__init__(name, str(source.path))
        self.source = source

    def get_code(self, fullname: str) -> CodeType:
        return compile(self.source.text, self.path, "exec", dont_inherit=True)


class _Finder(MetaPathFinder):
    """It stays installed, since a function may import a helper only when it is called."""

    def __init__(self) -> None:
        self.sources: dict[str, Source] = {}

    def find_spec(
        self, fullname: str, path: object = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        source = self.sources.get(fullname)
        if source is None or target is not None or not source.path.is_file():  # as on a reload
            return None
        return spec_from_file_location(fullname, source.path, loader=_Loader(fullname, source))


_finder = _Finder()
_lock = threading.RLock()
#: For each module, all the sources that were in force when it was imported.
_imported: dict[str, tuple[ModuleType, Mapping[str, Source]]] = {}


def load(module: str, sources: Mapping[str, Source], roots: Sequence[str]) -> ModuleType:
    """`sources` are the module's own and its helpers'."""
    with _lock:
        sys.path[:] = [*roots, *(entry for entry in sys.path if entry not in roots)]
        known, then = _imported.get(module, (None, {}))
        is_in_force = all(_is_in_force(name, each) for name, each in sources.items())
        if known and known is sys.modules.get(module) and then == sources and is_in_force:
            return known
        for name in sources:
            _forget(name)
        _finder.sources.update(sources)
        if _finder not in sys.meta_path:
            sys.meta_path.insert(0, _finder)
        importlib.invalidate_caches()
        _imported[module] = importlib.import_module(module), dict(sources)
        return _imported[module][0]


def function_in(module: ModuleType, name: str) -> Callable[..., Any]:
    """`name` may be dotted, as "chain.invoke". Raises NoFunction."""
    function: Any = module
    for step in name.split("."):
        function = getattr(function, step, None)
    if not callable(function):
        raise NoFunction(" ".join(n for n, v in vars(module).items() if inspect.isfunction(v)))
    return function  # type: ignore[no-any-return]


def any_was_imported() -> bool:
    return bool(_finder.sources)


def _is_in_force(name: str, source: Source) -> bool:
    loader = getattr(sys.modules.get(name), "__loader__", None)
    is_ours = name not in sys.modules or (isinstance(loader, _Loader) and loader.source == source)
    return is_ours and _finder.sources.get(name) == source


def _forget(name: str) -> None:
    sys.modules.pop(name, None)
    # A folder without __init__.py is a package too, and would hand out the old module.
    package, _, own = name.rpartition(".")
    if package in sys.modules:
        vars(sys.modules[package]).pop(own, None)
