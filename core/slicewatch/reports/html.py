"""Releases as one HTML file that needs nothing else, and prints well."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from slicewatch.compare.text import of_judge
from slicewatch.decision.ranking import worst_edits_first, worst_first, worst_gaps_first
from slicewatch.model import figures, phrases
from slicewatch.model.comparison import Ranking
from slicewatch.model.dimensions import DIMENSIONS
from slicewatch.model.release import Cell, Release, SideBySide
from slicewatch.model.target import as_text
from slicewatch.releases import text as releases_text
from slicewatch.releases.text import gap_word
from slicewatch.releases.view import by_slice, cases_of, dimensions_in, reach_of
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

    @property
    def intervals(self) -> list[Cell]:
        ranked = worst_first(self.release.cells)
        return [cell for cell in ranked if cell.interval][:_MOST_INTERVALS]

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
    return (
        _templates().get_template("comparison.html").render(ranking=ranking, rows=rows, total=total)
    )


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
        *(by_slice, cases_of, dimensions_in, gap_word, worst_gaps_first, worst_edits_first),
        *(figures.figure, figures.signed, figures.p_figure, figures.tone, of_judge),
        *(
            releases_text.status_word,
            releases_text.flips,
            releases_text.usage_change_words,
            releases_text.in_brief,
        ),
    )
    templates.globals |= {each.__name__: each for each in helpers}
    templates.globals |= {"DIMENSIONS": DIMENSIONS, "DENSE_LEGEND": releases_text.DENSE_LEGEND}
    templates.globals |= {"MARKS": figures.MARKS, "edited": releases_text}
    return templates


_templates = cache(environment)
