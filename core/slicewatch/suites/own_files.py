"""The files that suites are made of, which no export may replace."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from slicewatch.disk.yaml_file import YamlFile
from slicewatch.model.errors import InputError
from slicewatch.model.spec import flattened
from slicewatch.store import suites
from slicewatch.store.database import Store

_SUITE_FILES = (".yaml", ".yml")


def refuse_if_one(store: Store | None, file: Path, named: Iterable[str | Path] = ()) -> None:
    """Of a stored suite, of one that is `named`, or of one in the same folder."""
    if not file.is_file():
        return
    stored = (suites.get(store, name).path for name in suites.names(store)) if store else ()
    beside = (each for ending in _SUITE_FILES for each in file.parent.glob(f"*{ending}"))
    for suite in dict.fromkeys(map(Path, filter(None, [*named, *stored, *beside]))):
        if any(each.is_file() and each.samefile(file) for each in _files_of(suite)):
            raise InputError(
                f"{file} is a part of the suite {suite.name}, and stays as it is. Name another "
                "file."
            )


def _files_of(suite: Path) -> Iterator[Path]:
    """It is only looked into, since a suite that has a flaw is worth keeping too."""
    with suppress(InputError, OSError):
        written = YamlFile(suite).content
        if isinstance(written, dict) and "cases" in written:
            yield suite
            for text in (each for each in flattened(written).values() if isinstance(each, str)):
                if len(text) < 200 and text.isprintable():
                    yield suite.parent / text
                    yield suite.parent / f"{text.partition(':')[0].replace('.', '/')}.py"
