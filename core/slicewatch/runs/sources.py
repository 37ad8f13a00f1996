"""Turns what a user names, a file or a stored suite, into a suite."""

import os
import warnings
from dataclasses import dataclass, replace
from pathlib import Path

from slicewatch.errors import InputError, SlicewatchWarning
from slicewatch.store import judges, providers, suites
from slicewatch.store.database import Store
from slicewatch.suites.gate_settings import GateSettings
from slicewatch.suites.suite import Suite
from slicewatch.suites.suite_file import read_suite_file
from slicewatch.targets.providers import Site


@dataclass(frozen=True)
class SuiteSource:
    """A suite that has been read and checked, but not yet stored."""

    suite: Suite
    site: Site
    file: Path | None = None

    def save(self, store: Store) -> None:
        if self.file is None:
            return
        name, path = self.suite.name, self.site.folder / self.file.name
        old = suites.get(store, name) if name in suites.names(store) else None
        if old and old.path and old.path != str(path) and Path(old.path).is_file():
            _warn(
                f'{self.file} and {old.path} are both named "{name}", so they share one baseline '
                'and history. If they are different suites, give one another "name".'
            )
        if not suites.save_from_file(store, self.suite, path):
            _warn(
                f'{self.file} differs from the stored suite "{name}", which was edited in the '
                "browser or by a command. This uses the file, and both versions are kept. Name "
                "the suite to use the edits; the Goldens page can export or drop them."
            )


def _warn(message: str) -> None:
    warnings.warn(message, SlicewatchWarning, stacklevel=1)


def find_suite(reference: str | os.PathLike[str], store: Store | None) -> SuiteSource:
    """`store` is None if there is none yet. A bad file must not leave one behind."""
    path = Path(reference)
    if path.suffix.lower() in (".yaml", ".yml") or os.path.isfile(path):  # noqa: PTH113
        return _from_file(store, path)
    if store is None:
        raise InputError(
            f'"{reference}" is not a suite file, and there is no store here yet. Name a file, or '
            "the store with --db."
        )
    return stored_suite(store, str(reference))


def stored_suite(store: Store, name: str) -> SuiteSource:
    """A suite that came from a file follows that file, in all that was not edited since."""
    row = suites.get(store, name)
    file = Path(row.path) if row.path else None
    if file and file.is_file() and (source := _from_file(store, file)).suite.name == name:
        if row.version == row.file_version:
            return source
        suites.save_from_file(store, source.suite, file)
    suite = suites.current(store, name)
    return SuiteSource(suite, _site(store, file, suite))


def present_settings(store: Store, name: str) -> GateSettings:
    """Those that count now, whatever a run began with."""
    try:
        return stored_suite(store, name).suite.definition.gate
    except InputError:  # its file is being edited
        return suites.current(store, name).definition.gate


def _from_file(store: Store | None, path: Path) -> SuiteSource:
    suite = read_suite_file(path)
    return SuiteSource(suite, _site(store, path, suite), path)


def _site(store: Store | None, file: Path | None, suite: Suite) -> Site:
    site = providers.site(store, file.absolute().parent.resolve() if file else Path.cwd())
    known = (judges.edited(store) if store else {}) | suite.definition.judges
    return replace(site, embedder=suite.definition.embedder or site.embedder, judges=known)
