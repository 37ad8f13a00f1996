"""Stored suites and their versions."""

from functools import lru_cache
from pathlib import Path

from sqlmodel import select

from slicewatch.errors import InputError
from slicewatch.phrases import suggest
from slicewatch.store import versions
from slicewatch.store.database import Store
from slicewatch.store.schema import RevisionRow, SuiteRow
from slicewatch.suites.case import Case
from slicewatch.suites.suite import Definition, Suite


def save_from_file(store: Store, suite: Suite, path: Path) -> None:
    sha = suite.version.sha
    with store.writing() as session:
        row = session.get(SuiteRow, suite.name)
        is_new = row is None or row.version != sha
        if is_new:
            versions.add(session, [suite.version, *(case.version for case in suite.cases)])
        session.merge(SuiteRow(name=suite.name, version=sha, path=str(path), file_version=sha))
        session.flush()
        if is_new:
            session.add(RevisionRow(suite=suite.name, version=sha, origin="file"))


def get(store: Store, name: str) -> SuiteRow:
    with store.reading() as session:
        if row := session.get(SuiteRow, name):
            return row
    raise InputError(
        f'"{name}" is neither a suite file nor a stored suite. '
        + suggest(name, names(store), "Stored suites")
    )


def current(store: Store, name: str) -> Suite:
    return load(store, get(store, name).version)


def names(store: Store) -> list[str]:
    with store.reading() as session:
        return list(session.exec(select(SuiteRow.name).order_by(SuiteRow.name)))


@lru_cache(maxsize=16)
def load(store: Store, version: str) -> Suite:
    document = versions.document(store, version)
    shas = document.pop("cases")
    cases = versions.documents(store, shas)
    return Suite(
        Definition.model_validate(document), tuple(Case.from_document(cases[sha]) for sha in shas)
    )
