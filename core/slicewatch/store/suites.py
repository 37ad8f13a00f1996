"""Stored suites and their versions."""

from collections.abc import Callable
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

from pydantic import ValidationError
from sqlalchemy import delete, update
from sqlmodel import Session, col, func, select

from slicewatch.clock import now
from slicewatch.model.actor import reads
from slicewatch.model.errors import InputError, NotFound
from slicewatch.model.gate_settings import GateSettings
from slicewatch.model.messages import warn
from slicewatch.model.phrases import suggest
from slicewatch.model.spec import first_problem, storable
from slicewatch.model.suite import Suite, cases_in
from slicewatch.model.target import Prompt
from slicewatch.store import audit_log, merging, schema, settings, versions
from slicewatch.store.database import Store
from slicewatch.store.schema.runs import RunRow
from slicewatch.store.schema.suites import RevisionRow, SuiteRow

if TYPE_CHECKING:
    from slicewatch.store.schema.releases import AcceptanceRow

_IN_USE: WeakValueDictionary[tuple[str, str], Suite] = WeakValueDictionary()


def follows(store: Store, name: str, branch: str | None) -> bool:
    """A side branch is followed only while the store knows the suite from nowhere else."""
    if branch is None or name not in names(store):
        return True
    return bool(settings.get(store, settings.ONLY_ON, {}).get(name) == branch)


def keep_apart(store: Store, suite: Suite) -> None:
    """A branch's own version, for its runs."""
    storable(suite.definition)
    _IN_USE[suite.version.sha, versions.edition(store)] = suite
    with store.writing("anyone") as session:
        versions.add(session, [suite.version, *(case.version for case in suite.every_case)])


def save_from_file(
    store: Store, suite: Suite, file: Path | str | None, branch: str | None = None
) -> bool:
    """False if the stored suite has edits of its own. They stay, beside the file's changes.

    A suite that was made in Python has no file, and is followed in the same way.
    """
    sha, path = suite.version.sha, str(file) if file else None
    if settings.get(store, settings.ONLY_ON, {}).get(suite.name) != branch:
        with store.writing("anyone") as session:
            settings.update(session, settings.ONLY_ON, {suite.name: branch})
    _IN_USE[sha, versions.edition(store)] = suite
    with store.reading() as session:
        known = session.get(SuiteRow, suite.name)
    if known and (known.path, known.file_version) == (path, sha):
        return known.version == sha
    with store.writing("anyone") as session:
        old = session.get(SuiteRow, suite.name)
        if old:
            _log_thresholds(
                store,
                session,
                old.file_version or old.version,
                suite,
                "its file" if file else "Python",
            )
        current = sha if old is None or old.version == old.file_version else old.version
        old_file = old.file_version if old and bool(old.path) == bool(path) else None
        is_new = old is None or sha not in (old.version, old.file_version)
        row = SuiteRow(name=suite.name, version=current, path=path, file_version=sha)
        if is_new:
            _add_revision(session, row, suite, "file")
        else:
            session.merge(row)
        if old_file and is_new and current != sha:
            both = merging.merged(load(store, current), load(store, old_file), suite)
            if lost := list(merging.overruled(both, load(store, old_file), suite)):
                earlier = conflicts_of(store, suite.name)
                settings.update(session, settings.CONFLICTS, {suite.name: earlier + lost})
            if both.version.sha != current:
                row.version = both.version.sha
                _add_revision(session, row, both, "edit")
    return row.version == sha


def conflicts_of(store: Store, name: str) -> list[list[str]]:
    """Each case and cell that both its file and the store have changed, and that still differ."""
    noted = settings.get(store, settings.CONFLICTS, {}).get(name, [])
    if not noted or not (row := get(store, name)).file_version:
        return []
    stored, filed = (load(store, each).by_id for each in (row.version, row.file_version))
    return [
        [case, cell]
        for case, cell in dict.fromkeys(map(tuple, noted))
        if cell in merging.differing_cells(stored.get(case), filed.get(case))
    ]


def create(store: Store, suite: Suite) -> None:
    with store.writing() as session:
        if session.get(SuiteRow, suite.name):
            raise InputError(f'There is already a suite "{suite.name}". Choose another name.')
        _add_revision(session, SuiteRow(name=suite.name, version=suite.version.sha), suite, "edit")


def edit(
    store: Store,
    name: str,
    change: Callable[[Suite], Suite],
    accepted: Callable[[Suite, Suite], "AcceptanceRow"] | None = None,
) -> Suite:
    """Applies `change` under the write lock, so that two people's edits both count."""
    with store.writing() as session:
        row = get(store, name)
        suite = change(before := load(store, row.version))
        if suite.version.sha != row.version:
            session.info["door"].refuse(suite.every_case)
            session.info["door"].refuse_settings(suite.definition, name)
            if accepted:
                session.add(accepted(before, suite))
            _log_thresholds(store, session, row.version, suite, "the store")
            if settings.get(store, settings.CONFLICTS, {}).get(name):  # those that have ended go
                settings.update(session, settings.CONFLICTS, {name: conflicts_of(store, name)})
            row.version = suite.version.sha
            _add_revision(session, row, suite, "edit")
    return suite


