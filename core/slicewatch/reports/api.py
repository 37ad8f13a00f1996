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
from slicewatch.reports import html, junit, markdown, spreadsheets
from slicewatch.store import receipts

_MOST_CASES = 20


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

    found = {
        "html": Download(
            "Report as HTML",
            f"{name}.html",
            "text/html",
            lambda: html.report([html_section(ctx, release)]),
        ),
        "markdown": Download(
            "Comment as Markdown",
            f"{name}.md",
            "text/markdown",
            lambda: markdown.comment([release]),
        ),
        "json": Download(
            "Release as JSON",
            f"{name}.json",
            "application/json",
            lambda: json.dumps(release.to_dict(), indent=2),
        ),
        "junit": Download(
            "Cells as JUnit XML", f"{name}.xml", "application/xml", lambda: junit.report([release])
        ),
        "csv": Download(
            "Cells as CSV", f"{name}-cells.csv", "text/csv", lambda: spreadsheets.cells_csv(release)
        ),
        "cases": Download(
            "Changed cases as CSV",
            f"{name}-cases.csv",
            "text/csv",
            lambda: spreadsheets.changes_csv(_changed(ctx, release)),
        ),
    }
    if row := receipts.find(ctx, name):
        found["receipt"] = Download(
            "Signed receipt", f"{name}-receipt.json", "application/json", lambda: row.envelope
        )
        found["bundle"] = Download("Evidence bundle", f"{name}.zip", "application/zip", bundled)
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
