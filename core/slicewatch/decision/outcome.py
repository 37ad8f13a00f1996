"""What a rule makes of a layer's evidence."""

from collections.abc import Sequence
from dataclasses import dataclass

from slicewatch.model.dimensions import MEASURED_DIMENSIONS
from slicewatch.model.edit import Unedited
from slicewatch.model.release import Cell, ProtectedCase, Silence
from slicewatch.model.replay import Gap, Replay
from slicewatch.model.verdict import Verdict, gravest


@dataclass(frozen=True)
class Outcome:
    #: On the golden set as it is now.
    offline_verdict: Verdict
    cells: list[Cell]
    failing_new: list[str]
    failed_smoke: bool = False
    protected: Sequence[ProtectedCase] = ()
    silences: Sequence[Silence] = ()
    #: The cells that fell too far from the anchor.
    creep: Sequence[Cell] = ()
    replay: Replay | None = None
    unedited: Unedited | None = None

    @property
    def verdict(self) -> Verdict:
        return gravest(
            self.offline_verdict,
            self.replay.verdict if self.replay else "pass",
            "hold" if self.is_held_by_edits else "pass",
        )

    @property
    def scores_nothing(self) -> bool:
        return all(cell.dimension in MEASURED_DIMENSIONS for cell in self.cells)

    @property
    def is_held_by_edits(self) -> bool:
        return self.unedited is not None and self.unedited.holds

    def hides(self, unedited: "Outcome") -> bool:
        """Whether something stops the release without the edits that does not stop it here."""
        is_new = self.verdict == "pass" or not unedited._stops <= self._stops
        return unedited.verdict != "pass" and is_new

    @property
    def _stops(self) -> set[tuple[object, ...]]:
        cells: list[Cell | Gap] = [*self.cells, *(self.replay.cells if self.replay else ())]
        return {
            *(
                (cell.slice, cell.dimension, cell.status, cell.cause)
                for cell in cells
                if cell.status in ("regressed", "inconclusive")
            ),
            *((each.case, each.dimension, each.state) for each in self.protected),
            *(("silence", each.slice) for each in self.silences),
            *(("creep", each.slice, each.dimension) for each in self.creep),
            *(("new", case) for case in self.failing_new),
        }
