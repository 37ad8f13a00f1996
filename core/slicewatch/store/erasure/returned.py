"""What was forgotten, and has come back with an older backup."""

from collections.abc import Iterator

from slicewatch._util.bulk import batches
from slicewatch._util.texts import texts_within
from slicewatch.store import door, settings, traces
from slicewatch.store.database import Store
from slicewatch.store.erasure.documents import Documents
from slicewatch.store.erasure.origins import ToForget
from slicewatch.store.erasure.sweep import sweeping

#: The settings that a restore leaves as they are.
OUTLIVE_A_RESTORE = [door.SETTING, settings.FORGOTTEN_TRACES]


def returned(store: Store) -> list[ToForget]:
    return list(dict.fromkeys(_returned(store)))


def _returned(store: Store) -> Iterator[ToForget]:
    of_traces = traces.forgotten(store)
    with sweeping(store, for_real=False) as sweep:
        marks, documents = door.marks_in(sweep.session), Documents(sweep)
        for table, columns in (
            (door.OPEN_TO_TEXT | {"version": "body"}).items() if marks.texts else ()
        ):
            values = (tuple(row) for row in sweep.each_row(table, *columns.split()))
            for some in batches(values, 2_000):
                yield from (ToForget(text=text) for text in marks.texts_among(texts_within(some)))
        for row in sweep.each_row("trace", "suite", "id", "timestamp") if of_traces else ():
            if traces.mark_of(*row) in of_traces:
                yield ToForget(trace=row.id)
        for version, suite in documents.suites.items() if marks.cases else ():
            for _, case in documents.each(documents.cases_of(version)):
                if marks.of_case(case["id"], case.get("variables", {})) in marks.cases:
                    yield ToForget(case=(suite["name"], case["id"]))
