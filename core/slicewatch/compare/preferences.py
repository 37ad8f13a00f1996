"""Has a judge compare each pair of entries, counts its verdicts, and draws pairs for people."""

import random
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np

from slicewatch._util.bulk import batches
from slicewatch._util.event_loop import all_of, wait_for
from slicewatch.compare.drawing import cases_of
from slicewatch.decision.tally import CaseTally
from slicewatch.judges import audit_draw, audit_set
from slicewatch.judges.audit_set import USUAL_RATERS, AuditSet, Item, Sheet
from slicewatch.judges.pairs import as_preference_judge
from slicewatch.judges.roster import JudgeVersion
from slicewatch.model.budget import Budget, CapReached
from slicewatch.model.comparison import Comparison, Preference
from slicewatch.model.dimensions import PREFERENCE
from slicewatch.model.errors import InputError, RunStopped
from slicewatch.model.judge import PAIR_SCALE, PairVerdict
from slicewatch.model.run import OnProgress, Progress
from slicewatch.model.scorer import Answer
from slicewatch.model.suite import Suite
from slicewatch.providers.failures import KeyRefused
from slicewatch.providers.pacing import WaitTooLong
from slicewatch.runs.browse import suite_of
from slicewatch.runs.scoring import answer_of
from slicewatch.scorers.preference import judge_pair
from slicewatch.scorers.tools import Tools
from slicewatch.stats.best import share_interval
from slicewatch.store import comparisons, providers, runs, samples
from slicewatch.store.caches import StoredEmbeddings, StoredJudgements
from slicewatch.store.comparisons import PairKey
from slicewatch.store.database import Store

_PAIRS_AT_ONCE = 64
_SHARES = {"a": 1.0, "tie": 0.5, "b": 0.0}
#: In the place of a judge's reason.
UNANSWERED = {"a": "a has no answer", "b": "b has no answer"}
Verdicts = Mapping[PairKey, PairVerdict]


def first_answers(store: Store, run: str, suite: Suite, cases: Sequence[str]) -> dict[str, Answer]:
    """Of each case that has a whole one."""
    runs.with_answers(store, run)
    rows = sorted(samples.of_cases(store, run, cases), key=lambda row: -row.repeat)
    return {
        row.case_id: answer_of(suite.by_id[row.case_id], PREFERENCE, row.output, row.details)
        for row in rows
        if row.output is not None and "unscored" not in row.details
    }


def whole_entries(store: Store, comparison: Comparison) -> list[int]:
    """The positions of those that went through every case."""
    rows = (runs.get(store, each.run) for each in comparison.entries)
    size = len(cases_of(store, comparison))
    return [
        at
        for at, row in enumerate(rows)
        if row.status == "finished" and (row.plan.only is None or len(row.plan.only) >= size)
    ]


