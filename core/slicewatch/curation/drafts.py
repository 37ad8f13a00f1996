"""Keeps drafts that are new, and turns those that a person accepts into cases."""

from collections.abc import Collection, Iterable, Sequence

from slicewatch.curation.duplicates import same_and_near
from slicewatch.disk.tables.table import Row
from slicewatch.model.actor import writes
from slicewatch.model.case import Case, derive_id
from slicewatch.model.curation import Draft, Drafted
from slicewatch.model.errors import InputError
from slicewatch.model.phrases import suggest
from slicewatch.model.suite import Suite
from slicewatch.store import curation
from slicewatch.store.database import Store
from slicewatch.suites import editing
from slicewatch.suites.case_table import case_from, cells_of, identity_of


def keep_new(store: Store, suite: Suite, cases: Sequence[Case], found: Drafted) -> None:
    """Those that are not nearly a case, an archived one, a draft, a rejected one or each other."""
    known = _known(store, suite)
    same, near = same_and_near([*known, *cases])
    repeats = {at for group in same for at in group[1:]} | {max(pair[:2]) for pair in near}
    new = [case for at, case in enumerate(cases, len(known)) if at not in repeats]
    if len(new) < len(cases):
        found.refused["duplicate"] += len(cases) - len(new)
    found.drafts += _keep(store, suite, new)


def keep_variants(store: Store, suite: Suite, cases: Iterable[Case], most: int) -> Drafted:
    """A variant is near its case on purpose, so only the very same input is a duplicate."""
    taken = {derive_id(case.variables, case.context) for case in _known(store, suite)}
    new: dict[str, Case] = {}
    for case in cases:
        if case.id not in taken and len(new) < most:
            new.setdefault(case.id, case)
    return Drafted(_keep(store, suite, new.values()))


@writes
def accept(store: Store, name: str, ids: Collection[str]) -> list[Case]:
    chosen = _chosen(store, name, ids)
    added: list[Case] = []

    def change(suite: Suite) -> Suite:
        cases = [case_from(Row("", 0, each.cells), suite.definition) for each in chosen]
        added[:] = editing.placed(suite, cases)
        return editing.with_cases(suite, [case for case in added if case.id not in suite.by_id])

    editing.edit_checked(store, name, change)
    curation.close_drafts(store, name, ids, rejected=False)
    return added


@writes
def reject(store: Store, name: str, ids: Collection[str]) -> None:
    curation.close_drafts(
        store, name, [each.id for each in _chosen(store, name, ids)], rejected=True
    )


def _chosen(store: Store, name: str, ids: Collection[str]) -> list[Draft]:
    waiting = {each.id: each for each in curation.drafts_of(store, name)}
    for each in (each for each in ids if each not in waiting):
        raise InputError(f'No draft "{each}" is waiting. {suggest(each, waiting, "Drafts")}')
    return [waiting[each] for each in dict.fromkeys(ids)]


def _known(store: Store, suite: Suite) -> list[Case]:
    drafted = curation.drafts_of(store, suite.name, rejected_too=True)
    return [*suite.cases, *suite.archived, *(identity_of(Row("", 0, d.cells)) for d in drafted)]


def _keep(store: Store, suite: Suite, cases: Iterable[Case]) -> list[Draft]:
    kept = [Draft(case.id, case.origin, cells_of(case)) for case in cases]
    curation.add_drafts(store, suite.name, kept)
    return kept
