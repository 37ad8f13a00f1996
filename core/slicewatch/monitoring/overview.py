"""Where each suite stands."""

from dataclasses import dataclass

from slicewatch.decision.ranking import worst_first
from slicewatch.judges.notices import with_judges
from slicewatch.model.actor import reads
from slicewatch.model.case import ALL
from slicewatch.model.dimensions import BUILT_IN_SCORES, in_order
from slicewatch.model.drift import Light
from slicewatch.model.judge import JudgeNotice
from slicewatch.model.release import Cell, Release
from slicewatch.model.run import ON_THE_MAIN_LINE, GitFilter, Run
from slicewatch.model.suite import Suite
from slicewatch.monitoring.first_steps import Step, first_steps
from slicewatch.monitoring.latest import SEARCHED, deciding
from slicewatch.monitoring.lights import lights
from slicewatch.releases.reviews import load_release
from slicewatch.runs.browse import get_run, list_runs
from slicewatch.store import releases, runs, suites
from slicewatch.store.database import Store
from slicewatch.store.releases import ReleaseLine
from slicewatch.traces import incidents
from slicewatch.traces.incidents import Incident
from slicewatch.traces.traffic import Coverage, coverage

_RECENT = 8
_ATTENTION_ORDER = {"block": 0, "hold": 1, None: 2, "pass": 3}


@dataclass(frozen=True)
class Total:
    """One dimension of a release. It has no cell if it is not scored, and precision no total."""

    dimension: str
    total: Cell | None
    worst: Cell | None


@dataclass(frozen=True)
class Standing:
    suite: Suite
    baseline: Run | None
    last: Release | None
    #: Its other recent releases.
    history: list[ReleaseLine]
    #: Those of its latest releases that are off the main line, and so move nothing here.
    on_branches: list[ReleaseLine]
    unfinished: list[Run]
    #: Those of its latest run, as they stand now.
    judges: tuple[JudgeNotice, ...]
    lights: list[Light]
    steps: list[Step]
    coverage: Coverage
    overdue_incidents: list[Incident]

    @property
    def totals(self) -> list[Total]:
        totals = []
        decided = self.last.cells if self.last else ()
        for dimension in in_order([*BUILT_IN_SCORES, "latency", *(c.dimension for c in decided)]):
            cells = [cell for cell in decided if cell.dimension == dimension]
            total = next((cell for cell in cells if cell.slice == ALL), None)
            totals.append(Total(dimension, total, next(iter(worst_first(cells)), None)))
        return totals


@reads
def standings(store: Store) -> list[Standing]:
    """Blocked suites first."""
    found = [standing(store, suite.name) for suite in suites.readable(store)]
    return sorted(
        found, key=lambda each: _ATTENTION_ORDER[each.last.verdict if each.last else None]
    )


@reads
def standing(store: Store, name: str, at: GitFilter = ON_THE_MAIN_LINE) -> Standing:
    lines = releases.newest_first(store, name, limit=SEARCHED, at=at)
    deciding_line = deciding(store, lines)
    last = load_release(store, deciding_line.id) if deciding_line else None
    newest, pinned = releases.newest_first(store, name, limit=3), releases.pinned_run(store, name)
    recent = list_runs(store, name, _RECENT)
    suite = suites.current(store, name)
    latest = runs.newest_first(store, name, 1, at)
    judges = with_judges(store, get_run(store, latest[0].id)).judges if latest else ()
    covered = coverage(store, suite)
    return Standing(
        judges=judges,
        suite=suite,
        lights=lights(store, covered, judges, last, at),
        on_branches=[line for line in newest if not runs.get(store, line.candidate_run).main_line],
        steps=first_steps(store, suite, judges),
        coverage=covered,
        overdue_incidents=[i for i in incidents.of_suite(store, suite) if i.state == "overdue"],
        baseline=get_run(store, pinned) if pinned else None,
        last=last,
        history=[line for line in lines[:_RECENT] if line is not deciding_line],
        unfinished=[
            run
            for run in recent
            if run.status != "finished" or (run is recent[0] and run.standing != "finished")
        ],
    )
