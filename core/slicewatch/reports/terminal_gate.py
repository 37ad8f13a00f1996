"""A gate's baselines, track record and previews for a terminal."""

from collections.abc import Sequence

from rich.console import Console

from slicewatch.baselines.pins import Pin
from slicewatch.gate.thresholds import Previewed
from slicewatch.model.figures import figure
from slicewatch.model.phrases import count, one_line, when
from slicewatch.model.release import Edit
from slicewatch.releases import text as releases_text
from slicewatch.releases.reviews import TrackRecord
from slicewatch.releases.text import review_word
from slicewatch.reports.terminal import marked, print_table, say


def print_pins(console: Console, pins: Sequence[Pin]) -> None:
    if not pins:
        return say(console, 'No baseline yet. Pin one with "slicewatch baseline pin".')
    rows = [
        (
            *(when(pin.pinned_at), pin.run.run, pin.run.target, f"{pin.run.repeats:,}"),
            *(figure("task", pin.run.value("task")), pin.release or "", "now" * (pin is pins[0])),
        )
        for pin in pins
    ]
    return print_table(console, ["pinned", "run", "target", ">repeats", ">task", "from", " "], rows)


def print_edits(console: Console, edits: Sequence[Edit]) -> None:
    if not edits:
        say(console, "Nothing to accept: no edit since the pin is open.")
    for edit in edits:
        was = releases_text.edit_effect(edit)
        say(console, f"  {releases_text.edit_line(edit)}{f' (unedited: {was})' if was else ''}")


def print_track_record(console: Console, record: TrackRecord) -> None:
    if record.rate is not None and record.interval:
        say(
            console,
            f"{count(record.false_alarms, 'false alarm')} in {count(record.good, 'good release')}: "
            f"{record.rate:.1%} ({record.interval.low:.1%} to {record.interval.high:.1%})",
            "bold",
        )
    say(console, record.advice)
    rows = [
        (line.id, marked(review_word(review)), one_line(line.headline, 110))
        for line, review in record.stops
    ]
    if rows:
        print_table(console, ["stop", "review", "verdict"], rows)


def print_previews(console: Console, previews: Sequence[Previewed]) -> None:
    rows = [
        (
            each.release,
            when(each.created_at),
            marked(each.was),
            marked(each.would_be),
            each.headline,
        )
        for each in previews
    ]
    if rows:
        print_table(console, ["release", "decided", "was", "would be", "why"], rows)
