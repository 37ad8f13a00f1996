"""Where each suite stands."""

from dataclasses import dataclass

from slicewatch.calibration.notices import with_judges
from slicewatch.gate.decide import load_release
from slicewatch.gate.release import Cell, Release
from slicewatch.gate.wording import worst_first
from slicewatch.runs.browse import get_run, list_runs
from slicewatch.runs.judge_notice import JudgeNotice
from slicewatch.runs.results import Run
from slicewatch.scoring.base import DIMENSIONS, Dimension
from slicewatch.store import releases, suites
from slicewatch.store.database import Store
from slicewatch.store.releases import ReleaseLine
from slicewatch.suites.case import ALL
from slicewatch.suites.suite import Suite

_RECENT = 8
_ATTENTION_ORDER = {"block": 0, "hold": 1, None: 2, "pass": 3}


@dataclass(frozen=True)
class Light:
    """One dimension of a release. Both cells are None if it is not scored."""

    dimension: Dimension
    total: Cell | None
    worst: Cell | None


@dataclass(frozen=True)
class Standing:
    suite: Suite
    baseline: Run | None
    last: Release | None
    history: list[ReleaseLine]
    unfinished: list[Run]
    #: Those of its latest run, as they stand now.
    judges: tuple[JudgeNotice, ...]

    @property
    def lights(self) -> list[Light]:
        lights = []
        decided = self.last.cells if self.last else ()
        for dimension in DIMENSIONS:
            cells = [cell for cell in decided if cell.dimension == dimension]
            total = next((cell for cell in cells if cell.slice == ALL), None)
            lights.append(Light(dimension, total, next(iter(worst_first(cells)), None)))
        return lights


def standings(store: Store) -> list[Standing]:
    """Blocked suites first."""
    found = [_standing(store, name) for name in suites.names(store)]
    return sorted(
        found, key=lambda each: _ATTENTION_ORDER[each.last.verdict if each.last else None]
    )


def _standing(store: Store, name: str) -> Standing:
    history = releases.newest_first(store, name, limit=_RECENT)
    pinned = releases.pinned_run(store, name)
    recent = list_runs(store, name, _RECENT)
    return Standing(
        judges=with_judges(store, recent[0]).judges if recent else (),
        suite=suites.current(store, name),
        baseline=get_run(store, pinned) if pinned else None,
        last=load_release(store, history[0].id) if history else None,
        history=history,
        unfinished=[run for run in recent if run.status != "finished"],
    )
