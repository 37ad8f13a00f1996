"""The evidence for the second decision: the candidate on the suite without its open edits.

Its answers come from its own run wherever that asked the same, and else from a run of the
removed cases. A case that neither holds counts as an error, so what is unknown can't help.
"""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from slicewatch._util.bulk import batches
from slicewatch._util.event_loop import wait_for
from slicewatch.decision import smoke
from slicewatch.decision.edits import Terms, inputs_of
from slicewatch.decision.evidence import Evidence, Scored, gather, paired_cases
from slicewatch.decision.tally import Scoresheet
from slicewatch.gate import sides
from slicewatch.judges.notices import judges_of_run
from slicewatch.model.budget import Budget, CapReached
from slicewatch.model.case import Case
from slicewatch.model.edit import Edit
from slicewatch.model.errors import InputError, NotAllowed
from slicewatch.model.gate_settings import Layer
from slicewatch.model.hashing import digest
from slicewatch.model.judge import JudgeNotice, doubted
from slicewatch.model.run import Depth, Measured, SampleKey
from slicewatch.model.scorer import Bound, ScoringContext
from slicewatch.model.suite import Suite
from slicewatch.model.transcript import without_figures
from slicewatch.providers.failures import KeyRefused
from slicewatch.providers.pacing import WaitTooLong
from slicewatch.runs.browse import suite_of
from slicewatch.runs.plan import Plan, SuiteSource
from slicewatch.runs.scores import graders_of
from slicewatch.runs.scoring import SHOWN_TO_SCORERS, Missing, missing_scores, score_again
from slicewatch.scorers.graders import Bindings, Graders
from slicewatch.scorers.judge import BoundJudge
from slicewatch.store import jobs, providers, runs, samples
from slicewatch.store.database import Store
from slicewatch.store.schema.runs import SampleRow


class OldScores:
    """What it can't score stays without a score, which the rule counts as unknown."""

    def __init__(
        self,
        store: Store,
        baseline_run: str,
        candidate_run: str,
        graders: Graders,
        doubted: Sequence[JudgeNotice],
        budget: Budget,
    ) -> None:
        self._store = store
        self._baseline, self._candidate = baseline_run, candidate_run
        self._graders = graders
        self._doubted = {notice.sha for notice in doubted}
        self._budget = budget
        self._env = providers.env(store, Path(runs.get(store, candidate_run).folder))

    def fill_in(self, run: str, cases: Collection[str]) -> None:
        missing = missing_scores(self._store, run, self._graders, cases)
        due: Missing = {}
        barred: Missing = {}
        for key, dimensions in missing.items():
            for dimension in dimensions:
                checks = self._graders.of(key[0])[dimension].checks
                can_run = all(not each.is_slow or id(each) in self._usable for each in checks)
                (due if can_run else barred).setdefault(key, []).append(dimension)
        with suppress(KeyRefused, WaitTooLong, CapReached, NotAllowed):
            if barred and run != self._baseline:
                self._take_from_equal_answers(run, barred)
            if due:
                wait_for(score_again(self._store, run, self._graders, self._env, due, self._budget))

    @cached_property
    def _usable(self) -> set[int]:
        """A baseline file names code and addresses, and none is used that the suite lacks."""
        in_use = set(map(_essence, graders_of(self._store, self._candidate).bindings.all()))
        is_ours = not runs.get(self._store, self._baseline).plan.is_foreign
        if runs.get(self._store, self._candidate).plan.is_foreign:
            return set()
        return {
            id(each.scorer)
            for each in self._graders.bindings.all()
            if not (isinstance(each.scorer, BoundJudge) and each.scorer.sha in self._doubted)
            and (is_ours or _essence(each) in in_use)
            and self._still_works(each)
        }

    def _still_works(self, bound: Bound) -> bool:
        try:
            bound.check(ScoringContext(self._env))
        except InputError:
            return False
        return True

    def _take_from_equal_answers(self, run: str, wanted: Missing) -> None:
        """An answer that the baseline gave too has the score that it had there."""
        for ids in batches(sorted({case for case, _ in wanted})):
            said = {
                (row.case_id, row.repeat): _answer(row)
                for row in samples.of_cases(self._store, self._baseline, ids)
            }
            known = {
                (said[each.case_id, each.repeat], each.dimension): each
                for each in samples.scores_of_cases(self._store, self._baseline, ids)
                if each.passed is not None
                and self._graders.made(each.case_id, each.dimension, each.ruler)
            }
            copies = [
                same._replace(run=run, repeat=row.repeat)._asdict()  # type: ignore[attr-defined]
                for row in samples.of_cases(self._store, run, ids)
                for dimension in wanted.get((row.case_id, row.repeat), ())
                if (same := known.get((_answer(row), dimension)))
            ]
            if copies:
                samples.add_scores(self._store, copies, [])


