"""Rule 2: did a slice fall by more than rerun noise and this change's own churn explain?"""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean

from slicewatch.decision.archive import rule1
from slicewatch.decision.evidence import Evidence, Look, Pair
from slicewatch.decision.tally import CaseTally, Tallies, cell_value, mean_usage
from slicewatch.model.case import ALL
from slicewatch.model.dimensions import in_order
from slicewatch.model.gate_settings import GateSettings, Layer, Verdict
from slicewatch.model.release import Cell, CellStatus
from slicewatch.model.spec import derived
from slicewatch.stats.churn import Churn, Move, Sums
from slicewatch.stats.permutation import Tails, dearer_test, within_case_test

_SIGNIFICANCE = _MOST_MISSING = _MOST_MORE_EMPTY = 0.05
_ROUNDING = 1e-9
_TWO_LOOKS, _DOUBLING = (8, 20), (1, 2, 4, 8, 16)
_SETTLING_DEPTH, _HOPELESS, _STRICTER_BEFORE_THE_END = 4, 0.1, 10
_FEWEST_OUTSIDE = 100
_SMOKE_DROP, _MOST_SMOKE_ERRORS = 0.25, 0.5
_ENDLESS = 1e12
_MEASURED, _RATIOS = ("latency", "cost", "tokens"), ("cost", "tokens")


def decide(evidence: Evidence, layer: Layer) -> tuple[list[Cell], list[Cell], Verdict]:
    cells = _smoke_cells(evidence) if layer == "smoke" else _examined(evidence)
    anchor, creep = evidence.anchor, []
    if anchor and layer != "smoke" and not anchor.other_user:
        anchor = replace(anchor, settings=_with_drops_alone(anchor.settings))
        creep = [c for c, is_due in _judged(anchor, _allowances(anchor)) if _creeps(c, is_due)]
    statuses = {cell.status for cell in cells}
    protected = {
        _protected_verdict(evidence, case, dimension)
        for case in (() if evidence.other_user else evidence.protected)
        for dimension in evidence.scored
        if case not in evidence.untrusted.get(dimension, ())
    }
    fails = any(rule1.mostly_fails(evidence, case) for case in evidence.must_pass)
    if "regressed" in statuses or fails or "block" in protected:
        return cells, creep, "block"
    is_open = "inconclusive" in statuses or "hold" in protected or creep or _fell_silent(evidence)
    is_empty = not evidence.scored or not any(cell.cases for cell in cells)
    return cells, creep, "hold" if is_open or is_empty else "pass"


def _smoke_cells(evidence: Evidence) -> list[Cell]:
    usual = evidence.settings
    wide = derived(
        GateSettings,
        max_drop={n: max(_SMOKE_DROP, usual.allowed_drop(ALL, n)) for n in evidence.scored},
        rule=usual.rule,
        churn=usual.on_churn(ALL),
        min_safety=usual.limit(ALL, "min_safety"),
    )
    totals = _examined(replace(evidence, slices={ALL: evidence.slices[ALL]}, settings=wide))
    first = [each for by_case in evidence.first.candidate.values() for each in by_case.values()]
    is_outage = sum(c.errors for c in first) > _MOST_SMOKE_ERRORS * sum(c.drawn for c in first)
    if is_outage or any(cell.status == "regressed" for cell in totals):
        return [*totals, *(cell for cell in _examined(evidence) if cell.slice != ALL)]
    return totals


