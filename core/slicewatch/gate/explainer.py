"""Which input moved a score, and by how much."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from statistics import fmean
from typing import Any

from pydantic_core import to_jsonable_python

from slicewatch.decision.evidence import paired_cases
from slicewatch.decision.smoke import choose_cases
from slicewatch.decision.tally import ROUNDING
from slicewatch.gate.combinations import UNSEEN, Crossing, cross
from slicewatch.model.budget import Budget
from slicewatch.model.case import ALL
from slicewatch.model.errors import InputError
from slicewatch.model.figures import figure
from slicewatch.model.gate_settings import GateSettings
from slicewatch.model.phrases import joined
from slicewatch.model.release import Release, Side
from slicewatch.model.run import JSON_FORMAT, UNLIMITED, Depth, OnProgress, Run
from slicewatch.runs.browse import get_run
from slicewatch.runs.estimate import Estimate, estimate
from slicewatch.runs.plan import check_repeats, create_run
from slicewatch.runs.runner import ready_to_resume, run_plainly
from slicewatch.runs.scores import graders_of, scoresheet
from slicewatch.scorers.graders import Graders
from slicewatch.stats.estimates import Interval, mean_interval
from slicewatch.stats.shapley import Combination, orders, weights
from slicewatch.store import runs
from slicewatch.store.database import Store

REPEATS = 8
_MOST_CELLS = 8

#: dimension -> case -> its mean score
Means = dict[str, dict[str, float]]


@dataclass(frozen=True, kw_only=True)
class InputEffect:
    #: One of the manifest's five, several joined by "+" if they can't be separated, or "unseen".
    input: str
    slice: str
    dimension: str
    #: In the score's own units, and negative for a loss.
    effect: float
    #: Of the whole change. None if there was none.
    share: float | None
    #: 95%, over cases. None for the dataset, whose effect is no mean of cases.
    interval: Interval | None


@dataclass(frozen=True, kw_only=True)
class Waterfall:
    """From the baseline's own score to the candidate's. The causes' effects add up to that."""

    slice: str
    dimension: str
    baseline: float
    candidate: float
    causes: tuple[InputEffect, ...]


@dataclass(frozen=True, kw_only=True)
class Explanation:
    release: str
    headline: str
    cells: tuple[Waterfall, ...]
    #: Among them, what can't be separated.
    notes: tuple[str, ...]
    runs: tuple[str, ...]

    @property
    def causes(self) -> list[InputEffect]:
        return [cause for cell in self.cells for cause in cell.causes]

    def to_dict(self) -> dict[str, Any]:
        causes = list(map(asdict, self.causes))
        return {"format": JSON_FORMAT, **to_jsonable_python(asdict(self) | {"causes": causes})}


