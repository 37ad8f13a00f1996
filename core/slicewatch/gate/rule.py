"""The rule: tallies in, cells and verdict out. It reads no store. docs/gate.md explains it."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, replace

from slicewatch.gate.release import CaseChange, Cause, Cell, CellStatus, Verdict
from slicewatch.runs.results import RunCell
from slicewatch.runs.tally import CaseTally, Tallies, cell_value
from slicewatch.scoring.base import Dimension
from slicewatch.stats.estimates import mean, p95, paired_interval
from slicewatch.stats.holm import holm
from slicewatch.stats.permutation import Tails, within_case_test
from slicewatch.suites.gate_settings import GateSettings

#: Raise this whenever the same samples could get another verdict.
RULE_VERSION = 1
SIGNIFICANCE = 0.05
MOST_MISSING = 0.05
FULL_DEPTH = 20
# 0.95 - 1.0 is a little under -0.05 in floating point, and must not exceed a max_drop of 0.05.
_ROUNDING = 1e-9

_UNTRUSTED: tuple[CellStatus, Cause] = ("inconclusive", "untrusted")

Pair = tuple[CaseTally, CaseTally]


@dataclass(frozen=True)
class Evidence:
    slices: Mapping[str, Sequence[str]]
    #: Holds paired cases only, scored with the candidate's rulers.
    baseline: Tallies
    candidate: Tallies
    settings: GateSettings
    #: False under `rule: threshold`, and between two deterministic targets.
    tested: bool
    #: Cases that the baseline had under the same id, but with other inputs.
    reworded: Set[str]
    #: New critical and replay cases, which must be shown to pass.
    must_pass: Set[str]
    #: For each dimension, the cases that a judge scored who may not decide.
    untrusted: Mapping[Dimension, Set[str]]


@dataclass(frozen=True)
class _Draft:
    cell: Cell
    tails: Tails | None
    fully_drawn: bool
    #: Why it can't be ok, whatever its values are.
    gap: Cause | None


def judge_cells(evidence: Evidence) -> list[Cell]:
    drafts = [
        draft
        for name in evidence.slices
        for dimension in evidence.candidate
        if (draft := _draft(evidence, name, dimension))
    ]
    tested = [draft.tails for draft in drafts if draft.tails]
    worse = iter(holm([tails.worse for tails in tested]))
    better = iter(holm([tails.better for tails in tested]))
    cells = []
    for draft in drafts:
        adjusted = Tails(next(worse), next(better)) if draft.tails else None
        doubted = evidence.untrusted.get(draft.cell.dimension, set())
        trusted = doubted.isdisjoint(evidence.slices[draft.cell.slice])
        status, cause = _status(draft, adjusted) if trusted else _UNTRUSTED
        p_value = adjusted.worse if adjusted else None
        cells.append(replace(draft.cell, status=status, cause=cause, p_value=p_value))
    return cells


def verdict_on(cells: Sequence[Cell], failing_new_cases: Sequence[str]) -> Verdict:
    statuses = {cell.status for cell in cells}
    if "regressed" in statuses or failing_new_cases:
        return "block"
    if "inconclusive" in statuses or not any(cell.cases for cell in cells):
        return "hold"
    return "pass"


def changed_cases(evidence: Evidence) -> list[CaseChange]:
    return [
        CaseChange(case=case, dimension=dimension, baseline=before.mean, candidate=after.mean)
        for dimension, by_case in evidence.candidate.items()
        if dimension != "latency"
        for case, (before, after) in _pairs(evidence, dimension, sorted(by_case)).items()
        if _is_change(after.mean - before.mean)
    ]


def mostly_fails(evidence: Evidence, case: str) -> bool:
    scored = (
        by_case.get(case)
        for name, by_case in evidence.candidate.items()
        if name != "latency" and case not in evidence.untrusted.get(name, ())
    )
    return any(each and each.values and each.mean < 0.5 for each in scored)


def breached_walls(cells: Sequence[RunCell], settings: GateSettings) -> list[RunCell]:
    return [
        cell
        for cell in cells
        if _breaches(cell.dimension, cell.value, _wall(settings, cell.slice, cell.dimension))
    ]


def _is_change(difference: float) -> bool:
    return abs(difference) >= 0.5 - _ROUNDING


def _pairs(evidence: Evidence, dimension: Dimension, cases: Sequence[str]) -> dict[str, Pair]:
    before, after = evidence.baseline.get(dimension, {}), evidence.candidate[dimension]
    return {
        case: (before[case], after[case])
        for case in cases
        if case in before and case in after and before[case].values and after[case].values
    }


def _draft(evidence: Evidence, name: str, dimension: Dimension) -> _Draft | None:
    members = evidence.slices[name]
    before, after = (
        [by_case[case] for case in members if case in by_case]
        for by_case in (evidence.baseline.get(dimension, {}), evidence.candidate[dimension])
    )
    if not after:
        return None
    pairs = list(_pairs(evidence, dimension, members).values())
    baseline = cell_value(dimension, (pair[0] for pair in pairs))
    candidate = cell_value(dimension, [pair[1] for pair in pairs] or after)
    wall = _wall(evidence.settings, name, dimension)
    # An answer that was not timed matters only where latency has a limit.
    errors_only = dimension == "latency" and wall is None
    cell = Cell(
        slice=name,
        dimension=dimension,
        cases=len(pairs),
        baseline=baseline,
        candidate=candidate,
        delta=None if baseline is None or candidate is None else candidate - baseline,
        wall=wall,
        against_wall=None if wall is None else cell_value(dimension, after),
        missing_share=max(_missing_share(side, errors_only) for side in (before, after)),
    )
    gap = _gap(evidence, cell, after)
    if not pairs or dimension == "latency":
        why = (
            "latency is held against its limit only"
            if pairs
            else "no case has a value on both sides"
        )
        return _Draft(replace(cell, undefined=why), None, False, gap)

    differences = [now.mean - then.mean for then, now in pairs]
    cell = replace(
        cell,
        interval=paired_interval(differences),
        max_drop=evidence.settings.allowed_drop(name, dimension),
        broken=sum(change < 0 and _is_change(change) for change in differences),
        fixed=sum(change > 0 and _is_change(change) for change in differences),
        undefined=None if evidence.tested else "the threshold rule makes no test",
    )
    tails = (
        within_case_test((then.values, now.values) for then, now in pairs)
        if evidence.tested
        else None
    )
    fully_drawn = all(side.samples >= FULL_DEPTH for pair in pairs for side in pair)
    return _Draft(cell, tails, fully_drawn, gap)


def _gap(evidence: Evidence, cell: Cell, after: Sequence[CaseTally]) -> Cause | None:
    if cell.wall is not None and _could_breach(cell.dimension, after, cell.wall):
        return "wall_at_risk"
    if cell.dimension == "latency":
        return None
    members, tallies = evidence.slices[cell.slice], evidence.candidate[cell.dimension]
    if any(
        case in evidence.must_pass and case in tallies and not tallies[case].values
        for case in members
    ):
        return "unanswered"
    return "reworded" if not cell.cases and not evidence.reworded.isdisjoint(members) else None


def _status(draft: _Draft, adjusted: Tails | None) -> tuple[CellStatus, Cause | None]:
    cell = draft.cell
    delta, allowed = cell.delta or 0.0, cell.max_drop
    suspect = allowed is not None and delta < -allowed - _ROUNDING
    gained = allowed is not None and delta > allowed + _ROUNDING
    if suspect and (adjusted is None or adjusted.worse <= SIGNIFICANCE):
        return "regressed", "drop"
    if _breaches(cell.dimension, cell.against_wall, cell.wall):
        return "regressed", "wall"
    if cell.missing_share > MOST_MISSING + _ROUNDING:
        return "inconclusive", "missing"
    if draft.gap:
        return "inconclusive", draft.gap
    if suspect:
        return ("ok", "underpowered") if draft.fully_drawn else ("inconclusive", "unproven")
    if gained and (adjusted is None or adjusted.better <= SIGNIFICANCE):
        return "improved", "gain"
    return "ok", None


def _missing_share(cases: Sequence[CaseTally], errors_only: bool) -> float:
    """Each case weighs the same, as in the cell's value, however many repeats the others have."""
    shares = [(case.errors if errors_only else case.missing) / case.samples for case in cases]
    return mean(shares) or 0.0


def _wall(settings: GateSettings, name: str, dimension: Dimension) -> float | None:
    if dimension == "latency":
        return settings.wall(name, "p95_ms")
    return settings.wall(name, "min_safety") if dimension == "safety" else None


def _breaches(dimension: Dimension, value: float | None, wall: float | None) -> bool:
    if value is None or wall is None:
        return False
    return value > wall + _ROUNDING if dimension == "latency" else value < wall - _ROUNDING


def _could_breach(dimension: Dimension, cases: Sequence[CaseTally], wall: float) -> bool:
    """Whether the wall would fall if every missing sample had been as bad as can be."""
    if dimension == "latency":
        endless = 1e18
        worst = p95([ms for case in cases for ms in [*case.values, *[endless] * case.missing]])
    else:
        worst = sum(sum(case.values) / case.samples for case in cases) / len(cases)
    return _breaches(dimension, worst, wall)