def _examined(evidence: Evidence) -> list[Cell]:
    allowances, now = _allowances(evidence), _filled(evidence.now)
    cells = [cell for cell, _ in _judged(evidence, allowances)]
    if now is not evidence.now:
        worst = replace(evidence, now=now, first=_filled(evidence.first))
        known = {(cell.slice, cell.dimension): cell for cell in cells}
        cells = [_beside(evidence, known, feared) for feared, _ in _judged(worst, allowances)]
    blind = {
        dimension
        for dimension, by_case in evidence.now.baseline.items()
        if dimension in evidence.scored and not any(map(_has_merit, by_case.values()))
    }
    found = []
    for cell in cells:
        if evidence.other_user:
            cell = replace(cell, status="inconclusive")
        elif cell.cause != "untrusted" and _old_cases_breach(evidence, cell):
            cell = replace(cell, status="regressed")
        elif cell.dimension in blind and cell.cases and cell.status in ("ok", "improved"):
            cell = replace(cell, status="inconclusive")
        found.append(cell)
    return found


def _beside(evidence: Evidence, known: Mapping[tuple[str, str], Cell], feared: Cell) -> Cell:
    """The cell, held if it would stop the release had its missing answers failed."""
    if (cell := known.get((feared.slice, feared.dimension))) is None:
        before = rule1.tallies(evidence, evidence.now.baseline, feared.slice, feared.dimension)
        baseline = cell_value(feared.dimension, before) if before else feared.baseline
        cell = replace(feared, cases=0, baseline=baseline, candidate=None, delta=None, p_value=None)
        cell = replace(cell, status="ok", cause=None)
    would_stop = feared.cause in ("drop", "unproven", "churn") and feared.status != "ok"
    lost = feared.cases != cell.cases and feared.max_drop is not None and _is_suspect(feared)
    is_clear = cell.status in ("ok", "improved")
    return replace(cell, status="inconclusive") if is_clear and (would_stop or lost) else cell


@dataclass(frozen=True)
class _Allowance:
    """The churn of one dimension."""

    evidence: Evidence
    dimension: str

    def of(self, cell: Cell | None) -> Churn:
        """Measured outside the cell, where that leaves enough cases."""
        outside = len(self._pairs) - cell.cases if cell else 0
        inside = {*self.evidence.slices[cell.slice]} if cell and outside >= _FEWEST_OUTSIDE else ()
        rises = (m.change for case, m in self._moves.items() if m.change > 0 and case not in inside)
        sums = Sums.of(self._moves.values()).without(
            Sums.of(self._moves[case] for case in inside if case in self._moves)
        )
        cases = outside if inside else len(self._pairs)
        return sums.churn(cases, max(rises, default=0.0), graded=self._is_graded)

    @cached_property
    def includes_noise(self) -> bool:
        return not self.evidence.tested or any(
            2 * sum(pair[side].drawn == 1 for pair in self._pairs.values()) > len(self._pairs)
            for side, redrawable in enumerate(self.evidence.redrawable)
            if not redrawable
        )

    @cached_property
    def awaits_a_draw(self) -> bool:
        best_to_fix = 1 - _ROUNDING if self._is_graded else 0.5 + _ROUNDING
        if self.includes_noise or all(then.mean > best_to_fix for then, _ in self._pairs.values()):
            return False
        sides = [at for at, redrawable in enumerate(self.evidence.redrawable) if redrawable]
        return any(
            p[side].planned < _SETTLING_DEPTH for p in self._pairs.values() for side in sides
        )

    @cached_property
    def _pairs(self) -> Mapping[str, Pair]:
        look, counted = self.evidence.now, set(self.evidence.slices.get(ALL, ()))
        cases = [case for case in look.candidate.get(self.dimension, {}) if case in counted]
        return look.pairs(self.dimension, cases)

    @cached_property
    def _moves(self) -> dict[str, Move]:
        moved = ((case, pair) for case, pair in self._pairs.items() if pair[0].mean != pair[1].mean)
        return {case: Move.between(then.values, now.values) for case, (then, now) in moved}

    @cached_property
    def _is_graded(self) -> bool:
        return any(set(side.values) - {0.0, 1.0} for pair in self._pairs.values() for side in pair)


def _allowances(evidence: Evidence) -> dict[str, _Allowance]:
    names = evidence.scored if evidence.settings.rule == "test" else ()
    return {name: _Allowance(evidence, name) for name in names if name != "safety"}