def _is_asked_alike(one: Case, other: Case) -> bool:
    return one.asks_the_same_as(other) and one.temperature == other.temperature


def _answer(row: SampleRow) -> str:
    details = row.details | {"messages": without_figures(row.details.get("messages", []))}
    shown = [details.get(name) for name in SHOWN_TO_SCORERS]
    return repr([row.case_id, row.output, row.truncated, shown])


def _essence(bound: Bound) -> str:
    """All but where its score is cut."""
    parts: tuple[dict[str, Any], ...] = bound.scorer.document(), bound.identity
    return digest([part | {"threshold": None, "negate": None} for part in parts])


class UneditedComparison:
    def __init__(
        self,
        store: Store,
        baseline_run: str,
        candidate_run: str,
        terms: Terms,
        budget: Budget,
        anchor: str | None,
    ) -> None:
        self._store = store
        self._baseline, self._candidate = baseline_run, candidate_run
        self._anchor = anchor
        self.terms = terms
        self._current = graders_of(store, candidate_run)
        judges = judges_of_run(store, candidate_run, terms.graders)
        self.doubted = doubted(judges, terms.settings.allow_uncalibrated)
        self._scores = OldScores(
            store, baseline_run, candidate_run, terms.graders, self.doubted, budget
        )

    def cases(self, layer: Layer) -> list[str]:
        suite = self.terms.suite
        return smoke.choose_cases(suite) if layer == "smoke" else list(suite.by_id)

    def answered(self, layer: Layer) -> dict[str, str]:
        """For each case that the candidate's own run answers, the id that it has there."""
        drawn = samples.cases_of(self._store, self._candidate)
        suite, old = self._current.suite, self.terms.suite.by_id
        renamed = {inputs_of(suite.by_id[case]): case for case in sorted(drawn - old.keys())}
        found = {}
        for case in self.cases(layer):
            if case in drawn and _is_asked_alike(suite.by_id[case], old[case]):
                found[case] = case
            elif (twin := renamed.get(inputs_of(old[case]))) and self._is_scored_alike(case, twin):
                found[case] = twin
        return found

    def plan_for_the_rest(self, candidate: Plan, layer: Layer) -> Plan | None:
        """It only draws. The old scorers may not be run blindly, so `evidence` applies them."""
        suite, answered = candidate.suite, self.answered(layer)
        needed = {*suite.prompt_for(candidate.spec).variables, *candidate.spec.variables()}
        if not needed <= {*suite_of(self._store, self._baseline).variables, "context"}:
            return None
        cases = tuple(
            Case(case.id, case.variables, context=case.context, temperature=case.temperature)
            for case in map(self.terms.suite.case, self.cases(layer))
            if case.id not in answered
            # A recorded row under this id answers the new wording.
            and (candidate.target.is_live or suite.by_id.get(case.id, case).asks_the_same_as(case))
        )
        if not cases:
            return None
        definition = suite.definition.with_scoring({})
        source = SuiteSource(Suite(definition, cases), candidate.source.env)
        return replace(candidate, source=source, bindings=Bindings({}), only=None, deeper={})

    def evidence(self, layer: Layer) -> Evidence:
        before = self._earlier(self._baseline, layer)
        anchor = self._earlier(self._anchor, layer) if self._anchor and layer != "smoke" else None
        after = self._candidate_side(layer)
        return gather(before, after, self.terms.settings, self.doubted, anchor)

    def _earlier(self, run: str, layer: Layer) -> Scored:
        store, graders = self._store, self.terms.graders
        # An accepted rewording has no partner.
        cases = paired_cases(graders.suite, suite_of(store, run)).intersection(self.cases(layer))
        self._scores.fill_in(run, cases)
        side = sides.side_of(store, runs.get(store, run), graders.suite, drawn_by_gate=False)
        return sides.scored(store, side, graders, cases)

    def _candidate_side(self, layer: Layer) -> Scored:
        row, graders = runs.get(self._store, self._candidate), self.terms.graders
        answered = self.answered(layer)
        same = {case: case for case, own in answered.items() if own == case}
        twins = {own: case for case, own in answered.items() if own != case}
        parts = [(self._read(row.id, graders, same), same)]
        if twins:
            parts.append((self._read(row.id, self._current, twins), twins))
        if rest := row.plan.unedited:
            asked = suite_of(self._store, rest).by_id
            extra = {
                case: case
                for case in self.cases(layer)
                if case in asked
                and case not in answered
                and asked[case].asks_the_same_as(graders.suite.by_id[case])
            }
            parts.append((self._read(rest, graders, extra), extra))
        return _joined(parts, graders, self.cases(layer))

    def _read(self, run: str, graders: Graders, cases: Collection[str]) -> Scored:
        if graders is self.terms.graders:
            self._scores.fill_in(run, cases)
        row, is_drawn = runs.get(self._store, run), bool(jobs.gate_of(self._store, run))
        side = sides.side_of(self._store, row, graders.suite, drawn_by_gate=is_drawn)
        return sides.scored(self._store, side, graders, cases)

    def _is_scored_alike(self, case: str, twin: str) -> bool:
        old, new = self.terms.graders.of(case), self._current.of(twin)
        return {n: each.sha for n, each in old.items()} == {n: each.sha for n, each in new.items()}


