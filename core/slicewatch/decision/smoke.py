"""The smoke layer: a few cases, to stop a broken candidate before it costs much."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from slicewatch.decision.evidence import Evidence
from slicewatch.model.case import ALL
from slicewatch.model.dimensions import BUILT_IN_SCORES, DIMENSIONS
from slicewatch.model.gate_settings import GateSettings
from slicewatch.model.hashing import digest
from slicewatch.model.release import Cell
from slicewatch.model.spec import derived
from slicewatch.model.suite import Suite

CASES = 30
MAX_DROP = 0.25
MOST_ERRORS = 0.5


def choose_cases(suite: Suite) -> list[str]:
    """Critical cases first. Each seat goes to the slice with most cases for the seats it has."""
    critical = {case.id for case in suite.cases if case.critical}
    chosen: list[str] = []
    seats: Counter[str] = Counter()
    # By hash, so that the order of the file doesn't matter and an added case moves few others.
    order = {case: digest(case) for case in suite.by_id}
    groups = _groups(suite)
    for pool in (critical, suite.by_id.keys() - critical):
        waiting = {
            name: sorted(pool.intersection(members), key=order.__getitem__)
            for name, members in groups.items()
        }
        while len(chosen) < CASES and (open_slices := [name for name in waiting if waiting[name]]):
            name = max(open_slices, key=lambda each: len(groups[each]) / (2 * seats[each] + 1))
            if (case := waiting[name].pop()) not in chosen:
                chosen.append(case)
                seats.update(suite.slices_of(suite.by_id[case])[1:] or [ALL])
    return chosen


def narrowed(evidence: Evidence) -> Evidence:
    """Only the total, against smoke's wide limit and the walls of scores."""
    usual = evidence.settings
    walls = (DIMENSIONS[name].wall_setting for name in BUILT_IN_SCORES)
    settings = derived(
        GateSettings,
        max_drop={name: max(MAX_DROP, usual.allowed_drop(ALL, name)) for name in evidence.scored},
        rule=usual.rule,
        churn=usual.on_churn(ALL),
        **{wall: usual.limit(ALL, wall) for wall in walls if wall},
    )
    total = {ALL: evidence.slices[ALL]}
    return replace(evidence, slices=total, settings=settings, usual_rises={})


def has_failed(evidence: Evidence, cells: Sequence[Cell]) -> bool:
    """`cells` are those of the narrowed evidence."""
    return any(cell.status == "regressed" for cell in cells) or is_outage(evidence)


def is_outage(evidence: Evidence) -> bool:
    tallies = [each for by_case in evidence.first.candidate.values() for each in by_case.values()]
    return sum(each.errors for each in tallies) > MOST_ERRORS * sum(each.drawn for each in tallies)


def _groups(suite: Suite) -> dict[str, list[str]]:
    """Cases without a tag form a group of their own, under the name of the total."""
    untagged = [case.id for case in suite.cases if len(suite.slices_of(case)) == 1]
    return suite.slices | {ALL: untagged}
