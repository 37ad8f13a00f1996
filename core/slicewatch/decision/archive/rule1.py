"""Rule 1: did these very cases get worse, beyond rerun noise?"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from slicewatch.decision.evidence import Evidence, Look
from slicewatch.decision.tally import CaseTally, Tallies, cell_value, even_values
from slicewatch.model.case import ALL
from slicewatch.model.gate_settings import GateSettings, Layer, Verdict
from slicewatch.model.release import Cell, CellStatus
from slicewatch.model.spec import derived
from slicewatch.stats.agreement import spearman
from slicewatch.stats.estimates import mean, p95
from slicewatch.stats.permutation import Tails, holm, slower_test, within_case_test

_SIGNIFICANCE = _MOST_MISSING = 0.05
_ROUNDING = 1e-9
_FULL_DEPTH = 20
_SMOKE_DROP, _MOST_SMOKE_ERRORS = 0.25, 0.5
_ENDLESS = 1e18
_NO_EVIDENCE = Tails(1.0, 1.0)


def decide(evidence: Evidence, layer: Layer) -> tuple[list[Cell], list[Cell], Verdict]:
    cells = _smoke_cells(evidence) if layer == "smoke" else _judged(evidence)
    statuses = {cell.status for cell in cells}
    if "regressed" in statuses or any(mostly_fails(evidence, c) for c in evidence.must_pass):
        return cells, [], "block"
    is_open = "inconclusive" in statuses or not any(cell.cases for cell in cells)
    return cells, [], "hold" if is_open else "pass"


def _smoke_cells(evidence: Evidence) -> list[Cell]:
    usual = evidence.settings
    drops = {name: max(_SMOKE_DROP, usual.allowed_drop(ALL, name)) for name in evidence.scored}
    wide = derived(GateSettings, max_drop=drops, min_safety=usual.limit(ALL, "min_safety"))
    totals = _judged(replace(evidence, slices={ALL: evidence.slices[ALL]}, settings=wide))
    first = [each for by_case in evidence.first.candidate.values() for each in by_case.values()]
    is_outage = sum(c.errors for c in first) > _MOST_SMOKE_ERRORS * sum(c.drawn for c in first)
    if is_outage or any(cell.status == "regressed" for cell in totals):
        return [*totals, *(cell for cell in _judged(evidence) if cell.slice != ALL)]
    return totals


def _judged(evidence: Evidence) -> list[Cell]:
    cells = [
        measured(evidence, name, dimension)
        for name in evidence.slices
        for dimension in evidence.now.candidate
        if tallies(evidence, evidence.now.candidate, name, dimension)
        and evidence.settings.allows_cell(name, dimension)
    ]
    limited = (cell for cell in cells if cell.max_drop is not None or cell.max_rise is not None)
    tested = [cell for cell in limited if evidence.tested and cell.cases]
    found = dict(zip(map(id, tested), proofs(evidence, tested, rerun_test), strict=True))
    return [
        replace(cell, status=_status(evidence, cell, proof), p_value=proof.worse if proof else None)
        for cell in cells
        for proof in [found.get(id(cell))]
    ]


def tallies(evidence: Evidence, side: Tallies, name: str, dimension: str) -> list[CaseTally]:
    by_case = side.get(dimension, {})
    return [by_case[case] for case in evidence.slices[name] if case in by_case]


def measured(evidence: Evidence, name: str, dimension: str) -> Cell:
    look, settings, is_latency = evidence.now, evidence.settings, dimension == "latency"
    before, after = (tallies(evidence, s, name, dimension) for s in (look.baseline, look.candidate))
    pairs = list(look.pairs(dimension, evidence.slices[name]).values())
    baseline = cell_value(dimension, (pair[0] for pair in pairs))
    candidate = cell_value(dimension, [pair[1] for pair in pairs] or after)
    wall = settings.wall(name, dimension)
    rise = settings.limit(name, "max_latency_rise") if is_latency else None
    # A latency that was not measured matters only on a side that a limit needs.
    needed = not is_latency or rise is not None
    shares = [
        mean([(case.missing if is_needed else case.errors) / case.samples for case in side]) or 0.0
        for side, is_needed in ((before, needed), (after, needed or wall is not None))
    ]
    means = (np.array([pair[side].mean for pair in pairs]).round(9) for side in (0, 1))
    is_ranked = pairs and dimension not in ("latency", "safety")
    return Cell(
        slice=name,
        dimension=dimension,
        cases=len(pairs),
        baseline=baseline,
        candidate=candidate,
        delta=None if baseline is None or candidate is None else candidate - baseline,
        max_drop=settings.allowed_drop(name, dimension) if pairs and not is_latency else None,
        max_rise=rise,
        wall=wall,
        against_wall=cell_value(dimension, after),
        missing_share=1.0 if rise is not None and dimension not in look.baseline else max(shares),
        spearman=spearman(*means) if is_ranked else None,
        min_spearman=settings.limit(name, "min_spearman"),
    )


def proofs(
    evidence: Evidence, cells: Sequence[Cell], test: Callable[[Evidence, Look, Cell], Tails]
) -> list[Tails]:
    """Holm's correction at each of two looks: the first, and full depth."""
    looks = [[test(evidence, evidence.first, cell) for cell in cells]]
    if any(evidence.redrawable):
        looks.append(
            [
                test(evidence, evidence.now, cell) if _is_redrawn(evidence, cell) else _NO_EVIDENCE
                for cell in cells
            ]
        )
    worse = zip(*(holm([tails.worse for tails in look]) for look in looks), strict=True)
    better = zip(*(holm([tails.better for tails in look]) for look in looks), strict=True)
    return [
        Tails(*(min(1.0, len(looks) * min(tail)) for tail in tails))
        for tails in zip(worse, better, strict=True)
    ]


