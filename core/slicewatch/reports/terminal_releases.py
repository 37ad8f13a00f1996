"""Releases, baselines, the track record and previews for a terminal."""

from collections.abc import Sequence
from itertools import islice

from rich.console import Console
from rich.text import Text

from slicewatch.baselines.pins import Pin
from slicewatch.gate.thresholds import Previewed
from slicewatch.model.case import ALL
from slicewatch.model.edit import Edit
from slicewatch.model.figures import coefficient, dimensions_in, figure
from slicewatch.model.phrases import count, one_line, when
from slicewatch.model.release import Release
from slicewatch.releases import text as releases_text
from slicewatch.releases.reviews import TrackRecord
from slicewatch.releases.text import review_word
from slicewatch.releases.view import CellTexts, GapTexts, ReleaseView
from slicewatch.reports.terminal import MOST_ROWS, marked, print_table, say, say_status


def print_release(console: Console, release: Release) -> None:
    view = ReleaseView(release)
    say_status(console, view.word, release.headline)
    if view.superseded:
        say(console, f"  {view.superseded}", "bold")
    say(
        console,
        f"  {release.suite}: {release.candidate.target} ({release.candidate.run}) against "
        f"{release.baseline.target} ({release.baseline.run}), release {release.release}"
        + (f", {release.git.label}" if release.git else ""),
        "dim",
    )
    for word, said in (
        ("Overridden", release.override),
        (review_word(release.review), release.review),
    ):
        if said:
            say(console, f"  {word.capitalize()}, by {said.name}. {said.reason}", "yellow")
    for reason in view.causes:
        say(console, f"  • {reason}")
    for remedy in view.remedies:
        say(console, f"  → {remedy}", "bold")
    for caution in view.cautions:
        say(console, f"  ? {caution}", "yellow")
    for note in view.notes:
        say(console, f"  · {note}", "dim")
    _print_cells(console, view)
    if release.replay and view.gaps:
        say(console, f"Replay of {count(release.replay.n_traces, 'trace')}", "bold")
        header = "slice dimension >traces >offline >replay >gap >p status"
        rows = map(GapTexts.of, view.gaps[:MOST_ROWS])
        print_table(console, header.split(), [(*row[:-1], marked(row.word)) for row in rows])
    if release.examples:
        say(console, "Failing cases", "bold")
    for example in release.examples:
        say(console, f"  {example.case}: {example.input}")
        say(console, f"    was  {one_line(example.baseline_output, 110)}", "green")
        say(console, f"    now  {one_line(example.candidate_output, 110)}", "red")
        say(console, f"    {example.dimension}: {one_line(example.reason, 110)}", "dim")
    if view.only_warns:
        say(
            console,
            '\nThe gate is in "mode: warn", so this exits 0. "mode: block" enforces it.',
            "yellow",
        )


def _print_cells(console: Console, view: ReleaseView) -> None:
    # Outside the task, a slice in which nothing happened is not worth a row.
    told = (
        c for c in view.ranked if c.dimension == "task" or c.slice == ALL or c.cause or c.broken
    )
    kept, cells = set(islice(told, MOST_ROWS)), view.release.cells
    shown = [cell for cell in cells if cell in kept or cell.slice == ALL]
    order = dimensions_in(shown)
    rows: list[Sequence[str | Text]] = []
    for cell in sorted(shown, key=lambda cell: order.index(cell.dimension)):
        *texts, word = CellTexts.of(cell)
        power = coefficient(cell.spearman), figure("task", cell.detectable_drop)
        rows.append([*texts, *power, marked(word)])
    header = "slice dimension >cases >baseline >candidate >delta >broken/fixed >p(drop) >rho"
    print_table(console, [*header.split(), ">detects", "status"], rows)
    say(console, f"  {view.cost}", "dim")
    if len(cells) > len(shown):
        say(console, f"  {len(cells) - len(shown):,} more cells are in --json.\n", "dim")


def print_releases(console: Console, releases: Sequence[Release]) -> None:
    if not releases:
        say(console, 'No releases yet. Make one with "slicewatch gate SUITE --target TARGET".')
    for release in releases:
        made = f"  {release.git.label}" if release.git else ""
        say(console, f"{release.release}  {when(release.created_at)}  {release.suite}{made}", "dim")
        say_status(console, release.standing, release.headline)
        if release.superseded_by:
            say(console, f"  {ReleaseView(release).superseded}", "dim")
        if release.override:
            say(console, f"  Overridden, by {release.override.name}.", "yellow")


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
    if waited := record.held_for_evidence:
        say(console, f"Apart from that, {count(waited, 'run')} waited for more cases or labels.")
    rows = [
        (line.id, marked(review_word(now.review)), one_line(line.headline, 110))
        for line, now in record.stops
    ]
    if rows:
        print_table(console, ["stop", "review", "verdict"], rows)


def print_previews(console: Console, previews: Sequence[Previewed]) -> None:
    rows = [
        (
            each.release,
            when(each.created_at),
            marked(each.was),
            marked(each.as_saved),
            marked(each.would_be),
            each.headline,
        )
        for each in previews
    ]
    if rows:
        print_table(console, ["release", "decided", "was", "as saved", "would be", "why"], rows)