def with_effects(edits: Sequence[Edit], evidence: Evidence) -> list[Edit]:
    """Each edited case with its values in the dimension in which it lost most."""

    def values(case: str) -> list[tuple[float, float | None]]:
        return [
            (before.mean, after.mean if after and after.values else None)
            for dimension, by_case in evidence.now.baseline.items()
            if dimension in evidence.scored and (before := by_case.get(case)) and before.values
            for after in [evidence.now.candidate.get(dimension, {}).get(case)]
        ]

    def measured(edit: Edit) -> Edit:
        if not (edit.is_open and edit.case and (found := values(edit.case))):
            return edit
        baseline, candidate = max(found, key=lambda pair: pair[0] - (pair[1] or 0))
        return replace(edit, baseline=baseline, candidate=candidate)

    return list(map(measured, edits))


def _joined(
    parts: Sequence[tuple[Scored, Mapping[str, str]]], graders: Graders, cases: Sequence[str]
) -> Scored:
    """Each part comes with the name that its cases have in the unedited suite."""
    rows, marks, empty, overruled = [], [], set(), []
    deeper: dict[str, int] = {}
    mistakes: dict[SampleKey, str] = {}
    fields: dict[tuple[str, int, str], Mapping[str, bool]] = {}
    for part, names in parts:
        fields |= {
            (names[c], n, of): v for (c, n, of), v in part.sheet.fields.items() if c in names
        }
        rows += [row._replace(case_id=names[row.case_id]) for row in part.sheet.rows]
        marks += [mark._replace(case_id=names[mark.case_id]) for mark in part.sheet.marks]
        mistakes |= {(names[c], n): of for (c, n), of in part.sheet.mistakes.items() if c in names}
        empty |= {(names[case], repeat) for case, repeat in part.empty}
        overruled += [(names[case], n) for case, n in part.side.overruled if case in names]
        deeper |= {names[case]: n for case, n in part.side.depth.deeper.items() if case in names}
    known = {row.case_id for row in rows}
    rows += [Measured(c, 0, "error", None, None, None, None) for c in cases if c not in known]
    own = parts[0][0].side
    side = replace(own, depth=Depth(own.depth.repeats, deeper), overruled=tuple(overruled))
    sheet = Scoresheet(graders, rows, marks, mistakes, fields)
    return replace(parts[0][0], side=side, sheet=sheet, empty=empty)
