"""Calibrations, judges and audit sets for a terminal."""

from collections.abc import Sequence

from rich.console import Console

from slicewatch.judges.audit_set import AuditSet
from slicewatch.judges.calibration import Calibration
from slicewatch.judges.roster import JudgeStanding
from slicewatch.judges.text import figure_rows
from slicewatch.model.figures import figure
from slicewatch.model.phrases import count, listing, one_line, when
from slicewatch.reports.terminal import marked, print_table, say, say_status

_DISAGREEMENTS = 5


def print_calibrations(console: Console, found: Sequence[Calibration]) -> None:
    for each in found:
        say_status(
            console, each.state, f'{each.state.capitalize()}: "{each.judge}" on "{each.audit_set}"'
        )
        for reason in each.reasons:
            say(console, f"  {reason}")
    columns = [figure_rows(each) for each in found]
    titles = [f"{each.judge} {each.judge_sha[:8]}" for each in found]
    rows = [(name, *(column[name] for column in columns)) for name in columns[0]]
    print_table(console, ["figure", *titles], rows)
    first = found[0]
    if weak := [each.slice for each in first.slices if each.weak]:
        say(console, f"Weak on: {listing(weak)}.", "yellow")
    if first.disagreements:
        say(console, "Widest disagreements, on a scale of 0 to 1", "bold")
    for item in first.disagreements[:_DISAGREEMENTS]:
        say(
            console,
            f"  {item.item}: labels {item.people:.2f}, judge {item.judge:.2f}. "
            + one_line(item.input, 90),
        )
        say(console, f"    {one_line(item.reason or item.output, 120)}", "dim")


def print_judges(console: Console, found: Sequence[JudgeStanding], alerts: Sequence[str]) -> None:
    rows = [
        (
            each.label,
            marked(each.trust.state),
            each.model,
            figure("task", basis.noise_floor if (basis := each.trust.basis) else None),
            f"{basis.dimension}, {when(basis.created_at)}" if basis else "never",
        )
        for each in found
    ]
    print_table(console, ["judge", "state", "model", ">noise floor", "calibrated"], rows)
    for alert in alerts:
        say(console, f"Alert: {alert}", "red")


def print_audit(console: Console, audit: AuditSet) -> None:
    sheet = audit.sheet
    origin = ", model-labelled" if sheet.model_labelled else ""
    items = count(len(sheet.items), "item")
    say(
        console,
        f"{audit.name}: {items} on {sheet.dimension}, scale {sheet.scale}{origin} "
        f"({audit.version.sha[:12]})",
        "bold",
    )
    say(
        console,
        "  Labels: " + ", ".join(f"{rater} {len(done):,}" for rater, done in audit.labels.items()),
    )