def _judged(evidence: Evidence, allowances: Mapping[str, _Allowance]) -> list[tuple[Cell, bool]]:
    """Each cell, and whether a redraw of it is still due."""
    cells = [
        _measured(evidence, name, dimension)
        for name in evidence.slices
        for dimension in evidence.now.candidate
        if rule1.tallies(evidence, evidence.now.candidate, name, dimension)
        and (dimension not in _RATIOS or evidence.settings.has_limit(name, dimension))
    ]
    tested, classes = list(filter(_has_test, cells)), _classes(evidence)
    family = len(tested) + len(classes)
    rerun = _adjusted(evidence, tested, {}, family)
    churns = {
        id(cell): allowance.of(cell)
        for cell in tested
        if (allowance := allowances.get(cell.dimension))
        and (not allowance.awaits_a_draw or (_is_proven(rerun[id(cell)]) and _is_suspect(cell)))
    }
    both = _adjusted(evidence, tested, churns, family) if any(churns.values()) else rerun
    judged = []
    for cell in cells:
        plain, churn = rerun.get(id(cell)), churns.get(id(cell), Churn())
        proofs: tuple[Tails | None, ...] = plain, plain, None
        if flips := churn.flips(cell.cases):
            alone = flips.tails((cell.delta or 0) * cell.cases).times(family)
            other = alone if allowances[cell.dimension].includes_noise else both[id(cell)] or alone
            if plain:
                other = Tails(max(plain.worse, other.worse), max(plain.better, other.better))
            proofs = plain, other, alone
        judged.append(_status(evidence, cell, allowances.get(cell.dimension), churn, *proofs))
    of_classes = allowances.get(evidence.label_dimension or "")
    return [*judged, *(_precision(evidence, *each, of_classes, family) for each in classes.items())]


def _measured(evidence: Evidence, name: str, dimension: str) -> Cell:
    if dimension not in _RATIOS:
        return rule1.measured(evidence, name, dimension)
    cell, look = rule1.measured(evidence, name, dimension), evidence.now
    sides = [rule1.tallies(evidence, s, name, dimension) for s in (look.baseline, look.candidate)]
    counted = [
        [each is None for each in usage[:2]] if any(each is not None for each in usage) else []
        for usage in (mean_usage([case.usage for case in side]) for side in sides)
    ]
    is_partial = dimension == "tokens" and sides[0] and counted[0] != counted[1]
    return replace(
        cell,
        max_drop=None,
        max_rise=evidence.settings.limit(name, f"max_{dimension}_rise"),
        missing_share=1.0 if is_partial or dimension not in look.baseline else cell.missing_share,
        spearman=None,
    )


def _has_test(cell: Cell) -> bool:
    return cell.cases > 0 and (cell.max_drop is not None or cell.max_rise is not None)


def _is_suspect(cell: Cell) -> bool:
    return rule1.is_past_its_limit(cell, cell.baseline, cell.candidate)


def _is_proven(tails: Tails | None) -> bool:
    return tails is None or tails.worse <= _SIGNIFICANCE


def _depths(evidence: Evidence) -> tuple[int, ...]:
    return _DOUBLING if evidence.auto and any(evidence.redrawable) else _TWO_LOOKS


def _adjusted(
    evidence: Evidence, cells: Sequence[Cell], churns: Mapping[int, Churn], family: int
) -> dict[int, Tails | None]:
    def test(evidence: Evidence, look: Look, cell: Cell) -> Tails:
        return _test(evidence, look, cell, churns.get(id(cell), Churn()))

    if not evidence.tested:
        return dict.fromkeys(map(id, cells))
    if _depths(evidence) is _DOUBLING:
        early = (_least_drawn(evidence, c.slice, c.dimension) < _DOUBLING[-1] for c in cells)
        found = [
            test(evidence, evidence.now, cell).times(
                len(cells) * _STRICTER_BEFORE_THE_END**is_early
            )
            for cell, is_early in zip(cells, early, strict=True)
        ]
    else:
        found = rule1.proofs(evidence, cells, test)
    return {id(c): each.times(family / len(cells)) for c, each in zip(cells, found, strict=True)}