def rerun_test(evidence: Evidence, look: Look, cell: Cell) -> Tails:
    pairs = look.pairs(cell.dimension, evidence.slices[cell.slice]).values()
    if not pairs:
        return _NO_EVIDENCE
    if cell.dimension == "latency":
        before, after = (even_values(pair[side] for pair in pairs) for side in (0, 1))
        return slower_test(list(zip(before, after, strict=True)))
    return within_case_test((then.values, now.values) for then, now in pairs)


def _is_redrawn(evidence: Evidence, cell: Cell) -> bool:
    concerned = evidence.now.candidate[cell.dimension]
    sides = evidence.now.baseline.get(cell.dimension, {}), concerned
    return all(
        by_case[case].planned >= _FULL_DEPTH
        for by_case, redrawable in zip(sides, evidence.redrawable, strict=True)
        for case in evidence.slices[cell.slice]
        if redrawable and case in concerned and case in by_case
    )


def had_every_chance(evidence: Evidence, cell: Cell) -> bool:
    pairs = evidence.now.pairs(cell.dimension, evidence.slices[cell.slice]).values()
    deep = all(before.drawn > 1 and after.drawn >= _FULL_DEPTH for before, after in pairs)
    return deep and _is_redrawn(evidence, cell)


def _status(evidence: Evidence, cell: Cell, proof: Tails | None) -> CellStatus:
    members = evidence.slices[cell.slice]
    if not evidence.untrusted.get(cell.dimension, set()).isdisjoint(members):
        return "inconclusive"
    suspect = is_past_its_limit(cell, cell.baseline, cell.candidate)
    if suspect and (proof is None or proof.worse <= _SIGNIFICANCE):
        return "regressed"
    if breaches(cell, cell.against_wall) or is_reordered(cell):
        return "regressed"
    awaits_proof = suspect and not had_every_chance(evidence, cell)
    is_scored = cell.dimension != "latency"
    reworded = is_scored and not cell.cases and not evidence.reworded.isdisjoint(members)
    is_missing = cell.missing_share > _MOST_MISSING + _ROUNDING
    if is_missing or awaits_proof or reworded or has_a_gap(evidence, cell):
        return "inconclusive"
    gained = is_past_its_limit(cell, cell.candidate, cell.baseline)
    return "improved" if gained and (proof is None or proof.better <= _SIGNIFICANCE) else "ok"


def is_past_its_limit(cell: Cell, before: float | None, after: float | None) -> bool:
    if before is None or after is None:
        return False
    if cell.max_rise is not None:
        return after > before * (1 + cell.max_rise + _ROUNDING)
    return cell.max_drop is not None and before - after > cell.max_drop + _ROUNDING


def breaches(cell: Cell, value: float | None) -> bool:
    if value is None or cell.wall is None:
        return False
    is_latency = cell.dimension == "latency"
    return value > cell.wall + _ROUNDING if is_latency else value < cell.wall - _ROUNDING


def is_reordered(cell: Cell) -> bool:
    if cell.spearman is None or cell.min_spearman is None:
        return False
    return cell.spearman < cell.min_spearman - _ROUNDING


def has_a_gap(evidence: Evidence, cell: Cell) -> bool:
    """Errors could hide a breach, or a new protected case has no score."""
    members, by_case = evidence.slices[cell.slice], evidence.now.candidate[cell.dimension]
    after = [by_case[case] for case in members if case in by_case]
    if cell.dimension == "latency":
        depth = min(case.planned for case in after) or 1
        return breaches(cell, p95([ms for case in after for ms in _slowest(case, depth)]))
    return breaches(
        cell, sum(sum(case.values) / case.samples for case in after) / len(after)
    ) or any(c in by_case and not by_case[c].values for c in evidence.must_pass & {*members})


def _slowest(case: CaseTally, depth: int) -> list[float]:
    depth = min(depth, case.samples)
    missing = round(case.missing * depth / case.samples)
    return [*case.values[: depth - missing], *[_ENDLESS] * missing]


def mostly_fails(evidence: Evidence, case: str) -> bool:
    scored = (
        by_case.get(case)
        for name, by_case in evidence.now.candidate.items()
        if name in evidence.scored and case not in evidence.untrusted.get(name, ())
    )
    return any(each and each.values and each.mean < 0.5 for each in scored)
