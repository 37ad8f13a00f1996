"""One view of a release, which the terminal, Markdown, HTML, a notebook and the page all draw."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

from slicewatch.decision.ranking import worst_edits_first, worst_first, worst_gaps_first
from slicewatch.model.case import ALL
from slicewatch.model.edit import Edit
from slicewatch.model.figures import figure, p_figure, signed
from slicewatch.model.messages import Medium, sentence
from slicewatch.model.release import Cell, Release
from slicewatch.model.replay import Gap
from slicewatch.releases.text import flips, gap_word, status_word, usage_change_words


class CellTexts(NamedTuple):
    """A cell as the texts of a table's row."""

    slice: str
    dimension: str
    cases: str
    baseline: str
    candidate: str
    delta: str
    flips: str
    p_value: str
    #: A key of `figures.MARKS`.
    word: str

    @classmethod
    def of(cls, cell: Cell) -> Self:
        sides = (figure(cell.dimension, each) for each in (cell.baseline, cell.candidate))
        change = signed(cell.dimension, cell.delta), flips(cell), p_figure(cell.p_value)
        return cls._make(
            (cell.slice, cell.dimension, f"{cell.cases:,}", *sides, *change, status_word(cell))
        )


class GapTexts(NamedTuple):
    """A replayed slice as the texts of a table's row."""

    slice: str
    dimension: str
    traces: str
    offline: str
    replay: str
    gap: str
    p_value: str
    word: str

    @classmethod
    def of(cls, gap: Gap) -> Self:
        offline, replay = (figure(gap.dimension, each) for each in (gap.offline, gap.replay))
        scores = offline, replay, signed("task", gap.gap)
        counted = gap.slice, gap.dimension, f"{gap.traces:,}"
        return cls(*counted, *scores, p_figure(gap.p_value), gap_word(gap))


@dataclass(frozen=True)
class ReleaseView:
    """What a release says, sorted by what a reader does with it.

    Its signed document has the remedies among the reasons, and the cautions among the notes.
    """

    release: Release
    #: A page names a button where the others name a command.
    medium: Medium = "command"

    @property
    def word(self) -> str:
        """A key of `figures.MARKS`. Its colour is the candidate's, whatever this decision was."""
        return self.release.standing

    @property
    def superseded(self) -> str:
        later = self.release.superseded_by
        return f"This no longer counts. {later.release} does: {later.headline}." if later else ""

    @property
    def causes(self) -> list[str]:
        """Why it stops."""
        return [each for each in self.release.reasons if each not in self.release.remedies]

    @property
    def remedies(self) -> list[str]:
        """What ends a hold. A release of rule 1 has them only in words."""
        found = [each for each in self.release.findings if each.severity == "hold"]
        said = [sentence(each, self.medium) for each in found] or self.release.remedies
        # It had no id yet when it was decided.
        return [
            e.replace("draw RELEASE", f"draw {self.release.release or 'RELEASE'}") for e in said
        ]

    @property
    def cautions(self) -> Sequence[str]:
        """The slices that fell past their limit and stop nothing."""
        return self.release.cautions

    @property
    def notes(self) -> list[str]:
        """What decided nothing."""
        worded = {sentence(each): sentence(each, self.medium) for each in self.release.findings}
        return [worded.get(each, each) for each in self.release.notes if each not in self.cautions]

    @property
    def cost(self) -> str:
        return usage_change_words(self.release.usage)

    @property
    def only_warns(self) -> bool:
        """Whether it would stop the candidate, but for `mode: warn`."""
        return self.release.mode == "warn" and self.release.verdict != "pass"

    @cached_property
    def ranked(self) -> list[Cell]:
        return worst_first(self.release.cells)

    @property
    def notable(self) -> list[Cell]:
        """The totals, and every cell that is not simply ok. Worst first."""
        return [cell for cell in self.ranked if cell.cause or cell.slice == ALL]

    @property
    def gaps(self) -> list[Gap]:
        """Each replayed slice's worst, the worst first."""
        return worst_gaps_first(self.release.replay.slices if self.release.replay else ())

    @property
    def edits(self) -> list[Edit]:
        return worst_edits_first(self.release.edits)


def reach_of(cells: Sequence[Cell]) -> float:
    """Half the width of an axis that holds their deltas, intervals and limits."""
    spans = [(cell.interval.low, cell.interval.high) for cell in cells if cell.interval]
    marks = [(cell.delta or 0, cell.max_drop or 0) for cell in cells]
    return 1.05 * max([0.1, *(abs(each) for pair in (*spans, *marks) for each in pair)])
