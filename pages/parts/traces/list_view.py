"""The traces themselves."""

from pages.parts import address, markup
from slicewatch.execution.source import SuiteSource
from slicewatch.model.case import ALL
from slicewatch.model.phrases import count
from slicewatch.store.database import Store
from slicewatch.traces import traffic
from slicewatch.traces.coverage import coverage

_TRACES_A_PAGE = 20


def show_traces(store: Store, source: SuiteSource) -> None:
    suite = source.suite
    names = sorted(
        each.slice for each in coverage(store, suite, traffic.EVER).slices if each.traces
    )
    within = address.select("Slice", "slice", [ALL, *names], clears=["page"], width=320)
    ids = list(traffic.recent(store, suite, traffic.EVER, within))
    shown, page_buttons = address.paged(ids, _TRACES_A_PAGE, "page")
    markup.note(f"{count(len(ids), 'trace')}, newest first. Click one to open it.")
    markup.show_linked(
        "traces.listing", traces=list(traffic.read(store, suite.name, shown)), suite=suite.name
    )
    page_buttons()
