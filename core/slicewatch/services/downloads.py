"""Every file that can be had of a release."""

import json
from collections.abc import Callable
from dataclasses import dataclass

from slicewatch.model.release import Release
from slicewatch.reports import html, junit, markdown, spreadsheets
from slicewatch.store import receipts
from slicewatch.store.database import Store


@dataclass(frozen=True)
class Download:
    label: str
    file_name: str
    media_type: str
    content: Callable[[], str | bytes]


def downloads(store: Store, release: Release) -> dict[str, Download]:
    """By their format. A comparison that was not recorded has no receipt and no bundle."""
    name = release.release or "comparison"

    def bundled() -> bytes:
        from slicewatch.receipts.bundle import bundle

        return bundle(store, name)

    found = {
        "html": Download(
            "Report as HTML",
            f"{name}.html",
            "text/html",
            lambda: html.report([html.Section.of(store, release)]),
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
            lambda: spreadsheets.changes_csv(store, release),
        ),
    }
    if row := receipts.find(store, name):
        found["receipt"] = Download(
            "Signed receipt", f"{name}-receipt.json", "application/json", lambda: row.envelope
        )
        found["bundle"] = Download("Evidence bundle", f"{name}.zip", "application/zip", bundled)
    return found
