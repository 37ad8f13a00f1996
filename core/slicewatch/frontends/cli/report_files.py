"""The files that a command writes about releases."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from slicewatch import admin, reports
from slicewatch.context import Context
from slicewatch.model.release import Release
from slicewatch.reports import junit, markdown

if TYPE_CHECKING:
    from slicewatch.reports.html import Section


@dataclass(frozen=True)
class ReportFiles:
    ctx: Context
    markdown: Path | None
    junit: Path | None
    html: Path | None
    _releases: list[Release] = field(default_factory=list)
    _sections: list["Section"] = field(default_factory=list)

    def add(self, release: Release) -> None:
        self._releases.append(release)
        if self.html:
            self._sections.append(reports.api.html_section(self.ctx, release))

    def write(self, errors: Mapping[str, str] | None = None) -> None:
        """`errors` are by suite."""
        if not (self.html or self.markdown or self.junit):
            return
        releases = self._releases
        what, suites = "report" if releases else None, list(errors or ())
        write = partial(admin.api.write_export, self.ctx, what=what, suites=suites)
        if self.html:
            from slicewatch.reports.html import report

            write(self.html, report(self._sections, errors).encode())
        if self.markdown:
            write(self.markdown, markdown.comment(releases, errors).encode())
        if self.junit:
            write(self.junit, junit.report(releases, errors))
