"""Turns what a user names, a file or a stored suite, into a suite."""

import os
from dataclasses import replace
from pathlib import Path

from slicewatch.model.environment import Environment
from slicewatch.model.errors import InputError, remedy
from slicewatch.model.gate_settings import GateSettings
from slicewatch.model.messages import warn
from slicewatch.model.phrases import listing
from slicewatch.model.suite import Suite
from slicewatch.runs.plan import SuiteSource
from slicewatch.store import judges, providers, suites, versions
from slicewatch.store.database import Store
from slicewatch.suites.suite_file import read_suite_file


def find_suite(reference: str | os.PathLike[str], store: Store | None) -> SuiteSource:
    """`store` is None if there is none yet. A bad file must not leave one behind."""
    path = Path(reference)
    if path.suffix.lower() in (".yaml", ".yml") or os.path.isfile(path):  # noqa: PTH113
        return _from_file(store, path)
    if store is None:
        raise InputError(
            f'"{reference}" is not a suite file, and there is no store here yet. '
            "Check the file's path.",
            remedy("check_store"),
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
    return SuiteSource(suite, _env(store, file, suite))


def from_python(store: Store | None, suite: Suite) -> SuiteSource:
    suite = _without_forgotten(store, suite, "The suite")
    return SuiteSource(suite, _env(store, None, suite), is_from_python=True)


def present_settings(store: Store, name: str) -> GateSettings:
    """Those that count now, whatever a run began with."""
    try:
        return stored_suite(store, name).suite.definition.gate
    except InputError:  # its file is being edited
        return suites.current(store, name).definition.gate


def _from_file(store: Store | None, path: Path) -> SuiteSource:
    suite = _without_forgotten(store, read_suite_file(path), str(path))
    return SuiteSource(suite, _env(store, path, suite), path)


def _without_forgotten(store: Store | None, suite: Suite, origin: str) -> Suite:
    """Or the next run would store them again."""
    erased = versions.redacted(store) if store else set()
    if not erased or not (ids := [case.id for case in suite.cases if case.version.sha in erased]):
        return suite
    warn("forgotten_in_file", file=origin, cases=listing(ids, 5))
    return replace(suite, cases=tuple(c for c in suite.cases if c.version.sha not in erased))


def _env(store: Store | None, file: Path | None, suite: Suite) -> Environment:
    env = providers.env(store, file.absolute().parent.resolve() if file else Path.cwd())
    known = (judges.edited(store) if store else {}) | suite.definition.judges
    return replace(env, embedder=suite.definition.embedder or env.embedder, judges=known)
