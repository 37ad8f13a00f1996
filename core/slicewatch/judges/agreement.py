"""The figures of a calibration: raters with each other, then the judge with the raters."""

from collections.abc import Mapping
from dataclasses import asdict
from itertools import combinations

import numpy as np

from slicewatch.judges.audit_set import AuditSet, Item
from slicewatch.judges.calibration import (
    ENOUGH_ITEMS,
    Disagreement,
    Figures,
    JudgedItem,
    RaterAgreement,
    RaterPair,
    SliceAgreement,
)
from slicewatch.model.phrases import clip
from slicewatch.model.scorer import Score
from slicewatch.stats import agreement
from slicewatch.stats.agreement import Scores
from slicewatch.stats.estimates import mean

FEWEST_FOR_A_WEAK_SLICE = 10
_MOST_DISAGREEMENTS = 20
_EXCERPT_CHARACTERS = 2_000


def among_raters(audit: AuditSet) -> RaterAgreement:
    raters, binary = audit.active_raters, audit.sheet.scale.is_binary
    given = [audit.values(item) for item in audit.sheet.items]
    labels = np.array([[values.get(rater, np.nan) for values in given] for rater in raters])
    pairs = []
    for first, second in combinations(range(len(raters)), 2):
        both = ~np.isnan(labels[first]) & ~np.isnan(labels[second])
        shared = labels[first][both], labels[second][both]
        pairs.append(
            RaterPair(
                raters=(raters[first], raters[second]),
                items=int(both.sum()),
                kappa=agreement.plain_kappa(*shared),
                weighted_kappa=agreement.kappa(*shared),
            )
        )
    return RaterAgreement(
        count=len(raters),
        kappa=mean([pair.kappa for pair in pairs if pair.kappa is not None]),
        weighted_kappa=mean(
            [pair.weighted_kappa for pair in pairs if pair.weighted_kappa is not None]
        ),
        alpha=agreement.alpha(labels, "nominal" if binary else "ordinal"),
        alpha_level="nominal" if binary else "ordinal",
        pairs=tuple(pairs),
    )


def against_raters(
    audit: AuditSet, scores: Mapping[str, Score], pass_mark: float, least: float
) -> Figures:
    """`scores` are the readable ones. A slice is weak if its deciding figure is under `least`."""
    scale, settled = audit.sheet.scale, audit.settled
    items = [item for item in audit.sheet.items if item.id in settled and item.id in scores]
    people = np.array([scale.share(settled[item.id]) for item in items])
    judge = np.array([scores[item.id].value for item in items])
    weights = np.array([item.weight for item in items])
    people_pass, judge_pass = people >= (0.5 if scale.is_binary else pass_mark), judge >= pass_mark
    # Against yes-or-no labels, the judge's own yes or no is what is compared.
    compared = judge_pass.astype(float) if scale.is_binary else judge
    misses = np.abs(compared - people)

    def share(hits: np.ndarray, among: np.ndarray) -> float | None:
        return float(np.average(hits[among], weights=weights[among])) if among.any() else None

    def row(passed: bool) -> tuple[int, int]:
        said = judge_pass[people_pass == passed]
        return int((~said).sum()), int(said.sum())

    is_early = scale.is_binary and len(items) < ENOUGH_ITEMS
    interval_of = agreement.cautious_kappa_interval if is_early else agreement.kappa_interval
    everything = np.ones(len(items), dtype=bool)
    judged = [
        JudgedItem(
            item=item.id, people=float(truth), judge=float(score), reason=scores[item.id].reason
        )
        for item, truth, score in zip(items, people, judge, strict=True)
    ]
    widest = [n for n in np.argsort(-np.abs(judge - people), kind="stable") if misses[n] > 1e-9]
    return Figures(
        items=len(items),
        unscored=len(settled) - len(items),
        ties=len(audit.ties),
        unlabelled=len(audit.sheet.items) - len(settled) - len(audit.ties),
        binary=scale.is_binary,
        spearman=agreement.spearman(people, judge),
        spearman_interval=agreement.spearman_interval(people, judge),
        kappa=agreement.kappa(people, compared, weights),
        kappa_interval=interval_of(people, compared, weights),
        agreement=share(people_pass == judge_pass, everything),
        sensitivity=share(~judge_pass, ~people_pass),
        specificity=share(judge_pass, people_pass),
        confusion=(row(False), row(True)),
        noise_floor=share(np.abs(judge - people), everything),
        length_bias=agreement.spearman(
            np.array([len(item.output) for item in items], float), judge - people
        ),
        slices=tuple(_by_slice(items, people, judge, compared, scale.is_binary, least)),
        disagreements=tuple(
            _disagreement(items[n], judged[n]) for n in widest[:_MOST_DISAGREEMENTS]
        ),
        scores=tuple(judged),
    )


def _by_slice(
    items: list[Item], people: Scores, judge: Scores, compared: Scores, binary: bool, least: float
) -> list[SliceAgreement]:
    members: dict[str, list[int]] = {}
    for position, item in enumerate(items):
        for name in item.slices:
            members.setdefault(name, []).append(position)
    found = []
    for name, inside in sorted(members.items()):
        weights = np.array([items[position].weight for position in inside])
        rho = agreement.spearman(people[inside], judge[inside])
        kappa = agreement.kappa(people[inside], compared[inside], weights)
        deciding = kappa if binary else rho
        weak = len(inside) >= FEWEST_FOR_A_WEAK_SLICE and deciding is not None and deciding < least
        found.append(
            SliceAgreement(slice=name, items=len(inside), spearman=rho, kappa=kappa, weak=weak)
        )
    return found


def _disagreement(item: Item, judged: JudgedItem) -> Disagreement:
    given, answer = (clip(text, _EXCERPT_CHARACTERS) for text in (item.input, item.output))
    return Disagreement(**asdict(judged), input=given, output=answer)