def _test(evidence: Evidence, look: Look, cell: Cell, churn: Churn) -> Tails:
    pairs = look.pairs(cell.dimension, evidence.slices[cell.slice]).values()
    values = [(then.values, now.values) for then, now in pairs]
    if values and cell.dimension in _RATIOS:
        return dearer_test(values)
    if values and churn:
        return within_case_test(values, churn.flips(len(values)))
    return rule1.rerun_test(evidence, look, cell)


def _least_drawn(evidence: Evidence, name: str, dimension: str) -> int:
    concerned = evidence.now.candidate[dimension]
    sides = evidence.now.baseline.get(dimension, {}), concerned
    return min(
        (
            by_case[case].planned
            for by_case, redrawable in zip(sides, evidence.redrawable, strict=True)
            for case in (evidence.slices[name] if redrawable else ())
            if case in concerned and case in by_case
        ),
        default=_TWO_LOOKS[-1],
    )


def _status(
    evidence: Evidence,
    cell: Cell,
    allowance: _Allowance | None,
    churn: Churn,
    *proofs: Tails | None,
) -> tuple[Cell, bool]:
    rerun, overall, flips = proofs
    on_churn = evidence.settings.on_churn(cell.slice) if allowance else "block"
    deciding, suspect = rerun if on_churn == "block" else overall, _is_suspect(cell)
    proven, reached = (
        suspect and _is_proven(deciding),
        _least_drawn(evidence, cell.slice, cell.dimension),
    )
    is_last_word = bool(allowance and allowance.includes_noise) or not any(evidence.redrawable)
    is_real = _is_proven(rerun) or (is_last_word and not _is_proven(flips))
    within_churn = suspect and bool(churn) and not _is_proven(overall) and is_real
    is_allowed_for = within_churn and on_churn != "block"
    awaits_churn = bool(allowance and on_churn != "block" and allowance.awaits_a_draw)

    def is_hopeless() -> bool:
        counts = (is_allowed_for or on_churn == "allow") and not awaits_churn
        tails = _test(evidence, evidence.now, cell, churn if counts else Churn())
        return reached >= _SETTLING_DEPTH and tails.worse > _HOPELESS

    if not (evidence.tested and _has_test(cell)):
        in_play = False
    elif is_last_word and suspect and not proven:
        in_play = not is_allowed_for and not rule1.had_every_chance(evidence, cell)
    elif _depths(evidence) is _TWO_LOOKS:
        in_play = suspect and not (proven or (is_allowed_for and is_hopeless()))
        in_play = in_play and not rule1.had_every_chance(evidence, cell)
    elif reached >= _DOUBLING[-1] or (reached >= _SETTLING_DEPTH and (proven or is_hopeless())):
        in_play = False
    elif cell.max_drop is None or cell.delta is None:
        in_play = suspect
    else:
        margin = math.sqrt(cell.max_drop / (cell.cases * reached))
        in_play = -cell.delta > cell.max_drop - margin + _ROUNDING
    awaits_churn = awaits_churn and suspect and _is_proven(rerun)
    has_gained = rule1.is_past_its_limit(cell, cell.candidate, cell.baseline)
    doubted = evidence.untrusted.get(cell.dimension, frozenset())
    checks: list[tuple[object, CellStatus, str]] = [
        (not doubted.isdisjoint(evidence.slices[cell.slice]), "inconclusive", "untrusted"),
        (proven, "regressed", "drop"),
        (rule1.breaches(cell, cell.against_wall) or rule1.is_reordered(cell), "regressed", "wall"),
        (cell.missing_share > _MOST_MISSING + _ROUNDING, "inconclusive", "missing"),
        (awaits_churn, "inconclusive", "unproven"),
        (in_play and (suspect or (cell.delta or 0) < -_ROUNDING), "inconclusive", "unproven"),
        (cell.dimension not in _RATIOS and rule1.has_a_gap(evidence, cell), "inconclusive", "gap"),
        (within_churn, "ok" if on_churn == "allow" else "inconclusive", "churn"),
        (has_gained and (not deciding or deciding.better <= _SIGNIFICANCE), "improved", "gain"),
    ]
    status, cause = next((each[1:] for each in checks if each[0]), ("ok", ""))
    is_due = awaits_churn or (in_play and reached < _depths(evidence)[-1])
    p_value = deciding.worse if deciding else None
    return replace(cell, status=status, cause=cause, p_value=p_value), is_due