@dataclass
class Explainer:
    store: Store
    release: Release
    repeats: int | None = None

    def __post_init__(self) -> None:
        check_repeats(self.repeats)
        if self.release.release is None:
            raise InputError("Only a recorded release can be explained. Record it first.")
        sides = self.release.baseline, self.release.candidate
        for side in sides:
            runs.with_answers(self.store, side.run)
        self._old, self._new = (graders_of(self.store, side.run) for side in sides)
        self._paired = paired_cases(self._new.suite, self._old.suite)
        own = set(self._old.suite.by_id)
        if self.release.layer == "smoke":
            own = self._paired = self._paired.intersection(choose_cases(self._new.suite))
        self._own = self._means(sides[0], self._old, own)
        self._before = self._means(sides[0], self._new, self._paired)
        self._after = self._means(sides[1], self._new, set(self._new.suite.by_id))

    @cached_property
    def crossing(self) -> Crossing:
        cases = {case for cell in self._cells for case in self._common(*cell)}
        old, new = (
            runs.get(self.store, s.run) for s in (self.release.baseline, self.release.candidate)
        )
        return cross(self.store, old, new, sorted(cases), self.repeats or REPEATS)

    def started(self) -> dict[Combination, Run]:
        """The crossed runs that there already are."""
        return {
            frozenset(row.plan.new): get_run(self.store, row.id)
            for row in runs.explaining(self.store, str(self.release.release))
            if self.repeats in (None, row.plan.asked_repeats)
        }

    @property
    def is_ready(self) -> bool:
        done = {step for step, run in self.started().items() if run.status == "finished"}
        return self.crossing.plans.keys() <= done

    @property
    def cost(self) -> Estimate:
        done = {step for step, run in self.started().items() if run.status == "finished"}
        due = (plan for step, plan in self.crossing.plans.items() if step not in done)
        return sum((estimate(self.store, plan) for plan in due), Estimate())

    def run(self, budget: Budget, on_progress: OnProgress) -> Explanation:
        """Draws the crossed runs that are missing or unfinished."""
        self.cost.check_against(budget)
        started = self.started()
        due = {step: plan for step, plan in self.crossing.plans.items() if step not in started}
        for plan in due.values():
            plan.check()
        of, repeats = self.release.release, self.repeats or REPEATS
        for step, plan in due.items():
            new = create_run(
                self.store, plan, "explain", new=sorted(step), explains=of, asked_repeats=repeats
            )
            run_plainly(self.store, new, plan, budget, on_progress)
        for run in (each.run for each in started.values() if each.status != "finished"):
            run_plainly(self.store, run, ready_to_resume(self.store, run), budget, on_progress)
        return self.explanation()

    def explanation(self) -> Explanation:
        """Makes no call, so the crossed runs must have finished."""
        crossed = {s: run for s, run in self.started().items() if s in self.crossing.plans}
        inputs = self.crossing.inputs
        values = {frozenset(): self._before, frozenset(inputs): self._after}
        for step, run in crossed.items():
            side = Side(run=run.run, target="", manifest=run.manifest, depth=Depth(UNLIMITED))
            values[step] = self._means(side, self._new, self._paired)
        cells = [self._waterfall(name, dimension, values) for name, dimension in self._cells]
        return Explanation(
            release=str(self.release.release),
            headline=_headline(cells),
            cells=tuple(cells),
            notes=tuple(self._notes(cells, list(crossed.values()))),
            runs=tuple(run.run for run in crossed.values()),
        )

    @cached_property
    def _cells(self) -> list[tuple[str, str]]:
        """Those that regressed, or fell too far from the baseline's own score. Worst first."""
        settings = GateSettings.model_validate(self.release.settings)
        regressed = {(c.slice, c.dimension) for c in self.release.cells if c.status == "regressed"}
        changes = {
            (name, dimension): ends[1] - ends[0]
            for name in self._new.suite.slices
            for dimension in self._new.suite.definition.dimensions
            if (ends := self._ends(name, dimension))
        }
        ranked = sorted(changes, key=lambda cell: (cell not in regressed, round(changes[cell], 9)))
        gated = {(c.slice, c.dimension): c.delta or 0 for c in self.release.cells}
        # A fall that the gate saw and took for noise needs no calls spent on it.
        fallen = [
            cell
            for cell in ranked
            if cell in regressed
            or changes[cell] - gated.get(cell, 0) * bool(regressed)
            < -settings.allowed_drop(*cell) - ROUNDING
        ]
        # The total falls with any slice, and explaining it would take every case.
        sliced = {dimension for name, dimension in fallen if name != ALL}
        fallen = [cell for cell in fallen if cell[0] != ALL or cell[1] not in sliced]
        return fallen[:_MOST_CELLS] or [cell for cell in ranked if cell[0] == ALL][:1]

    def _ends(self, name: str, dimension: str) -> tuple[float, float] | None:
        sides = (self._own, self._old), (self._after, self._new)
        old, new = (
            [by_case[case] for case in graders.suite.slices.get(name, ()) if case in by_case]
            for by_case, graders in (
                (means.get(dimension, {}), graders) for means, graders in sides
            )
        )
        return (fmean(old), fmean(new)) if old and new else None

    def _common(self, name: str, dimension: str, *others: Means) -> list[str]:
        sides = [
            each.get(dimension, {}) for each in (self._own, self._before, self._after, *others)
        ]
        members = self._new.suite.slices.get(name, ())
        return [case for case in members if all(case in side for side in sides)]

    def _waterfall(
        self, name: str, dimension: str, values: Mapping[Combination, Means]
    ) -> Waterfall:
        start, end = self._ends(name, dimension) or (0, 0)
        common = self._common(name, dimension, *values.values())
        by_case: dict[str, list[float]] = {}
        for position, case in enumerate(common):
            rescored = self._before[dimension][case] - self._own[dimension][case]
            if cause := self._grader_cause(case):
                by_case.setdefault(cause, [0.0] * len(common))[position] = rescored
        for cause, weighted in weights(orders(self.crossing.inputs, values)).items():
            by_case[cause] = [
                sum(weight * values[step][dimension][case] for step, weight in weighted.items())
                for case in common
            ]
        effects = {cause: fmean(each) for cause, each in by_case.items() if each}
        rest = end - start - sum(effects.values())
        if "dataset" in self.release.moved:
            effects = {"dataset": effects.pop("dataset", 0) + rest} | effects
        elif abs(rest) > ROUNDING:
            effects["errors"] = rest
        causes = (
            InputEffect(
                input=cause,
                slice=name,
                dimension=dimension,
                effect=effect,
                share=effect / (end - start) if abs(end - start) > ROUNDING else None,
                interval=None if cause == "dataset" else mean_interval(by_case.get(cause, ())),
            )
            for cause, effect in effects.items()
        )
        return Waterfall(
            slice=name, dimension=dimension, baseline=start, candidate=end, causes=tuple(causes)
        )

    def _grader_cause(self, case: str) -> str | None:
        """What makes the baseline's stored answers to a case score otherwise now."""
        then, now = self._old.suite.by_id[case], self._new.suite.by_id[case]
        edited = (then.expected, then.rubric, then.expectations) != (
            now.expected,
            now.rubric,
            now.expectations,
        )
        if "judge" in self.release.moved:
            return "judge+dataset" if edited else "judge"
        return "dataset" if "dataset" in self.release.moved else None

    def _means(self, side: Side, graders: Graders, cases: set[str]) -> Means:
        sheet = scoresheet(self.store, side.run, graders, cases)
        return {
            dimension: {case: each.mean for case, each in by_case.items() if each.values}
            for dimension, by_case in sheet.tally(side.depth, set(side.overruled)).items()
        }

    def _notes(self, cells: list[Waterfall], crossed: list[Run]) -> Iterator[str]:
        yield from self.crossing.notes
        causes = {cause.input for cell in cells for cause in cell.causes}
        if "judge+dataset" in causes:
            yield "Where an expected answer was edited too, judge and dataset can't be separated."
        if "judge" in causes:
            yield "The judge's effect is how differently the two score the baseline's answers."
        if UNSEEN in causes:
            yield (
                'The model, prompt and retrieval did not move, so "unseen" is rerun noise or a '
                "change behind the same name."
            )
        if "errors" in causes or any(run.errors or run.unscored for run in crossed):
            yield "Cases without a score in every run are left out of the inputs' effects."
        regressed = {cell.dimension for cell in self.release.cells if cell.status == "regressed"}
        for name in sorted(regressed.difference(self._new.suite.definition.dimensions)):
            yield f"{name.capitalize()} is not explained: only scores are shared among the inputs."


def _headline(cells: list[Waterfall]) -> str:
    if not cells:
        return "No slice has a score in both runs, so there is nothing to explain."
    cell = cells[0]
    then, now = (figure("task", each) for each in (cell.baseline, cell.candidate))
    span = f"{cell.dimension} on {cell.slice} went from {then} to {now}"
    main = min(cell.causes, key=lambda cause: cause.effect, default=None)
    if main is None or main.share is None or main.effect >= 0 or cell.candidate > cell.baseline:
        return f"No drop to explain: {span}."
    if main.input in (UNSEEN, "errors"):
        return f"No input that moved explains it: {span}."
    names = main.input.split("+")
    verb = "explain" if len(names) > 1 or names == ["tools"] else "explains"
    return f"The {joined(names)} {verb} {main.share:.0%} of the drop: {span}."
