"""Releases, baselines, the track record and previews for a terminal."""

from collections.abc import Sequence
from itertools import islice

from rich.text import Text

from slicewatch.baselines.pins import Pin
from slicewatch.gate.thresholds import Previewed
from slicewatch.model.case import ALL
from slicewatch.model.edit import Edit
from slicewatch.model.figures import coefficient, dimensions_in, figure
from slicewatch.model.phrases import count, one_line, when
from slicewatch.model.release import Release
from slicewatch.releases.reviews import TrackRecord
from slicewatch.releases.text import edit_effect, edit_line, review_word
from slicewatch.releases.view import CellTexts, GapTexts, ReleaseView
from slicewatch.reports.terminal import MOST_ROWS, marked, print_table, say, say_status


def print_release(release: Release) -> None:
    view = ReleaseView(release)
    say_status(view.word, release.headline)
    if view.superseded:
        say(f"  {view.superseded}", "bold")
    say(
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
            say(f"  {word.capitalize()}, by {said.name}. {said.reason}", "yellow")
    for reason in view.causes:
        say(f"  • {reason}")
    for remedy in view.remedies:
        say(f"  → {remedy}", "bold")
    for caution in view.cautions:
        say(f"  ? {caution}", "yellow")
    for note in view.notes:
        say(f"  · {note}", "dim")
    _print_cells(view)
    if release.replay and view.gaps:
        say(f"Replay of {count(release.replay.n_traces, 'trace')}", "bold")
        header = "slice dimension >traces >offline >replay >gap >p status"
        rows = map(GapTexts.of, view.gaps[:MOST_ROWS])
        print_table(header.split(), [(*row[:-1], marked(row.word)) for row in rows])
    if release.examples:
        say("Failing cases", "bold")
    for example in release.examples:
        say(f"  {example.case}: {example.input}")
        say(f"    was  {one_line(example.baseline_output, 110)}", "green")
        say(f"    now  {one_line(example.candidate_output, 110)}", "red")
        say(f"    {example.dimension}: {one_line(example.reason, 110)}", "dim")
    if view.only_warns:
        say('\nThe gate is in "mode: warn", so this exits 0. "mode: block" enforces it.', "yellow")


def _print_cells(view: ReleaseView) -> None:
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
    print_table([*header.split(), ">detects", "status"], rows)
    say(f"  {view.cost}", "dim")
    if len(cells) > len(shown):
        say(f"  {len(cells) - len(shown):,} more cells are in --json.\n", "dim")


def print_releases(releases: Sequence[Release]) -> None:
    if not releases:
        say('No releases yet. Make one with "slicewatch gate SUITE --target TARGET".')
    for release in releases:
        made = f"  {release.git.label}" if release.git else ""
        say(f"{release.release}  {when(release.created_at)}  {release.suite}{made}", "dim")
        say_status(release.standing, release.headline)
        if release.superseded_by:
            say(f"  {ReleaseView(release).superseded}", "dim")
        if release.override:
            say(f"  Overridden, by {release.override.name}.", "yellow")


def print_pins(pins: Sequence[Pin]) -> None:
    if not pins:
        return say('No baseline yet. Pin one with "slicewatch baseline pin".')
    rows = [
        (
            *(when(pin.pinned_at), pin.run.run, pin.run.target, f"{pin.run.repeats:,}"),
            *(figure("task", pin.run.value("task")), pin.release or "", "now" * (pin is pins[0])),
        )
        for pin in pins
    ]
    return print_table(["pinned", "run", "target", ">repeats", ">task", "from", " "], rows)


def print_edits(edits: Sequence[Edit]) -> None:
    if not edits:
        say("Nothing to accept: no edit since the pin is open.")
    for edit in edits:
        was = edit_effect(edit)
        say(f"  {edit_line(edit)}{f' (unedited: {was})' if was else ''}")


def print_track_record(record: TrackRecord) -> None:
    if record.rate is not None and record.interval:
        say(
            f"{count(record.false_alarms, 'false alarm')} in {count(record.good, 'good release')}: "
            f"{record.rate:.1%} ({record.interval.low:.1%} to {record.interval.high:.1%})",
            "bold",
        )
    say(record.advice)
    if waited := record.held_for_evidence:
        say(f"Apart from that, {count(waited, 'run')} waited for more cases or labels.")
    rows = [
        (line.id, marked(review_word(now.review)), one_line(line.headline, 110))
        for line, now in record.stops
    ]
    if rows:
        print_table(["stop", "review", "verdict"], rows)


def print_previews(previews: Sequence[Previewed]) -> None:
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
        print_table(["release", "decided", "was", "as saved", "would be", "why"], rows)
