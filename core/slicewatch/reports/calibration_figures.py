"""A calibration's figures, named and worded once for the terminal and the page."""

from slicewatch.calibration.results import Calibration
from slicewatch.stats.estimates import Interval


def figure_rows(found: Calibration) -> dict[str, str]:
    raters = found.raters
    weights = "" if found.binary else ", quadratic weights"
    alone = "one rater, taken as settled" if raters.count == 1 else None
    left_out = f"{found.unscored:,} unscored, {found.ties:,} ties, {found.unlabelled:,} unlabelled"
    usable = {"Usable items": f"{found.items:,} (left out: {left_out})"}
    if not found.items:
        return usable
    return usable | {
        "Raters' kappa": alone or _shown(raters.kappa),
        f"Raters' kappa{weights}": alone or _shown(raters.weighted_kappa),
        f"Raters' Krippendorff alpha, {raters.alpha_level}": alone or _shown(raters.alpha),
        "Judge's Spearman rho": _shown(found.spearman, found.spearman_interval),
        f"Judge's kappa{weights}": _shown(found.kappa, found.kappa_interval),
        "Same pass or fail": _shown(found.agreement),
        "Sensitivity: fails that it catches": _shown(found.sensitivity),
        "Specificity: passes that it passes": _shown(found.specificity),
        "Noise floor: mean distance from labels": _shown(found.noise_floor),
        "Length bias: rho of length and excess": _shown(found.length_bias),
    }


def _shown(value: float | None, interval: Interval | None = None) -> str:
    if value is None:
        return "undefined: nothing varies"
    return f"{value:z.4f}" + (
        f" (95%: {interval.low:z.2f} to {interval.high:z.2f})" if interval else ""
    )
