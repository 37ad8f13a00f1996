"""The files that a command writes about releases."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from slicewatch.files import write_file
from slicewatch.gate.release import Release
from slicewatch.reports import junit, markdown


@dataclass(frozen=True)
class ReportFiles:
    markdown: Path | None
    junit: Path | None

    def write(self, releases: Sequence[Release], errors: Mapping[str, str] | None = None) -> None:
        if self.markdown:
            write_file(self.markdown, markdown.comment(releases, errors).encode(), make_folder=True)
        if self.junit:
            write_file(self.junit, junit.report(releases, errors), make_folder=True)
