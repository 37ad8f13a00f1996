"""Which entries are best, what they cost, and where the order differs."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from slicewatch.compare import preferences, text
from slicewatch.compare.drawing import cases_of
from slicewatch.compare.measures import Measures, mean_of, measures_of
from slicewatch.decision.tally import MOST_MISSING, ROUNDING, SIGNIFICANCE
from slicewatch.judges import pairs, roster
from slicewatch.judges.notices import judges_of_run
from slicewatch.model.case import ALL
from slicewatch.model.comparison import (
    Comparison,
    Entry,
    PreferenceJudge,
    Rank,
    Ranked,
    Ranking,
    SliceRanking,
    best_first,
)
from slicewatch.model.dimensions import PREFERENCE
from slicewatch.model.errors import InputError
from slicewatch.model.judge import JudgeState
from slicewatch.model.phrases import suggest
from slicewatch.model.suite import Suite
from slicewatch.runs.browse import get_run, suite_of
from slicewatch.stats.best import (
    Values,
    beaten_by,
    frontier,
    lead_p_value,
    p95_interval,
    share_interval,
)
from slicewatch.stats.estimates import mean, mean_interval, p95
from slicewatch.store import comparisons
from slicewatch.store.database import Store


def dimensions_of(suite: Suite, *, judged: bool) -> list[str]:
    """Those that entries can be ranked by. The first is the usual one."""
    return [*filter(suite.scorers, suite.definition.dimensions), *[PREFERENCE] * judged]


def checked_dimension(suite: Suite, asked: str | None, *, judged: bool) -> str:
    """Without a task to rank by, a judge's preference comes first."""
    known = dimensions_of(suite, judged=judged)
    if asked and asked not in known:
        raise InputError(f'Nothing here scores "{asked}". {suggest(asked, known, "Dimensions")}')
    return asked or (PREFERENCE if judged and "task" not in known else next(iter(known), "task"))


def rank(store: Store, comparison: Comparison, dimension: str) -> Ranking:
    suite, cases = suite_of(store, comparison.entries[0].run), cases_of(store, comparison)
    verdicts = comparisons.verdicts(store, comparison.comparison) if comparison.judge else {}
    found = [measures_of(store, each.run, cases, dimension) for each in comparison.entries]
    if dimension == PREFERENCE:
        found = [
            replace(m, cases=preferences.win_shares(verdicts, at, cases))
            for at, m in enumerate(found)
        ]
    whole = preferences.whole_entries(store, comparison)
    counted = set(suite.counted_slices[ALL])
    values = np.array([each.ranked for each in found])
    entries = _placed(
        [_ranked(store, *each) for each in zip(comparison.entries, found, strict=True)],
        values[:, [case in counted for case in cases]],
        whole,
    )
    ranking = Ranking(
        comparison=comparison.comparison,
        suite=comparison.suite,
        created_at=comparison.created_at,
        dimension=dimension,
        headline="",
        notes=(),
        entries=entries,
        slices=tuple(_by_slice(suite, cases, entries, values)),
        preferences=tuple(preferences.counted(comparison, suite, verdicts)),
        judge=_judge(store, comparison.judge, verdicts) if comparison.judge else None,
    )
    doubted = (j for j in judges_of_run(store, entries[0].run) if j.dimension == dimension)
    notes = [each.sentence for each in doubted if each.state != "trusted"]
    return replace(
        ranking,
        headline=text.headline(ranking),
        notes=(*text.notes(ranking, comparison), *notes),
    )