def judge_all(
    store: Store, comparison: Comparison, version: JudgeVersion, budget: Budget, report: OnProgress
) -> None:
    judge, env = as_preference_judge(version), providers.env(store, version.folder)
    suite, cases = suite_of(store, comparison.entries[0].run), cases_of(store, comparison)
    whole = whole_entries(store, comparison)
    pairs = list(combinations(whole, 2))

    async def verdict(a: Answer | None, b: Answer | None, tools: Tools) -> PairVerdict:
        if a is None or b is None:
            return PairVerdict(None, UNANSWERED["a" if a is None else "b"])
        return await judge_pair(judge, a, b, tools)

    async def work() -> None:
        done = 0
        async with Tools(env, StoredEmbeddings(store), StoredJudgements(store), budget) as tools:
            for ids in batches(cases, max(1, judge.spec.at_once(_PAIRS_AT_ONCE) // len(pairs))):
                report(Progress.of_task("judging", version.label, done, len(cases) * len(pairs)))
                said = {
                    at: first_answers(store, comparison.entries[at].run, suite, ids) for at in whole
                }
                keys = [(case, a, b) for case in ids for a, b in pairs]
                found = await all_of(
                    verdict(said[a].get(c), said[b].get(c), tools) for c, a, b in keys
                )
                comparisons.add_verdicts(
                    store, comparison.comparison, dict(zip(keys, found, strict=True))
                )
                done += len(keys)

    try:
        if pairs:
            wait_for(work())
    except (KeyRefused, WaitTooLong, CapReached) as cause:
        raise RunStopped(
            str(store.job), str(cause), misconfigured=isinstance(cause, KeyRefused)
        ) from None


def win_shares(verdicts: Verdicts, entry: int, cases: Sequence[str]) -> list[CaseTally | None]:
    """Against each other entry. A pair that the other left unanswered is not held against it."""
    found: defaultdict[str, CaseTally] = defaultdict(CaseTally)
    for (case, a, b), verdict in verdicts.items():
        if entry in (a, b) and verdict.reason != UNANSWERED["b" if entry == a else "a"]:
            found[case].samples += 1
            if winner := verdict.winner:
                found[case].values.append(_SHARES[winner] if entry == a else 1 - _SHARES[winner])
    return list(map(found.get, cases))


def counted(comparison: Comparison, suite: Suite, verdicts: Verdicts) -> list[Preference]:
    counts: defaultdict[tuple[int, int, str], Counter[str | None]] = defaultdict(Counter)
    for (case, a, b), verdict in verdicts.items():
        for name in suite.slices_of(suite.by_id[case]):
            counts[a, b, name][verdict.winner] += 1
    order, found = {name: at for at, name in enumerate(suite.slices)}, []
    for a, b, name in sorted(counts, key=lambda key: (key[:2], order[key[2]])):
        said = counts[a, b, name]
        shares = np.repeat(list(_SHARES.values()), [said[each] for each in _SHARES])
        found.append(
            Preference(
                a=comparison.entries[a].name,
                b=comparison.entries[b].name,
                slice=name,
                wins=said["a"],
                losses=said["b"],
                ties=said["tie"],
                unjudged=said[None],
                win_rate=float(shares.mean()) if len(shares) else None,
                interval=share_interval(shares),
            )
        )
    return found


def draw_pairs(
    store: Store,
    comparison_id: str,
    name: str,
    *,
    raters: Sequence[str] = USUAL_RATERS,
    size: int = audit_draw.USUAL_SIZE,
    scale: str | None = None,
    rubric: str | None = None,
    seed: int = 0,
) -> AuditSet:
    """Every case gives a pair before any gives two. No item says whose answers it has."""
    audit_set.check_is_new(store, name)
    names = audit_draw.checked_raters(raters, size)
    if scale:
        raise InputError("A pair is labelled a, b or tie. Leave out the scale.")
    comparison, chance = comparisons.get(store, comparison_id), random.Random(seed)
    suite, cases = suite_of(store, comparison.entries[0].run), cases_of(store, comparison)
    runs = [comparison.entries[at].run for at in whole_entries(store, comparison)]
    said = [first_answers(store, run, suite, cases) for run in runs]
    pool = []
    for case in cases:
        pairs = list(
            combinations(dict.fromkeys(each[case].text for each in said if case in each), 2)
        )
        chance.shuffle(pairs)
        pool += [
            (nth, chance.random(), case, chance.sample(pair, 2)) for nth, pair in enumerate(pairs)
        ]
    if not pool:
        raise InputError("No two entries give different answers to a case, so there is no pair.")
    drawn = sorted(sorted(pool)[:size], key=lambda each: each[1])
    items = tuple(
        Item(
            id=f"pair-{number}",
            variables=dict(case.variables),
            output=a,
            other=b,
            expected=case.expected,
            rubric=case.rubric,
            context=case.context,
            slices=suite.slices_of(case)[1:],
        )
        for number, (_, _, case_id, (a, b)) in enumerate(drawn, start=1)
        for case in [suite.by_id[case_id]]
    )
    asked = rubric or audit_set.usual_rubric(PREFERENCE, PAIR_SCALE)
    sheet = Sheet(dimension=PREFERENCE, scale=PAIR_SCALE, rubric=asked, raters=names, items=items)
    audit_set.save(store, audit := AuditSet(name.strip(), sheet, {rater: {} for rater in names}))
    return audit
