"""A calibration's figures, named and worded once for the terminal and the page."""

from functools import partial

from slicewatch.model.calibration import Calibration
from slicewatch.stats.estimates import Interval


def figure_rows(found: Calibration) -> dict[str, str]:
    raters = found.raters
    weights = "" if found.binary else ", quadratic weights"
    alone = "one rater, taken as settled" if raters.count == 1 else None
    left_out = f"{found.unscored:,} unscored, {found.ties:,} ties, {found.unlabelled:,} unlabelled"
    shown = partial(_shown, undefined="undefined: nothing varies" if found.items else "no items")
    return {
        "Usable items": f"{found.items:,} (left out: {left_out})",
        "Raters' kappa": alone or shown(raters.kappa),
        f"Raters' kappa{weights}": alone or shown(raters.weighted_kappa),
        f"Raters' Krippendorff alpha, {raters.alpha_level}": alone or shown(raters.alpha),
        "Judge's Spearman rho": shown(found.spearman, found.spearman_interval),
        f"Judge's kappa{weights}": shown(found.kappa, found.kappa_interval),
        "Same pass or fail": shown(found.agreement),
        "Sensitivity: fails that it catches": shown(found.sensitivity),
        "Specificity: passes that it passes": shown(found.specificity),
        "Noise floor: mean distance from labels": shown(found.noise_floor),
        "Length bias: rho of length and excess": shown(found.length_bias),
    }


def _shown(value: float | None, interval: Interval | None = None, *, undefined: str) -> str:
    if value is None:
        return undefined
    return f"{value:z.4f}" + (
        f" (95%: {interval.low:z.2f} to {interval.high:z.2f})" if interval else ""
    )
