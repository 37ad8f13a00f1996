"""Audit sets of pairs, and a preference judge held against them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from slicewatch._util.event_loop import all_of, wait_for
from slicewatch.judges import agreement
from slicewatch.judges.audit_set import AuditSet, Item
from slicewatch.judges.calibration import Figures, SliceAgreement
from slicewatch.judges.roster import JudgeVersion, reported
from slicewatch.model.budget import Budget
from slicewatch.model.comparison import Biases
from slicewatch.model.dimensions import PREFERENCE
from slicewatch.model.errors import InputError
from slicewatch.model.hashing import digest
from slicewatch.model.judge import PAIR_SCALE, WINNERS, PairVerdict, Winner
from slicewatch.model.run import OnProgress
from slicewatch.model.scorer import Score, ScoringContext
from slicewatch.providers.failures import KeyRefused
from slicewatch.providers.pacing import WaitTooLong
from slicewatch.scorers.judge import NOT_ASKED, BoundJudge
from slicewatch.scorers.preference import judge_pair
from slicewatch.scorers.tools import Tools
from slicewatch.stats.agreement import plain_kappa, plain_kappa_interval
from slicewatch.stats.estimates import mean, wilson_interval
from slicewatch.store import providers
from slicewatch.store.caches import StoredEmbeddings, StoredJudgements
from slicewatch.store.database import Store

_PAIRS_AT_ONCE = 16
_VALUES = {winner: value for value, winner in WINNERS.items()}
Verdicts = dict[str, PairVerdict]


def as_preference_judge(version: JudgeVersion) -> BoundJudge:
    if version.spec.model == "nli":
        raise InputError('"nli" checks claims, and can\'t compare answers. Choose another judge.')
    return BoundJudge(name=version.name, spec=version.spec, sha=version.sha)


class _OfThisJob(StoredJudgements):
    """Resumed, a calibration pays for nothing twice, and another one asks afresh."""

    def get(self, sha: str) -> tuple[float, str] | None:
        return super().get(digest([self._store.job, sha]))

    def put(self, verdicts: Mapping[str, tuple[float, str]]) -> None:
        super().put({digest([self._store.job, sha]): each for sha, each in verdicts.items()})


def called(
    store: Store,
    version: JudgeVersion,
    items: Sequence[Item],
    budget: Budget | None,
    on_progress: OnProgress | None,
) -> Verdicts:
    judge, env = as_preference_judge(version), providers.env(store, version.folder)
    judge.check(ScoringContext(env))
    found: Verdicts = {}

    async def ask(item: Item, tools: Tools) -> None:
        a = item.as_answer(PREFERENCE)
        found[item.id] = await judge_pair(judge, a, replace(a, text=item.other), tools)

    async def ask_all() -> None:
        paid = _OfThisJob(store) if store.job else None
        async with Tools(env, StoredEmbeddings(store), paid, budget) as tools:
            for batch in reported(items, judge.spec.at_once(_PAIRS_AT_ONCE), version, on_progress):
                await all_of(ask(item, tools) for item in batch)
                tools.keep_judgements()

    try:
        wait_for(ask_all())
    except (KeyRefused, WaitTooLong) as cause:
        return {item.id: PairVerdict(None, f"{NOT_ASKED}: {cause}") for item in items} | found
    return found


def recorded(judge: str, items: Sequence[Item]) -> Verdicts:
    """A cell is the winner in each order, such as "a b"."""

    def verdict(item: Item) -> PairVerdict:
        words = item.recorded.get(judge, "").lower().replace(",", " ").split()
        orders: list[Winner] = [w for word in words for w in _VALUES if w == word]
        if len(orders) != 2 or len(words) != 2:
            return PairVerdict(None, 'its cell is not the winner in each order, such as "a b"')
        return PairVerdict((orders[0], orders[1]), "", len(item.output) - len(item.other))

    return {item.id: verdict(item) for item in items}


def leanings(verdicts: Sequence[PairVerdict]) -> Biases:
    judged = [each for each in verdicts if each.orders and not each.is_trivial]
    orders = [each.orders for each in judged if each.orders]
    first = sum((given == "a") + (swapped == "b") for given, swapped in orders)
    named = sum((given != "tie") + (swapped != "tie") for given, swapped in orders)
    longer = [
        (e.winner == "a") == (e.longer_by > 0) for e in judged if e.winner != "tie" and e.longer_by
    ]
    return Biases(
        consistency=mean([given == swapped for given, swapped in orders]),
        first_wins=first / named if named else None,
        first_interval=wilson_interval(first, named) if named else None,
        longer_wins=mean(longer),
        longer_interval=wilson_interval(sum(longer), len(longer)) if longer else None,
    )


def against_raters(audit: AuditSet, verdicts: Verdicts, least: float) -> Figures:
    """Plain kappa over a, tie and b decides. A judge that flips with the order says tie."""
    judged = [
        item for item in audit.sheet.items if item.id in verdicts and verdicts[item.id].orders
    ]
    people = np.array([audit.settled[item.id] for item in judged])
    judge = np.array([_VALUES[verdicts[item.id].winner or "tie"] for item in judged])
    scores = {
        item.id: Score(PAIR_SCALE.share(value), verdicts[item.id].reason)
        for item, value in zip(judged, judge.tolist(), strict=True)
    }
    usual = agreement.against_raters(audit, scores, 0.5, least)
    right = [verdicts[i.id].orders == (WINNERS[audit.settled[i.id]],) * 2 for i in judged]
    found = leanings(list(verdicts.values()))

    def by_slice(each: SliceAgreement) -> SliceAgreement:
        inside = [each.slice in item.slices for item in judged]
        kappa = plain_kappa(people[inside], judge[inside])
        weak = (
            each.items >= agreement.FEWEST_FOR_A_WEAK_SLICE and kappa is not None and kappa < least
        )
        return replace(each, kappa=kappa, weak=weak)

    return replace(
        usual,
        binary=True,
        kappa=plain_kappa(people, judge),
        kappa_interval=plain_kappa_interval(people, judge),
        agreement=mean((people == judge).tolist()),
        slices=tuple(map(by_slice, usual.slices)),
        accuracy=mean(right),
        consistency=found.consistency,
        leanings=found,
        sensitivity=None,
        specificity=None,
        length_bias=None,
    )
