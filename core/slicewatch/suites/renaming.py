"""Gives a stored suite another name, with its cases, runs and traces."""

from slicewatch.jobs import lifecycle
from slicewatch.model.actor import writes
from slicewatch.model.errors import InputError
from slicewatch.model.suite import Suite
from slicewatch.store import releases, schedules, suites
from slicewatch.store.database import Store
from slicewatch.suites.editing import redefined


@writes
def rename(store: Store, name: str, new: str) -> str:
    new = redefined(suites.current(store, name), name=new.strip()).name

    def renamed(suite: Suite) -> Suite:
        if why := _objection(store, name, new):
            raise InputError(why)
        return redefined(suite, name=new)

    suites.rename(store, name, renamed)
    return new


def _objection(store: Store, name: str, new: str) -> str | None:
    lifecycle.check_none_is_active(store)
    if new in suites.names(store):
        return f'There is already a suite "{new}". Choose another name.'
    if file := suites.get(store, name).path:
        return f'Its name is in {file}. Change "name" there, which starts a new history.'
    if releases.newest_first(store, name, limit=1):
        return (
            f'Receipts have signed the name "{name}", so it stays. To go on under another, export '
            "the suite, change its name, and run that."
        )
    if own := [each.name for each in schedules.every(store) if each.subject == name]:
        return f"The schedule {own[0]} names it. Remove that first."
    return None
