"""A suite that is about to be run, and where it came from."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from slicewatch._util.package import DATA
from slicewatch.disk.git import state_of
from slicewatch.model.environment import Environment
from slicewatch.model.messages import warn
from slicewatch.model.run import Git
from slicewatch.model.suite import Suite
from slicewatch.store import suites
from slicewatch.store.database import Store


@dataclass(frozen=True)
class SuiteSource:
    """A suite that has been read and checked, but not yet stored."""

    suite: Suite
    env: Environment
    file: Path | None = None
    is_from_python: bool = False

    @cached_property
    def git(self) -> Git | None:
        """The demo's folder may lie in our own repository, which says nothing of it."""
        folder = self.env.folder
        return None if folder.is_relative_to(DATA) else state_of(folder)

    def save(self, store: Store) -> None:
        if self.file is None and not self.is_from_python:
            return
        name, path = self.suite.name, self.env.folder / self.file.name if self.file else None
        old = suites.get(store, name) if name in suites.names(store) else None
        origin = str(self.file or "This suite")
        if old and old.path and old.path != str(path) and Path(old.path).is_file():
            warn("name_shared", file=origin, other=old.path, suite=name)
        if not suites.save_from_file(store, self.suite, path):
            warn("file_differs", file=origin, suite=name)
