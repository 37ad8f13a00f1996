"""Trusted, retired or undecided. A judge is retired only for what is shown to be its own fault."""

from collections import Counter

from slicewatch.model.calibration import Bars, Figures, Outcome, RaterAgreement
from slicewatch.model.phrases import count, one_line

FEWEST_ITEMS = 100
MOST_UNSCORED = 0.05
# A kappa over fewer shared items says too little to count against two raters.
_FEWEST_SHARED = 20


def decide(
    figures: Figures,
    raters: RaterAgreement,
    bars: Bars,
    unreachable: list[str],
    why_unscored: Counter[str],
) -> tuple[Outcome, list[str]]:
    """`unreachable` has the cause for each item on which the judge could not be asked."""
    asked = figures.items + figures.unscored
    doubts = _doubts_about_raters(raters, bars)
    if len(unreachable) > MOST_UNSCORED * asked:
        doubts.append(
            f"On {len(unreachable):,} of {asked:,} items {unreachable[0]} (mend that, and "
            "calibrate again)."
        )
    elif (
        figures.items < FEWEST_ITEMS
        and figures.unscored
        and (asked >= FEWEST_ITEMS or not figures.items)
    ):
        cause = next(
            iter(why_unscored.most_common(1)), ("its score is missing or off its scale", 0)
        )
        doubts.append(
            f"The judge gave no usable score on {figures.unscored:,} of {count(asked, 'item')}, "
            f"mostly since {one_line(cause[0], 300).rstrip('.')}. Mend that, and calibrate again."
        )
    elif figures.items < FEWEST_ITEMS:
        doubts.append(
            f"There are {count(figures.items, 'usable item')}, and it takes {FEWEST_ITEMS} "
            f"({figures.unlabelled:,} lack labels, {figures.ties:,} are ties, {figures.unscored:,} "
            "are unscored). Label more."
        )
    if len({score.people for score in figures.scores}) == 1:
        doubts.append(
            "Every item has the same label, so agreement can't show. Add answers of the other kind."
        )
    if doubts:
        return "undecided", doubts

    name, value = (
        ("kappa", figures.kappa) if figures.binary else ("Spearman's rho", figures.spearman)
    )
    bar = bars.for_judge(figures.binary)
    if value is None:
        return "retired", ["The judge gives every item the same score, while the labels differ."]
    finding = f"Its {name} against the labels is {value:.3f} on {count(figures.items, 'item')}"
    if value < bar:
        return "retired", [
            f"{finding}, under {bar:g}. Read its disagreements, and write a new version."
        ]
    if figures.unscored > MOST_UNSCORED * asked:
        return "undecided", [
            f"{finding}, but {figures.unscored:,} more of its verdicts can't be read. Raise its "
            "max_tokens or choose another model."
        ]
    return "trusted", [f"{finding}, at or above {bar:g}."]


def _doubts_about_raters(raters: RaterAgreement, bars: Bars) -> list[str]:
    telling = [pair for pair in raters.pairs if pair.items >= _FEWEST_SHARED]
    return [
        f"The raters {pair.raters[0]} and {pair.raters[1]} disagree: kappa "
        f"{pair.weighted_kappa:.3f}, under {bars.min_rater_kappa:g}. Go through their "
        "disagreements, and correct the labels."
        for pair in telling or raters.pairs
        if pair.weighted_kappa is not None and pair.weighted_kappa < bars.min_rater_kappa
    ]
