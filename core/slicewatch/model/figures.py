"""Figures and status marks, written one way everywhere."""

from collections.abc import Sequence

from slicewatch.model.dimensions import DIMENSIONS
from slicewatch.model.phrases import dollars

#: Shown beside every colour, which is never the only signal.
MARKS = {
    **dict.fromkeys(["pass", "passed", "ok", "finished"], "✓"),
    **dict.fromkeys(["block", "failed", "regressed"], "✗"),
    **dict.fromkeys(["hold", "inconclusive", "unscored", "underpowered", "within churn"], "?"),
    **dict.fromkeys(["error", "stopped", "interrupted", "cancelled", "incomplete"], "!"),
    **dict.fromkeys(["queued", "running"], "…"),
    **dict.fromkeys(["no limit", "new"], "·"),
    "best": "✓",
    **dict.fromkeys(["beaten", "stopped early"], "·"),
    "improved": "▲",
    "real": "✗",
    "false alarm": "◐",
    "unreviewed": "○",
    "overridden": "!",
    **dict.fromkeys(["never run", "uncalibrated"], "○"),
    **dict.fromkeys(["stale", "undecided", "weak"], "?"),
    **dict.fromkeys(["agrees", "delivered"], "✓"),
    **dict.fromkeys(["differs", "undelivered"], "✗"),
    "trusted": "✓",
    "retired": "✗",
    "all passed": "✓",
    "all failed": "✗",
    "mixed": "◐",
    **dict.fromkeys(["steady", "covered", "done"], "✓"),
    **dict.fromkeys(["drifting", "backfill", "overdue"], "✗"),
    **dict.fromkeys(["watch", "open", "within noise"], "?"),
    **dict.fromkeys(["no data", "too few", "to do"], "○"),
}


_TONES = {"✓": "good", "▲": "good", "✗": "bad", "?": "open", "!": "open", "◐": "open", "…": "busy"}


def tone(word: str) -> str:
    """A status word's colour, as a CSS class."""
    return _TONES.get(MARKS[word], "quiet")


def figure(dimension: str, value: float | None) -> str:
    if value is None:
        return "–"
    if not (row := DIMENSIONS[dimension]).measures:
        return f"{value:.3f}"
    if row.unit == "$":
        return dollars(float(f"{value:.3g}") if value < 1 else value)
    return f"{value:,.{0 if abs(value) >= 10 else row.decimals}f} {row.unit}"


def signed(dimension: str, delta: float | None) -> str:
    shown = figure(dimension, None if delta is None else abs(delta))
    if delta is None:
        return shown
    return ("±" if shown == figure(dimension, 0) else "+" if delta > 0 else "-") + shown


def percent(drift: float | None) -> str:
    return "–" if drift is None else f"{drift:+.1%}" if round(drift, 3) else "0.0%"


def p_figure(p_value: float | None) -> str:
    if p_value is None:
        return "–"
    return "<0.001" if p_value < 0.001 else f"{p_value:.3f}"


def pass_k_words(chances: Sequence[float] | None) -> str:
    """Empty for a single repeat, where it would only repeat the score."""
    if not chances or len(chances) < 2:
        return ""
    shown = sorted({*range(1, min(4, len(chances)) + 1), len(chances)})
    return ", ".join(f"pass^{k} {chances[k - 1]:.3f}" for k in shown)
