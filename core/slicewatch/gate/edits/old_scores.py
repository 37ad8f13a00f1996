"""Scores answers with the scorers that the pin had, as far as those can still be used."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from slicewatch._util.bulk import batches
from slicewatch._util.event_loop import wait_for
from slicewatch.model.budget import Budget, CapReached
from slicewatch.model.errors import InputError, NotAllowed
from slicewatch.model.hashing import digest
from slicewatch.model.judge import JudgeNotice
from slicewatch.model.scorer import Bound, ScoringContext
from slicewatch.model.transcript import without_figures
from slicewatch.providers.failures import KeyRefused
from slicewatch.providers.pacing import WaitTooLong
from slicewatch.runs.scores import graders_of
from slicewatch.runs.scoring import SHOWN_TO_SCORERS, Missing, missing_scores, score_again
from slicewatch.scorers.graders import Graders
from slicewatch.scorers.judge import BoundJudge
from slicewatch.store import providers, runs, samples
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
        is_ours = not runs.get(self._store, self._baseline).plan.imported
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


def _answer(row: SampleRow) -> str:
    details = row.details | {"messages": without_figures(row.details.get("messages", []))}
    shown = [details.get(name) for name in SHOWN_TO_SCORERS]
    return repr([row.case_id, row.output, row.truncated, shown])


def _essence(bound: Bound) -> str:
    """All but where its score is cut."""
    parts: tuple[dict[str, Any], ...] = bound.scorer.document(), bound.identity
    return digest([part | {"threshold": None, "negate": None} for part in parts])
