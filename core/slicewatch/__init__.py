"""Regression tests for LLM releases, slice by slice.

The names in `__all__` are the public API. Every submodule is internal and may change.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from slicewatch.errors import InputError, RunStopped, SlicewatchError
    from slicewatch.gate.release import Cell, Release
    from slicewatch.runs.results import Progress, Run, Sample
    from slicewatch.workspace import Workspace

__all__ = [
    "Cell",
    "InputError",
    "Progress",
    "Release",
    "Run",
    "RunStopped",
    "Sample",
    "SlicewatchError",
    "Workspace",
]

_HOMES = {
    "Cell": "gate.release",
    "InputError": "errors",
    "Progress": "runs.results",
    "Release": "gate.release",
    "Run": "runs.results",
    "RunStopped": "errors",
    "Sample": "runs.results",
    "SlicewatchError": "errors",
    "Workspace": "workspace",
}


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that `slicewatch --help` does not wait for the engine.
    if name not in _HOMES:
        raise AttributeError(f"module 'slicewatch' has no attribute {name!r}")
    return getattr(import_module(f"slicewatch.{_HOMES[name]}"), name)
