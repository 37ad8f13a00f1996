"""The anchor: the last baseline that a person pinned, which promotions don't move."""

from itertools import dropwhile

from slicewatch.store import releases, runs
from slicewatch.store.database import Store


def anchor_of(store: Store, baseline_run: str) -> str | None:
    """None for a run that was never pinned. A first pin is an anchor even if it was promoted."""
    row = runs.get(store, baseline_run)
    if row.plan.imported:
        return row.plan.anchor or baseline_run
    up_to_it = list(dropwhile(lambda pin: pin.run != baseline_run, releases.pins(store, row.suite)))
    by_people = (pin.run for pin in up_to_it if pin.release is None)
    return next(by_people, up_to_it[-1].run if up_to_it else None)
