"""A calibration's figures, named and worded once for the terminal and the page."""

import json
from functools import partial

from slicewatch.judges.calibration import Calibration
from slicewatch.judges.roster import JudgeVersion
from slicewatch.model.comparison import Biases
from slicewatch.model.figures import figure
from slicewatch.stats.estimates import Interval


def figure_rows(found: Calibration) -> dict[str, str]:
    raters = found.raters
    weights = "" if found.binary else ", quadratic weights"
    alone = "unknown: there is one rater" if raters.count == 1 else None
    left_out = f"{found.unscored:,} unscored, {found.ties:,} ties, {found.unlabelled:,} unlabelled"
    shown = partial(_shown, undefined="undefined: nothing varies" if found.items else "no items")

    def share(value: float | None) -> str:
        return shown(None) if value is None else f"{value:.1%}"

    shared = {
        "Usable items": f"{found.items:,} (left out: {left_out})",
        "Raters' kappa": alone or shown(raters.kappa),
    }
    if leaning := found.leanings:
        return shared | {
            "Judge's kappa, over a, tie and b": shown(found.kappa, found.kappa_interval),
            "Accuracy: the labels' winner in both orders": shown(found.accuracy),
            "Consistency: the same winner in both orders": shown(found.consistency),
            "The first answer wins": shown(leaning.first_wins, leaning.first_interval),
            "The longer answer wins": shown(leaning.longer_wins, leaning.longer_interval),
        }
    return shared | {
        f"Raters' kappa{weights}": alone or shown(raters.weighted_kappa),
        f"Raters' Krippendorff alpha, {raters.alpha_level}": alone or shown(raters.alpha),
        "Judge's Spearman rho": shown(found.spearman, found.spearman_interval),
        f"Judge's kappa{weights}": shown(found.kappa, found.kappa_interval),
        "Same pass or fail": share(found.agreement),
        "Sensitivity: fails that it catches": share(found.sensitivity),
        "Specificity: passes that it passes": share(found.specificity),
        "Mean distance from the labels, in points": figure("task", found.noise_floor),
        "Favours long answers (0: not at all)": shown(found.length_bias),
    }


def as_settings(version: JudgeVersion) -> str:
    """For a suite file. JSON is YAML too."""
    own = version.spec.written().items()
    lines = (f"    {name}: {json.dumps(value, ensure_ascii=False)}" for name, value in own)
    return "\n".join(["judges:", f"  {version.name}:", *lines])


def biases(found: Biases) -> list[str]:
    """Only those that are both beyond chance and large enough to matter."""
    said = []
    if found.first_wins is not None and _leans(found.first_wins, found.first_interval):
        place, share = (
            ("first", found.first_wins)
            if found.first_wins > 0.5
            else ("second", 1 - found.first_wins)
        )
        said.append(
            f"It has a position bias: it prefers the {place} answer in {share:.0%} of its "
            "verdicts, and changes its mind with the order on "
            f"{1 - (found.consistency or 0):.0%} of the pairs."
        )
    if found.longer_wins is not None and _leans(found.longer_wins, found.longer_interval):
        said.append(
            f"It may have a length bias: the longer answer wins {found.longer_wins:.0%} of the "
            "pairs that it decides."
        )
    return said


def _leans(share: float, interval: Interval | None) -> bool:
    return (
        abs(share - 0.5) >= 0.1
        and interval is not None
        and not interval.low <= 0.5 <= interval.high
    )


def _shown(value: float | None, interval: Interval | None = None, *, undefined: str) -> str:
    if value is None:
        return undefined
    return f"{value:z.3f}" + (
        f" (95%: {interval.low:z.2f} to {interval.high:z.2f})" if interval else ""
    )