def _with_drops_alone(settings: GateSettings) -> GateSettings:
    """Only scores were held to the anchor."""
    unset = dict.fromkeys(("max_latency_rise", "max_cost_rise", "max_tokens_rise", "min_spearman"))
    slices = {name: own.model_copy(update=unset) for name, own in settings.slices.items()}
    return settings.model_copy(update=unset | {"slices": slices})


def _creeps(cell: Cell, is_due: bool) -> bool:
    if cell.cause == "unproven":
        return cell.max_drop is not None and is_due and _is_suspect(cell)
    return cell.max_drop is not None and cell.cause in ("drop", "churn") and cell.status != "ok"


def _classes(evidence: Evidence) -> dict[str, list[tuple[str, Pair]]]:
    """For each class, the cases that are of it or were taken for it, each with its own class."""
    found = defaultdict(list)
    pairs = evidence.now.pairs(evidence.label_dimension or "", list(evidence.classes))
    for case, pair in pairs.items():
        for name in {(own := evidence.classes[case]), *pair[0].mistakes, *pair[1].mistakes}:
            found[name].append((own, pair))
    return {name: found[name] for name in sorted(found) if f"label={name}" in evidence.slices}


def _precision(
    evidence: Evidence,
    name: str,
    cases: Sequence[tuple[str, Pair]],
    allowance: _Allowance | None,
    family: int,
) -> tuple[Cell, bool]:
    def times(own: str, case: CaseTally) -> int:
        return case.passed if own == name else case.mistakes.count(name)

    shares = [[(own, times(own, p[at]) / len(p[at].values)) for own, p in cases] for at in (0, 1)]
    right = [sum(share for own, share in side if own == name) for side in shares]
    answered = [sum(share for _, share in side) for side in shares]
    before, after = (r / a if a else None for r, a in zip(right, answered, strict=True))
    cell = Cell(
        slice=f"label={name}",
        dimension="precision",
        cases=len(cases) if all(answered) else 0,
        baseline=before,
        candidate=after,
        delta=None if before is None or after is None else after - before,
        max_drop=evidence.settings.allowed_drop(f"label={name}", "precision"),
    )
    if not cell.cases:
        return cell, False

    def scores(own: str, case: CaseTally) -> list[float]:
        taken, pooled = times(own, case), sum(right) / sum(answered)
        return [float(own == name)] * taken + [pooled] * (len(case.values) - taken)

    values = [(scores(own, then), scores(own, now)) for own, (then, now) in cases]
    on_churn, can_redraw = evidence.settings.on_churn(cell.slice), any(evidence.redrawable)
    alone, swapped = within_case_test(values) if evidence.tested else None, None
    rerun = alone and alone.times(family * (len(_depths(evidence)) + 1 if can_redraw else 1))
    if allowance and allowance.of(None).variance and on_churn != "block":
        swapped = within_case_test(([fmean(b)], [fmean(c)]) for b, c in values).times(family)
    deciding = [each for each in (rerun, swapped) if each]
    cell = replace(cell, p_value=max((each.worse for each in deciding), default=None))
    if not _is_suspect(cell):
        has_gained = rule1.is_past_its_limit(cell, after, before)
        is_better = has_gained and all(each.better <= _SIGNIFICANCE for each in deciding)
        return replace(cell, status="improved" if is_better else "ok"), False
    if all(map(_is_proven, deciding)):
        return replace(cell, status="regressed", cause="drop"), False
    if not _is_proven(swapped) and (_is_proven(rerun) or not can_redraw):
        status: CellStatus = "ok" if on_churn == "allow" else "inconclusive"
        return replace(cell, status=status, cause="churn"), False
    reached = _least_drawn(evidence, ALL, str(evidence.label_dimension))
    is_due = bool(alone and alone.worse * family <= 0.5) and reached < _depths(evidence)[-1]
    if is_due or not can_redraw:
        return replace(cell, status="inconclusive", cause="unproven"), is_due
    return cell, False