def _ranked(store: Store, entry: Entry, found: Measures) -> Ranked:
    """Before it is held against the others."""
    run = get_run(store, entry.run)
    has_failed = run.status != "finished" or run.errors == run.samples
    return Ranked(
        **vars(entry),
        place="failed" if has_failed else "stopped early",
        beaten_by=(),
        cases=sum(each is not None for each in found.cases),
        value=mean_of(found.scored),
        ranked_value=None if has_failed else mean_of(found.ranked),
        interval=None if has_failed else share_interval(found.ranked),
        missing_share=found.missing_share,
        problem=run.stop_reason or run.commonest_error,
        cost=mean(found.costs),
        cost_interval=mean_interval(found.costs),
        p95_ms=p95(found.latencies),
        p95_interval=p95_interval(found.latencies),
        on_frontier=False,
        on_latency_frontier=False,
        cells=run.cells,
        total_cost=run.cost,
    )


def _placed(entries: Sequence[Ranked], values: Values, whole: Sequence[int]) -> tuple[Ranked, ...]:
    running = [at for at in whole if entries[at].place != "failed"]
    # Entries that dropped out were among the pairs, so they count for the correction too.
    level = SIGNIFICANCE * len(running) * (len(running) - 1) / (len(entries) * (len(entries) - 1))
    beaten = beaten_by(values[running], level)
    cheap, quick = (
        frontier([(entries[at].ranked_value or 0, getattr(entries[at], price)) for at in running])
        for price in ("cost", "p95_ms")
    )
    placed = list(entries)
    for row, at in enumerate(running):
        is_unranked = entries[at].ranked_value is None and any(
            e.ranked_value is not None for e in entries
        )
        place: Rank = "failed" if is_unranked else "beaten" if beaten[row] else "best"
        place = "incomplete" if place == "best" and _lacks_scores(entries[at]) else place
        placed[at] = replace(
            entries[at],
            place=place,
            beaten_by=tuple(entries[running[other]].name for other in beaten[row]),
            on_frontier=cheap[row] and not is_unranked,
            on_latency_frontier=quick[row] and not is_unranked,
        )
    return tuple(placed)


def _lacks_scores(entry: Ranked) -> bool:
    return entry.value is not None and entry.missing_share > MOST_MISSING + ROUNDING


def _by_slice(
    suite: Suite, cases: Sequence[str], entries: tuple[Ranked, ...], values: Values
) -> list[SliceRanking]:
    position = {case: at for at, case in enumerate(cases)}
    inside = {
        n: [position[c] for c in members if c in position]
        for n, members in suite.counted_slices.items()
    }
    slices = {name: at for name, at in inside.items() if at and name != ALL}
    running = [at for at, each in enumerate(entries) if each.place in ("best", "beaten")]
    overall = entries.index(best_first(entries)[0])
    level, found = SIGNIFICANCE / max(1, len(slices) * (len(running) - 1)), []
    for name, columns in slices.items():
        own = values[:, columns]
        means = [
            None if e.place == "failed" else mean_of(row)
            for e, row in zip(entries, own, strict=True)
        ]
        ahead = [at for at in running if lead_p_value(own[at], own[overall]) <= level]
        leader = max(ahead or running, key=lambda at: (means[at] or 0, at == overall), default=None)
        found.append(
            SliceRanking(
                slice=name,
                cases=len(columns),
                values={each.name: value for each, value in zip(entries, means, strict=True)},
                leader=None if leader is None or means[leader] is None else entries[leader].name,
                differs=bool(ahead),
            )
        )
    return sorted(found, key=lambda each: (not each.differs, each.leader == entries[overall].name))


def _judge(store: Store, label: str, verdicts: preferences.Verdicts) -> PreferenceJudge:
    problems = Counter(each.reason for each in verdicts.values() if each.orders is None)
    for reason in preferences.UNANSWERED.values():
        del problems[reason]
    return PreferenceJudge(
        judge=label,
        state=judge_state(store, label),
        leanings=pairs.leanings(list(verdicts.values())),
        problem=next((reason for reason, _ in problems.most_common(1)), None),
    )


def judge_state(store: Store, label: str) -> JudgeState:
    known = roster.versions(store).get(label.partition("@")[0], ())
    sha = next((each.sha for each in known if each.label == label), "")
    return roster.trust_in(store, sha, PREFERENCE).state
