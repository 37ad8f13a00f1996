"""Turns what a user names, a file or a stored suite, into a suite."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from slicewatch.store import suites
from slicewatch.store.database import Store
from slicewatch.suites.suite import Suite
from slicewatch.suites.suite_file import read_suite_file


@dataclass(frozen=True)
class SuiteSource:
    """A suite that has been read and checked, but not yet stored."""

    suite: Suite
    #: What the suite's paths are relative to.
    folder: Path
    file: Path | None = None

    def save(self, store: Store) -> None:
        if self.file:
            suites.save_from_file(store, self.suite, self.folder / self.file.name)


def find_suite(reference: str | os.PathLike[str], open_store: Callable[[], Store]) -> SuiteSource:
    """The store is opened only for a name, so that a bad file leaves nothing behind."""
    path = Path(reference)
    if path.suffix.lower() in (".yaml", ".yml") or os.path.isfile(path):  # noqa: PTH113
        return _from_file(path)
    return stored_suite(open_store(), str(reference))


def stored_suite(store: Store, name: str) -> SuiteSource:
    """A suite that came from a file is read from it again, as long as the file is there."""
    row = suites.get(store, name)
    file = Path(row.path) if row.path else None
    if file and file.is_file() and (source := _from_file(file)).suite.name == name:
        return source
    return SuiteSource(suites.load(store, row.version), file.parent if file else store.path.parent)


def _from_file(path: Path) -> SuiteSource:
    return SuiteSource(read_suite_file(path), path.absolute().parent.resolve(), path)
