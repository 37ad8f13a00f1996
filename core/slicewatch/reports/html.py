"""Releases as one HTML file that needs nothing else, and prints well."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from slicewatch.compare.text import of_judge
from slicewatch.model import figures, phrases
from slicewatch.model.attachments import briefly
from slicewatch.model.comparison import Ranking
from slicewatch.model.dimensions import DIMENSIONS
from slicewatch.model.figures import by_slice, cases_of, dimensions_in
from slicewatch.model.release import Cell, Release, SideBySide
from slicewatch.model.target import as_text
from slicewatch.releases import text
from slicewatch.releases.text import gap_word
from slicewatch.releases.view import GapTexts, ReleaseView, reach_of
from slicewatch.reports.transcripts import paired_steps, steps_of
from slicewatch.runs.case_grid import GridRow

TEMPLATES = Path(__file__).with_name("templates")
_MOST_INTERVALS = 40


@dataclass(frozen=True)
class Section:
    release: Release
    broken: list[SideBySide]
    diffs: dict[str, list[str]]
    #: Empty for a comparison that was not recorded.
    receipt: dict[str, Any]
    envelope: str

    @cached_property
    def view(self) -> ReleaseView:
        return ReleaseView(self.release)

    @property
    def intervals(self) -> list[Cell]:
        return [cell for cell in self.view.ranked if cell.interval][:_MOST_INTERVALS]

    @property
    def reach(self) -> float:
        return reach_of(self.intervals)


def report(sections: Sequence[Section], errors: Mapping[str, str] | None = None) -> str:
    """`errors` are the suites that gave no release, with the reason."""
    return _templates().get_template("report.html").render(sections=sections, errors=errors or {})


def macro(file: str, name: str) -> Callable[..., str]:
    found = getattr(_templates().get_template(file).module, name)
    return lambda *values: str(found(*values))


def comparison(ranking: Ranking, rows: Sequence[GridRow], total: int) -> str:
    """`rows` are the first of `total`."""
    page = _templates().get_template("comparison.html")
    return page.render(ranking=ranking, rows=rows, total=total)


def environment(*folders: Path) -> Environment:
    """With the templates and helpers that pages and files share."""
    templates = Environment(
        loader=FileSystemLoader([*folders, TEMPLATES]),
        autoescape=True,
        undefined=StrictUndefined,
        auto_reload=False,
    )
    helpers = (
        *(phrases.count, phrases.clip, phrases.one_line, as_text, steps_of, paired_steps),
        *(by_slice, cases_of, dimensions_in, gap_word),
        *(figures.figure, figures.signed, figures.p_figure, figures.tone, of_judge),
        *(figures.span_of, figures.coefficient, figures.points),
        *(text.status_word, text.flips, text.in_brief),
        *(text.edit_subject, text.edit_kind, text.edit_sides, text.edit_effect),
    )
    templates.globals |= {each.__name__: each for each in helpers}
    templates.globals |= {"DIMENSIONS": DIMENSIONS, "DENSE_LEGEND": text.DENSE_LEGEND}
    templates.globals["MARKS"], templates.filters["gap_texts"] = figures.MARKS, GapTexts.of
    templates.filters["files"] = briefly  # a page shows them
    return templates


_templates = cache(environment)
