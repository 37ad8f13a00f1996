"""Formats: terminal, Markdown, HTML, JUnit and CSV. Each concept's `text` has its words."""

from typing import TYPE_CHECKING

from slicewatch._util.package import modules_of

if TYPE_CHECKING:
    from slicewatch.reports import (
        api,
        html,
        spreadsheets,
        terminal,
        terminal_releases,
        terminal_tables,
    )
else:
    __getattr__ = modules_of(__name__)