def rename(store: Store, name: str, renamed: Callable[[Suite], Suite]) -> None:
    """`renamed` runs under the write lock, for the suite and for each version that was run."""
    from slicewatch.store.schema.curation import ComparisonRow  # it would slow every start

    with store.writing() as session:
        new = renamed(current(store, name))
        versions.add(session, [new.version])
        session.add(SuiteRow(name=new.name, version=new.version.sha))
        for run in session.exec(select(RunRow).where(RunRow.suite == name)).all():
            versions.add(session, [version := renamed(load(store, run.suite_version)).version])
            run.suite_version = version.sha
        for row in session.exec(select(ComparisonRow).where(ComparisonRow.suite == name)).all():
            row.document = row.document | {"suite": new.name}
            row.ranking = row.ranking and row.ranking | {"suite": new.name}
        session.flush()
        for table in schema.owned_by_a_suite():
            session.exec(update(table).where(table.c.suite == name).values(suite=new.name))
        session.exec(delete(SuiteRow).where(col(SuiteRow.name) == name))
        for setting in (settings.MASKING, settings.FEEDBACK):
            if own := settings.get(store, setting, {}).get(name):
                settings.update(session, setting, {new.name: own})


def _log_thresholds(store: Store, session: Session, before: str, suite: Suite, place: str) -> None:
    old = GateSettings.model_validate(versions.document(store, before).get("gate", {}))
    if changes := suite.definition.gate.changes_since(old):
        said = f"In {place}: {', '.join(changes)}"
        audit_log.append(session, "thresholds", suite.name, suite.name, said)


def _add_revision(session: Session, row: SuiteRow, suite: Suite, origin: str) -> None:
    storable(suite.definition)
    cases = (case.version for case in suite.every_case)
    prompt = Prompt(suite.definition.prompt).version
    versions.add(session, [suite.version, prompt, *cases])
    session.merge(row)
    session.flush()
    session.add(
        RevisionRow(suite=suite.name, version=suite.version.sha, prompt=prompt.sha, origin=origin)
    )


def revisions(store: Store, name: str) -> list[RevisionRow]:
    """Oldest first."""
    query = select(RevisionRow).where(RevisionRow.suite == name).order_by(col(RevisionRow.id))
    return store.rows(query)


def first_stored(store: Store, name: str) -> datetime:
    query = select(func.min(RevisionRow.created_at)).where(RevisionRow.suite == name)
    with store.reading() as session:
        return session.exec(query).one() or now()


@reads
def file_of(store: Store, name: str) -> str | None:
    return get(store, name).path


def get(store: Store, name: str) -> SuiteRow:
    if row := store.row(SuiteRow, name):
        return row
    raise NotFound(
        f'There is no stored suite "{name}". {suggest(name, names(store), "Stored suites")}'
    )


@reads
def current(store: Store, name: str) -> Suite:
    return load(store, get(store, name).version)


@reads
def names(store: Store) -> list[str]:
    return store.rows(select(SuiteRow.name).order_by(SuiteRow.name))


def readable(store: Store) -> list[Suite]:
    """For whatever goes through all suites, which one bad suite must not stop."""
    found = []
    for name in names(store):
        try:
            found.append(current(store, name))
        except InputError as flaw:
            warn("left_out", cause=str(flaw))
    return found


@reads
def metric_names(store: Store) -> list[str]:
    """Of all suites."""
    documents = versions.documents(store, (get(store, name).version for name in names(store)))
    return sorted({metric for each in documents.values() for metric in each.get("metrics", ())})


def remove_unused(store: Store, name: str) -> None:
    """A suite that was never run, with its traces."""
    with store.writing() as session:
        if session.exec(select(RunRow.id).where(RunRow.suite == name)).first() is None:
            for table in schema.owned_by_a_suite():
                session.exec(delete(table).where(table.c.suite == name))
            session.exec(delete(SuiteRow).where(col(SuiteRow.name) == name))


def load(store: Store, version: str) -> Suite:
    """A version is the same in any store, so one that is in use is not read again."""
    edition = versions.edition(store)
    return _IN_USE.get((version, edition)) or _read(store, version, edition)


@lru_cache(maxsize=16)
def _read(store: Store, version: str, _edition: str) -> Suite:
    document = versions.document(store, version)
    cases = versions.documents(store, cases_in(document))
    try:
        return Suite.from_documents(document, cases)
    except ValidationError as error:
        said = (
            f'The stored suite "{document.get("name")}" can\'t be read: {first_problem(error)[1]}'
        )
        raise InputError(f"{said} Mend its file, and run that.") from None
