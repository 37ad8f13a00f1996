"""Files in a format that a plugin reads."""

from collections.abc import Iterator
from itertools import chain
from typing import IO, Any

from slicewatch.model.errors import InputError
from slicewatch.model.messages import warn
from slicewatch.plugins import TRACE_FORMATS, Plugin
from slicewatch.targets.user_code import describe

_NOTHING = object()


def records_by_plugin(name: str, content: IO[bytes]) -> Iterator[tuple[str, Any]] | None:
    """From the first that yields any. None if the file is in none of their formats."""
    plugins, flaws = TRACE_FORMATS.loaded()
    for flaw in flaws:
        warn("plugin_broken", cause=flaw)
    for plugin in plugins.values():
        try:
            records = iter(plugin.function(name, content) or ())
            if (first := next(records, _NOTHING)) is not _NOTHING:
                return _numbered(plugin, name, chain([first], records))
        except Exception as error:
            warn("plugin_broken", cause=_failure(plugin, name, error))
        content.seek(0)
    return None


def _numbered(plugin: Plugin, name: str, records: Iterator[Any]) -> Iterator[tuple[str, Any]]:
    try:
        for number, record in enumerate(records, start=1):
            yield f"item {number}", record
    except Exception as error:
        raise InputError(_failure(plugin, name, error)) from None


def _failure(plugin: Plugin, name: str, error: Exception) -> str:
    return (
        f'{name}: the plugin "{plugin.name}" ({plugin.origin}) failed on it: {describe(error)}. '
        "Mend the file, or upgrade the plugin."
    )