def _filled(look: Look) -> Look:
    """With a failure for each answer that the candidate lacks."""
    filled: Tallies = {}
    for dimension in in_order([*look.baseline, *look.candidate]):
        own = dict(look.candidate.get(dimension, {}))
        for case, before in look.baseline.get(dimension, {}).items():
            drawn, planned = look.drawn.get(case, (0, 0))
            after = own.get(case) or CaseTally(drawn=drawn, planned=planned)
            due = max(after.samples, round(after.drawn * before.samples / before.drawn))
            failures = [0.0] * (due - len(after.values))
            if dimension in _MEASURED:
                failures = [_ENDLESS] * after.errors * (dimension == "latency")
            if before.values and failures:
                values = [*after.values, *failures]
                samples = max(after.samples, len(values))
                own[case] = replace(after, values=values, samples=samples, errors=0)
        filled |= {dimension: own} if own else {}
    return look if filled == look.candidate else Look(look.baseline, filled, look.drawn)


def _has_merit(case: CaseTally) -> bool:
    is_graded = sum(case.values) != case.passed
    return bool(case.values) and (is_graded or 2 * case.passed >= len(case.values))


def _old_cases_breach(evidence: Evidence, cell: Cell) -> bool:
    if not (cell.cases and rule1.breaches(cell, cell.candidate)):
        return False
    before, after = (s[cell.dimension] for s in (evidence.now.baseline, evidence.now.candidate))
    return any(case in after and case not in before for case in evidence.slices[cell.slice])


def _protected_verdict(evidence: Evidence, case: str, dimension: str) -> Verdict:
    look = evidence.now
    before, after = (
        side.get(dimension, {}).get(case, CaseTally()) for side in (look.baseline, look.candidate)
    )
    passed_before = bool(before.values) and 2 * before.passed > len(before.values)
    fails = bool(after.values) and 2 * after.passed < len(after.values)
    if passed_before and fails:
        awaits_redraw = evidence.redrawable[1] and look.drawn[case][1] < _depths(evidence)[-1]
        return "hold" if awaits_redraw else "block"
    due = look.drawn[case][0] if 2 * before.passed > before.drawn else after.samples
    is_new = case in evidence.must_pass and after.missing > 0
    could_fail = 2 * after.passed < due if passed_before else is_new and 2 * sum(after.values) < due
    may_have_passed = 2 * (before.passed + before.missing) > before.samples
    is_open = (due and not after.values) or could_fail or (fails and may_have_passed)
    return "hold" if is_open else "pass"


def _fell_silent(evidence: Evidence) -> bool:
    for name, members in evidence.slices.items():
        if cases := [evidence.empty[case] for case in members if case in evidence.empty]:
            then, now = (fmean(fmean(case[side]) for case in cases) for side in (0, 1))
            p_value = within_case_test(cases).better * len(evidence.slices)
            is_plain = name == ALL or not evidence.tested or p_value <= _SIGNIFICANCE
            if now - then > _MOST_MORE_EMPTY + _ROUNDING and is_plain:
                return True
    return False
