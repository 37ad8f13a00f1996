"""The table of cases that Compare and Runs share: its filters in the URL, and its pages."""

from collections.abc import Callable, Sequence

from pages.parts import address, markup
from slicewatch.model.phrases import count
from slicewatch.runs.case_grid import GridFilter, GridRow

_CASES_A_PAGE = 20
_ORDERS = {
    "suite": "The suite's order",
    "score": "Lowest score",
    "gap": "Widest gap",
    "cost": "Highest cost",
    "latency": "Slowest",
}
PARAMETERS = ["slice", "outcome", "q", "sort", "page"]


def choose_filter(slices: Sequence[str], shows: dict[str, str]) -> GridFilter:
    """Draws into the container that is open. `shows` are the choices of outcome, with labels."""
    orders = {name: said for name, said in _ORDERS.items() if name != "gap" or "different" in shows}
    return GridFilter(
        slice=address.select("Slice", "slice", slices, clears=["page"]),
        show=address.select("Outcome", "outcome", shows, clears=["page"]),
        text=address.search("Search", "q", "In a case or an answer", clears=["page"]),
        order=address.select("Sort by", "sort", orders, clears=["page"]),
    )


def show_cases(
    cases: Sequence[str], read: Callable[[Sequence[str]], list[GridRow]], titles: list[str]
) -> None:
    if not cases:
        markup.note("No case matches. Clear the search, or choose another slice or outcome.")
        return
    with address.paged(cases, _CASES_A_PAGE) as shown:
        markup.note(f"{count(len(cases), 'case')}. Click one to open it.")
        markup.show("cases.table", rows=read(shown), titles=titles)
