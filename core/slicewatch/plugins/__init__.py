"""Finds the kinds of scorer and target by entry point. The built-in ones are found the same way."""

import logging
from collections.abc import Iterator, Mapping
from functools import cached_property
from importlib.metadata import EntryPoint, distribution, entry_points
from typing import Any

_log = logging.getLogger(__name__)


class Kinds(Mapping[str, Any]):
    """Each is imported when it is first asked for, so one that is broken breaks no other."""

    def __init__(self, group: str) -> None:
        self._group = group

    def __getitem__(self, name: str) -> Any:
        entry = self.built_in.get(name) or self._installed[name]
        try:
            return entry.load()
        except Exception as error:
            _log.exception("%s could not be loaded", entry.value)
            raise ValueError(
                f'the plugin behind "{name}" ({entry.value}) can\'t be loaded: '
                f"{type(error).__name__}: {error}. Upgrade or remove it."
            ) from None

    def __contains__(self, name: object) -> bool:
        return name in self.built_in or name in self._installed

    def __iter__(self) -> Iterator[str]:
        return iter(self.built_in | self._installed)

    def __len__(self) -> int:
        return len(self.built_in | self._installed)

    @cached_property
    def built_in(self) -> dict[str, EntryPoint]:
        """Apart, since reading every installed package would slow each command."""
        own = distribution("slicewatch").entry_points.select(group=self._group)
        return {each.name: each for each in own}

    @cached_property
    def _installed(self) -> dict[str, EntryPoint]:
        return {each.name: each for each in entry_points(group=self._group)}


SCORERS = Kinds("slicewatch.scorers")
TARGETS = Kinds("slicewatch.targets")
