"""Every file that can be had of a release."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain, zip_longest

from slicewatch._util.bulk import batches
from slicewatch.context import Context
from slicewatch.decision.ranking import worst_first
from slicewatch.model.actor import reads
from slicewatch.model.release import CaseChange, Release, SideBySide
from slicewatch.receipts.envelope import receipt_in
from slicewatch.releases.examples import changes_of_cell, diff_lines, side_by_side
from slicewatch.reports import html, junit, markdown
from slicewatch.reports.spreadsheets import cells_csv, changes_csv
from slicewatch.store import receipts

_MOST_CASES = 20
_MEDIA_TYPES = {
    "html": "text/html",
    "md": "text/markdown",
    "csv": "text/csv",
    "json": "application/json",
    "xml": "application/xml",
    "zip": "application/zip",
}


@dataclass(frozen=True)
class Download:
    label: str
    file_name: str
    media_type: str
    content: Callable[[], str | bytes]


@reads
def of_release(ctx: Context, release: Release) -> dict[str, Download]:
    """By their format. A comparison that was not recorded has no receipt and no bundle."""
    name = release.release or "comparison"

    def bundled() -> bytes:
        from slicewatch.receipts.bundle import bundle

        return bundle(ctx, name)

    def file(label: str, ending: str, content: Callable[[], str | bytes]) -> Download:
        return Download(label, name + ending, _MEDIA_TYPES[ending.rpartition(".")[2]], content)

    found = {
        "html": file("Report as HTML", ".html", lambda: html.report([html_section(ctx, release)])),
        "markdown": file("Comment as Markdown", ".md", lambda: markdown.comment([release])),
        "json": file("Release as JSON", ".json", lambda: json.dumps(release.to_dict(), indent=2)),
        "junit": file("Cells as JUnit XML", ".xml", lambda: junit.report([release])),
        "csv": file("Cells as CSV", "-cells.csv", lambda: cells_csv(release)),
        "cases": file(
            "Changed cases as CSV", "-cases.csv", lambda: changes_csv(_changed(ctx, release))
        ),
    }
    if row := receipts.find(ctx, name):
        found["receipt"] = file("Signed receipt", "-receipt.json", lambda: row.envelope)
        found["bundle"] = file("Evidence bundle", ".zip", bundled)
    return found


@reads
def html_section(ctx: Context, release: Release) -> html.Section:
    row = receipts.find(ctx, release.release or "")
    cells = [cell for cell in worst_first(release.cells) if cell.broken]
    cells = [cell for cell in cells if cell.status == "regressed"] or cells
    # In turns, so that each cell has some, and each case once.
    turns = zip_longest(
        *(changes_of_cell(ctx, release, c, broken=True) for c in cells[:_MOST_CASES])
    )
    worst: dict[str, CaseChange] = {}
    for change in chain(filter(None, chain(*turns)), (e for e in release.changes if e.broken)):
        worst.setdefault(change.case, change)
    return html.Section(
        release,
        side_by_side(
            ctx, release.baseline.run, release.candidate.run, [*worst.values()][:_MOST_CASES]
        ),
        {part: diff_lines(ctx, release, part) for part in release.moved},
        receipt_in(row.envelope) if row else {},
        row.envelope if row else "",
    )


def _changed(ctx: Context, release: Release) -> Iterator[SideBySide]:
    for changes in batches(release.changes, 100):
        yield from side_by_side(ctx, release.baseline.run, release.candidate.run, changes)
