"""Pinning an edited suite takes over the last pin's answers, if the target still agrees."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from slicewatch.decision.evidence import Look
from slicewatch.model.budget import Budget
from slicewatch.model.hashing import SYSTEM_PARTS, digest, moved_between
from slicewatch.model.run import UNLIMITED, Depth, SampleKey
from slicewatch.runs import scoring
from slicewatch.runs.plan import Plan
from slicewatch.runs.runner import copy_answers, unchanged_cases
from slicewatch.runs.scores import graders_of, scoresheet
from slicewatch.stats.permutation import within_case_test
from slicewatch.store import releases, runs, samples
from slicewatch.store.database import Store

_FEWEST_PROBED, _MOST_PROBED = 10, 100
#: One case is probed for this many answers that are taken over.
_ANSWERS_A_PROBE = 64
_LEVEL = 0.01


@dataclass(frozen=True)
class TopUp:
    #: The pinned run, and the answers that it has to cases which still ask the same.
    source: str
    answers: frozenset[SampleKey]

    @property
    def cases(self) -> set[str]:
        return {case for case, _ in self.answers}

    @property
    def probe(self) -> list[str]:
        """The cases to ask again. Each pin has others, so that no change hides for long."""
        size = max(_FEWEST_PROBED, min(_MOST_PROBED, len(self.answers) // _ANSWERS_A_PROBE))
        return sorted(self.cases, key=lambda case: digest([self.source, case]))[:size]

    def copy(self, store: Store, run: str, depth: int) -> None:
        copy_answers(store, self.source, run, sorted(self.cases), lambda each: each.repeat < depth)

    def agrees(self, store: Store, run: str, plan: Plan, budget: Budget) -> bool:
        """Whether the answers that `run` has so far could have come from the pin."""
        if samples.reused_from(store, run, self.source):  # it agreed before it was interrupted
            return True
        then, now = (
            {model for model, _ in samples.served_by(store, r)} for r in (self.source, run)
        )
        if then - {None} != now - {None}:
            return False
        graders, cases = (
            graders_of(store, run),
            self.cases & {c for c, _ in samples.keys(store, run)},
        )
        scoring.score_with(store, self.source, graders, cases, plan.source.env.folder, budget)
        sheets = (scoresheet(store, each, graders, cases) for each in (self.source, run))
        pinned, drawn = (sheet.tally(Depth(UNLIMITED)) for sheet in sheets)
        look = Look(pinned, drawn)
        paired = [look.pairs(name, sorted(cases)) for name in plan.suite.definition.dimensions]
        if 2 * len(set[str]().union(*paired)) <= len(self.probe):
            return False
        return all(
            _are_alike([(a.values, b.values) for a, b in pairs.values()], plan.spec.deterministic)
            for pairs in paired
        )


def offered(store: Store | None, plan: Plan, reuse: bool | None = None) -> TopUp | None:
    """Pinning a suite that was not edited is a wish for fresh answers, unless `reuse` is true."""
    pinned = store and releases.pinned_run(store, plan.suite.name)
    if store is None or not pinned or reuse is False or not plan.target.is_live:
        return None
    source = runs.get(store, pinned)
    moved = set(moved_between(source.manifest, plan.manifest))
    if source.plan.imported or not moved.isdisjoint(SYSTEM_PARTS) or not (moved or reuse):
        return None
    if source.plan.user != plan.user_sha:
        return None
    cases, errors = (
        set(unchanged_cases(store, plan.suite, source)),
        samples.keys(store, pinned, "error"),
    )
    answers = frozenset(key for key in samples.keys(store, pinned) if key[0] in cases) - {*errors}
    return TopUp(pinned, answers) if answers else None


def _are_alike(cases: Sequence[tuple[Sequence[float], Sequence[float]]], exactly: bool) -> bool:
    """Neither better nor worse on the whole, and no further from each case's usual score."""
    if exactly:
        return all(set(now) <= set(then) for then, now in cases)
    shift = within_case_test(cases)
    closeness = (
        ([1 - abs(v - usual) for v in then], [1 - abs(v - usual) for v in now])
        for then, now in cases
        for usual in [fmean([*then, *now])]
    )
    return min(2 * shift.worse, 2 * shift.better, within_case_test(closeness).worse) > _LEVEL
