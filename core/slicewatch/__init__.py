"""Regression tests for LLM releases, slice by slice.

The names in `__all__` are the public API. Every submodule is internal and may change.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from slicewatch import context, model, traces
    from slicewatch.frontends.workspace import Suite, Workspace
    from slicewatch.model.errors import InputError, RunStopped, SlicewatchError
    from slicewatch.model.release import Cell, Release
    from slicewatch.model.run import Progress, Run, Sample

__all__ = [
    "Cell",
    "InputError",
    "Progress",
    "Release",
    "Run",
    "RunStopped",
    "Sample",
    "SlicewatchError",
    "Suite",
    "Workspace",
]

_HOMES = {
    "Cell": "model.release",
    "InputError": "model.errors",
    "Progress": "model.run",
    "Release": "model.release",
    "Run": "model.run",
    "RunStopped": "model.errors",
    "Sample": "model.run",
    "SlicewatchError": "model.errors",
    "Suite": "frontends.workspace",
    "Workspace": "frontends.workspace",
}


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that `slicewatch --help` does not wait for the engine.
    if name not in _HOMES:
        from slicewatch._util.package import modules_of  # every pytest imports this file

        return modules_of(__name__)(name)
    return getattr(import_module(f"slicewatch.{_HOMES[name]}"), name)
