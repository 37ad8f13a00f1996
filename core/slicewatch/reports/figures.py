"""Figures and status marks, written one way everywhere."""

from slicewatch.model.dimensions import DIMENSIONS

#: Shown beside every colour, which is never the only signal.
MARKS = {
    **dict.fromkeys(["pass", "passed", "ok", "finished"], "✓"),
    **dict.fromkeys(["block", "failed", "regressed"], "✗"),
    **dict.fromkeys(["hold", "inconclusive", "unscored", "underpowered", "within churn"], "?"),
    **dict.fromkeys(["error", "stopped", "interrupted", "cancelled", "incomplete"], "!"),
    **dict.fromkeys(["queued", "running"], "…"),
    **dict.fromkeys(["no limit", "new"], "·"),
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
    if not (row := DIMENSIONS.get(dimension)) or not row.measures:
        return f"{value:.3f}"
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
