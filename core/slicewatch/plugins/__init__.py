"""Finds scorers, targets and trace formats by entry point. Built-in kinds are found so too."""

import inspect
import logging
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import EntryPoint, distribution, entry_points
from pkgutil import resolve_name
from typing import Any

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Plugin:
    """A function that another package offers."""

    name: str
    function: Callable[..., Any]
    #: Its package and that one's version.
    origin: str


class Kinds(Mapping[str, Any]):
    """Each is imported when it is first asked for, so one that is broken breaks no other."""

    def __init__(self, group: str, adapter: str | None = None) -> None:
        """`adapter` names what makes a class of a `Plugin`. It lies in a layer above this one."""
        self._group = group
        self._adapter = adapter
        self._loaded: dict[str, Any] = {}

    def __getitem__(self, name: str) -> Any:
        if name not in self._loaded:
            self._loaded[name] = self._load(self.built_in.get(name) or self.installed[name])
        return self._loaded[name]

    def __contains__(self, name: object) -> bool:
        return name in self.built_in or name in self.installed

    def __iter__(self) -> Iterator[str]:
        return iter(self.built_in | self.installed)

    def __len__(self) -> int:
        return len(self.built_in | self.installed)

    def loaded(self) -> tuple[dict[str, Any], list[str]]:
        """Those that work, and a sentence on each that does not."""
        found, flaws = {}, []
        for name in self:
            try:
                found[name] = self[name]
            except ValueError as flaw:
                flaws.append(str(flaw)[0].upper() + str(flaw)[1:])
        return found, flaws

    @cached_property
    def built_in(self) -> dict[str, EntryPoint]:
        """Apart, since reading every installed package would slow each command."""
        own = distribution("slicewatch").entry_points.select(group=self._group)
        return {each.name: each for each in own}

    @cached_property
    def installed(self) -> dict[str, EntryPoint]:
        """Those of other packages."""
        found = {each.name.lower(): each for each in entry_points(group=self._group)}
        return {name: found[name] for name in sorted(found.keys() - self.built_in.keys())}

    def _load(self, entry: EntryPoint) -> Any:
        try:
            found = entry.load()
            if inspect.isclass(found) and hasattr(found, "model_validate"):
                return found
            if not inspect.isfunction(found):
                raise TypeError("it is no function")
            origin = f"{entry.dist.name} {entry.dist.version}" if entry.dist else entry.module
            plugin = Plugin(entry.name.lower(), found, origin)
            return resolve_name(self._adapter)(plugin) if self._adapter else plugin
        except (Exception, SystemExit) as error:
            _log.exception("%s could not be loaded", entry.value)
            raise ValueError(
                f'the plugin behind "{entry.name}" ({entry.value}) can\'t be loaded: '
                f"{type(error).__name__}: {error}. Upgrade or remove it."
            ) from None


SCORERS = Kinds("slicewatch.scorers", "slicewatch.scorers.python:scorer_of")
TARGETS = Kinds("slicewatch.targets", "slicewatch.targets.python:spec_of")
TRACE_FORMATS = Kinds("slicewatch.traces")
