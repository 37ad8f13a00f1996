"""Figures, status marks and tables of cells, laid out one way everywhere."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, TypeVar

from slicewatch.model.dimensions import DIMENSIONS, PRECISION, in_order
from slicewatch.model.phrases import dollars

if TYPE_CHECKING:
    from slicewatch.model.release import Cell
    from slicewatch.model.run import RunCell
    from slicewatch.stats.estimates import Interval

AnyCell = TypeVar("AnyCell", "Cell", "RunCell")
#: Shown beside every colour, which is never the only signal.
MARKS = {
    **dict.fromkeys(["pass", "passed", "ok", "finished"], "✓"),
    **dict.fromkeys(["block", "failed", "regressed"], "✗"),
    **dict.fromkeys(["hold", "inconclusive", "unscored", "underpowered", "within churn"], "?"),
    "too small": "?",
    **dict.fromkeys(["error", "stopped", "interrupted", "cancelled", "incomplete"], "!"),
    **dict.fromkeys(["queued", "running"], "…"),
    **dict.fromkeys(["no limit", "new"], "·"),
    "best": "✓",
    "leads": "▲",
    **dict.fromkeys(["beaten", "stopped early"], "·"),
    **dict.fromkeys(["can't be told from it", "level"], "≈"),
    "improved": "▲",
    "real": "✗",
    "false alarm": "◐",
    "unreviewed": "○",
    **dict.fromkeys(["overridden", "accepted"], "!"),
    **dict.fromkeys(["never run", "uncalibrated"], "○"),
    **dict.fromkeys(["stale", "undecided", "weak"], "?"),
    **dict.fromkeys(["agrees", "delivered"], "✓"),
    **dict.fromkeys(["differs", "undelivered"], "✗"),
    "trusted": "✓",
    "retired": "✗",
    "all passed": "✓",
    "all failed": "✗",
    "mixed": "◐",
    **dict.fromkeys(["steady", "recovered", "covered", "done"], "✓"),
    **dict.fromkeys(["drifting", "fallen", "backfill", "overdue"], "✗"),
    **dict.fromkeys(["watch", "open", "within noise"], "?"),
    **dict.fromkeys(["no data", "too few", "to do"], "○"),
}


_TONES = {"✓": "good", "▲": "good", "✗": "bad", "?": "open", "!": "open", "◐": "open", "…": "busy"}


def tone(word: str) -> str:
    """A status word's colour, as a CSS class."""
    return _TONES.get(MARKS[word], "quiet")


def figure(dimension: str, value: float | None) -> str:
    """A score is in points out of 100."""
    if value is None:
        return "–"
    if not (row := DIMENSIONS[dimension]).measures:
        return f"{100 * value:z.1f}"
    if row.unit == "$":
        return dollars(float(f"{value:.3g}") if value < 1 else value)
    return f"{value:,.{0 if abs(value) >= 10 else row.decimals}f} {row.unit}"


def signed(dimension: str, delta: float | None) -> str:
    shown = figure(dimension, None if delta is None else abs(delta))
    if delta is None:
        return shown
    return ("±" if shown == figure(dimension, 0) else "+" if delta > 0 else "-") + shown


def span_of(interval: "Interval", *, of_a_change: bool = False) -> str:
    shown = signed if of_a_change else figure
    return f"{shown('task', interval.low)} to {shown('task', interval.high)}"


def coefficient(value: float | None) -> str:
    """A kappa or a correlation, which is no score."""
    return "–" if value is None else f"{value:z.2f}"


def points(share: float | None) -> str:
    """Out of 100."""
    number = 100 * (share or 0)
    shown = f"{number:.0f}" if abs(number) >= 10 else f"{round(number, 1) + 0:g}"
    return f"{shown} point" + "s" * (shown != "1")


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
    return ", ".join(f"pass^{k} {figure('task', chances[k - 1])}" for k in shown)


def by_slice(cells: Sequence[AnyCell]) -> dict[str, dict[str, AnyCell]]:
    rows: dict[str, dict[str, AnyCell]] = {}
    for cell in cells:
        rows.setdefault(cell.slice, {})[cell.dimension] = cell
    return rows


def cases_of(row: Mapping[str, AnyCell]) -> int:
    """Of a slice. Precision also counts the other classes' cases that were taken for it."""
    return max((cell.cases for name, cell in row.items() if name != PRECISION), default=0)


def dimensions_in(cells: Sequence[AnyCell]) -> list[str]:
    return in_order(cell.dimension for cell in cells)
