"""Cells in words."""

from collections.abc import Sequence

from slicewatch.decision.tally import SIGNIFICANCE
from slicewatch.model.dimensions import MEASURED_DIMENSIONS, PRECISION
from slicewatch.model.figures import figure
from slicewatch.model.messages import sentence
from slicewatch.model.phrases import count
from slicewatch.model.release import Cell, Release, Review, Usage, UsageChange

DENSE_LEGEND = (
    "Changes are in points out of 100, or in per cent of what is measured. ✓ ok, ▲ improved, "
    "✗ regressed, ? undecided, · no limit or new."
)


def review_word(review: Review | None) -> str:
    return review.kind.replace("_", " ") if review else "unreviewed"


def usage_words(usage: Usage | None) -> str:
    """What one sample takes."""
    if usage is None:
        return "–"
    sides = {"in": usage.input_tokens, "out": usage.output_tokens}
    tokens = ", ".join(f"{n:,.0f} {side}" for side, n in sides.items() if n is not None)
    cost = "" if usage.cost is None else figure("cost", usage.cost)
    return ", ".join(filter(None, [tokens and f"tokens {tokens}", cost])) or "–"


def usage_change_words(change: UsageChange | None) -> str:
    """What a sample takes against the baseline's, cost first."""
    if change is None:
        return "No cost is known: neither side reports a price or tokens."
    then, now = change.baseline.cost, change.candidate.cost
    if then is None or now is None:
        moved = "The change in cost is not known, for lack of a price."
    elif figure("cost", then) == figure("cost", now):
        moved = "The cost is unchanged."
    elif not then:
        moved = "The baseline cost nothing."
    elif now >= 2 * then:
        moved = f"It costs {now / then:,.1f} times as much."
    else:
        moved = f"It costs {abs(now / then - 1):.0%} {'more' if now > then else 'less'}."
    sides = f"{usage_words(change.candidate)} (baseline: {usage_words(change.baseline)})"
    return f"{moved} A sample takes: {sides}."


def in_brief(cell: Cell) -> str:
    """A cell's change in a few characters: points of a score, or per cent of a measured figure."""
    if cell.delta is None:
        return "–"
    if cell.dimension not in MEASURED_DIMENSIONS:
        return f"{round(cell.delta * 100):+d}".replace("+0", "0")
    if not cell.baseline:
        return "0%" if not cell.delta else "up"
    rise = cell.delta / cell.baseline
    return f"×{1 + rise:,.0f}" if rise >= 9 else f"{round(rise * 100):+d}%".replace("+0", "0")


def flips(cell: Cell) -> str:
    """Broken beside fixed."""
    return "–" if cell.max_drop is None else f"{cell.broken:,}/{cell.fixed:,}"


def power_words(cell: Cell) -> str:
    """What the cell could have caught."""
    if (
        cell.max_drop is None
        or cell.cases_to_tell
        or cell.dimension == PRECISION
        or cell.cause == "drop"
    ):
        return ""
    if cell.detectable_drop is None:
        found = "These samples are too few to prove any drop."
    else:
        found = f"A drop of {cell.detectable_drop:.2f} would be caught four times in five."
    if cell.cases_needed is None or cell.cases_needed <= cell.cases:
        return found
    return f"{found} To catch {2 * cell.max_drop:g} it needs {count(cell.cases_needed, 'case')}."


def status_word(cell: Cell) -> str:
    """The status, unless "ok" would claim more than was checked."""
    if cell.status != "ok":
        return cell.status
    if cell.dimension in MEASURED_DIMENSIONS and cell.wall is None and cell.max_rise is None:
        return "no limit"
    if cell.cause in ("underpowered", "churn"):
        return "within churn" if cell.within_churn else "underpowered"
    return "ok" if cell.cases or cell.wall is not None else "new"


def interval_words(cell: Cell) -> str:
    """Why the interval seems to contradict the p-value. Empty if it doesn't."""
    if cell.interval is None or cell.p_value is None:
        return ""
    if cell.p_value <= SIGNIFICANCE and cell.interval.high >= 0:
        return (
            "The interval reaches 0 since it is about other cases like these. The test is about "
            "these very cases, and they did get worse."
        )
    if cell.interval.high < 0 and cell.p_value > SIGNIFICANCE:
        return (
            "The interval lies under 0, but it sees this slice alone. The test also allows for "
            f"{'churn, and for ' if cell.churn else ''}how many cells were looked at."
        )
    return ""


def on_a_page(release: Release, lines: Sequence[str]) -> list[str]:
    """A release's signed lines, with a button wherever they name a command."""
    reworded = {sentence(each): sentence(each, "page") for each in release.findings}
    return [reworded.get(line, line) for line in lines]
