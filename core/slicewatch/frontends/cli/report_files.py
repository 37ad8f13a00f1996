"""The files that a command writes about releases."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from slicewatch import reports, store
from slicewatch.context import Context
from slicewatch.disk.files import write_file
from slicewatch.model.release import Release
from slicewatch.reports import junit, markdown

if TYPE_CHECKING:
    from slicewatch.reports.html import Section


@dataclass(frozen=True)
class ReportFiles:
    markdown: Path | None
    junit: Path | None
    html: Path | None
    _releases: list[Release] = field(default_factory=list)
    _sections: list["Section"] = field(default_factory=list)

    def add(self, ctx: Context, release: Release) -> None:
        self._releases.append(release)
        if self.html:
            self._sections.append(reports.api.html_section(ctx, release))
        for file in filter(None, [self.markdown, self.junit, self.html]):
            store.settings.note_copy(ctx, file, "report")

    def write(self, errors: Mapping[str, str] | None = None) -> None:
        releases = self._releases
        if self.html:
            from slicewatch.reports.html import report

            write_file(self.html, report(self._sections, errors).encode(), make_folder=True)
        if self.markdown:
            write_file(self.markdown, markdown.comment(releases, errors).encode(), make_folder=True)
        if self.junit:
            write_file(self.junit, junit.report(releases, errors), make_folder=True)
