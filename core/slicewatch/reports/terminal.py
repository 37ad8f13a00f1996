"""Runs and releases for a terminal. Users' text is never read as markup or as control codes."""

from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from slicewatch.gate.release import Release
from slicewatch.gate.replay.results import Replay
from slicewatch.gate.replay.rule import worst_gaps_first
from slicewatch.gate.replay.wording import gap_word
from slicewatch.gate.wording import (
    MARKS,
    figure,
    p_figure,
    percent,
    review_word,
    signed,
    status_word,
    usage_words,
    worst_first,
)
from slicewatch.goldens.balance import BucketShare, SliceSize
from slicewatch.goldens.status import CaseStatus
from slicewatch.phrases import count, dollars, listing, one_line, printable, when
from slicewatch.reports.grid import by_slice, dimensions_in
from slicewatch.reports.regressions import Trend
from slicewatch.runs.results import Run, Sample
from slicewatch.scoring.base import DIMENSIONS
from slicewatch.suites.suite import Suite

_MOST_ROWS = 30
_COLOURS = {"✓": "green", "▲": "green", "✗": "red", "?": "yellow", "!": "yellow", "·": "dim"}


def say(console: Console, text: str, style: str = "") -> None:
    console.print(Text(printable(text), style), soft_wrap=True)


def print_release(console: Console, release: Release) -> None:
    say_status(console, release.verdict, release.headline)
    say(
        console,
        f"  {release.suite}: {release.candidate.target} ({release.candidate.run}) against "
        f"{release.baseline.target} ({release.baseline.run}), release {release.release}",
        "dim",
    )
    for word, said in (
        ("Overridden", release.override),
        (review_word(release.review), release.review),
    ):
        if said:
            say(console, f"  {word.capitalize()}, by {said.name}. {said.reason}", "yellow")
    for reason in release.reasons:
        say(console, f"  • {reason}")
    for note in release.notes:
        say(console, f"  · {note}", "dim")
    _print_cells(console, release)
    if release.replay and release.replay.slices:
        _print_replay(console, release.replay)
    if release.examples:
        say(console, "Failing cases", "bold")
    for example in release.examples:
        say(console, f"  {example.case}: {example.input}")
        say(console, f"    was  {one_line(example.baseline_output, 110)}", "green")
        say(console, f"    now  {one_line(example.candidate_output, 110)}", "red")
        say(console, f"    {example.dimension}: {one_line(example.reason, 110)}", "dim")
    if release.mode == "warn" and release.verdict != "pass":
        say(
            console,
            '\nThe gate is in "mode: warn", so this exits 0. "mode: block" enforces it.',
            "yellow",
        )


def say_status(console: Console, word: str, text: str) -> None:
    say(console, f"{MARKS[word]} {text}", f"bold {_COLOURS[MARKS[word]]}")


def _print_cells(console: Console, release: Release) -> None:
    # Outside the task, a slice in which nothing happened is not worth a row.
    cells = [
        cell
        for cell in release.cells
        if cell.dimension == "task" or cell.slice == "all" or cell.cause or cell.broken
    ]
    kept = set(worst_first(cells)[:_MOST_ROWS])
    shown = [cell for cell in cells if cell in kept or cell.slice == "all"]
    rows: list[Sequence[str | Text]] = [
        (
            cell.slice,
            cell.dimension,
            f"{cell.cases:,}",
            figure(cell.dimension, cell.baseline),
            figure(cell.dimension, cell.candidate),
            signed(cell.dimension, cell.delta),
            p_figure(cell.p_value),
            *("–" if n is None else f"{n:.2f}" for n in (cell.spearman, cell.detectable_drop)),
            marked(status_word(cell)),
        )
        for cell in sorted(shown, key=lambda cell: DIMENSIONS.index(cell.dimension))
    ]
    header = [
        "slice",
        "dimension",
        ">cases",
        ">baseline",
        ">candidate",
        ">delta",
        ">p",
        ">rho",
        ">detects",
        "status",
    ]
    print_table(console, header, rows)
    for cell in shown:
        if cell.slice == "all" and cell.candidate_usage:
            was, now = usage_words(cell.baseline_usage), usage_words(cell.candidate_usage)
            say(console, f"  A sample takes: {now} (baseline: {was})", "dim")
    if len(release.cells) > len(shown):
        say(console, f"  {len(release.cells) - len(shown):,} more cells are in --json.\n", "dim")


def _print_replay(console: Console, replay: Replay) -> None:
    say(console, f"Replay of {count(replay.n_traces, 'trace')}", "bold")
    rows: list[Sequence[str | Text]] = [
        (
            *(gap.slice, gap.dimension, f"{gap.traces:,}"),
            *(figure("task", gap.offline), figure("task", gap.replay), signed("task", gap.gap)),
            p_figure(gap.p_value),
            marked(gap_word(gap)),
        )
        for gap in worst_gaps_first(replay.slices)[:_MOST_ROWS]
    ]
    header = "slice dimension >traces >offline >replay >gap >p status"
    print_table(console, header.split(), rows)


def print_run(console: Console, run: Run) -> None:
    say(console, f"{run.run}: {run.suite} on {run.target}, {run.status}", "bold")
    cost = "" if run.cost is None else f", {dollars(run.cost)}"
    say(
        console,
        f"  {count(run.samples, 'sample')}: {run.passed:,} passed, {run.failed:,} failed, "
        f"{count(run.errors, 'error')}, {run.unscored:,} unscored{cost}",
    )
    for judge in run.judges:
        say(console, f"  {judge.sentence}")
    if run.commonest_error:
        say(console, f"  Commonest error: {run.commonest_error}", "yellow")
    dimensions, slices = dimensions_in(run.cells), by_slice(run.cells)
    rows = [
        (
            name,
            f"{max(cell.cases for cell in cells.values()):,}",
            *(figure(each, run.value(each, name)) for each in dimensions),
        )
        for name, cells in list(slices.items())[:_MOST_ROWS]
    ]
    titles = [">p95 latency" if name == "latency" else f">{name}" for name in dimensions]
    print_table(console, ["slice", ">cases", *titles], rows)
    if len(slices) > _MOST_ROWS:
        say(console, f"  {len(slices) - _MOST_ROWS:,} more slices are in --json.", "dim")


def print_runs(console: Console, runs: Sequence[Run]) -> None:
    if not runs:
        return say(console, 'No runs yet. Start one with "slicewatch run SUITE --target TARGET".')
    rows = [
        (
            *(run.run, when(run.created_at), run.suite, run.target, run.status),
            *(f"{run.samples:,}/{run.planned:,}", f"{run.errors:,}"),
            figure("task", run.value("task")),
        )
        for run in runs
    ]
    header = ["run", "started", "suite", "target", "status", ">samples", ">errors", ">task"]
    return print_table(console, header, rows)


def print_releases(console: Console, releases: Sequence[Release]) -> None:
    if not releases:
        say(console, 'No releases yet. Make one with "slicewatch gate SUITE --target TARGET".')
    for release in releases:
        say(console, f"{release.release}  {when(release.created_at)}  {release.suite}", "dim")
        say_status(console, release.verdict, release.headline)


def print_samples(console: Console, samples: Iterable[Sample]) -> None:
    rows = [
        (
            *(sample.case, str(sample.repeat), marked(sample.outcome)),
            figure("latency", sample.latency_ms),
            one_line(sample.error or sample.output or "", 90),
        )
        for sample in samples
    ]
    print_table(console, ["case", ">repeat", "outcome", ">latency", "output or error"], rows)


def print_cases(
    console: Console,
    suite: Suite,
    statuses: dict[str, CaseStatus],
    mix: list[BucketShare],
    sizes: list[SliceSize],
) -> None:
    rows = [
        (
            case.id,
            marked(statuses[case.id].word),
            figure("task", statuses[case.id].score),
            one_line(case.label, 80),
        )
        for case in suite.cases
    ]
    print_table(console, ["case", "status", ">score", "input"], rows)
    say(
        console,
        ", ".join(f"{each.bucket} {each.share:.0%} (advised {each.advised:.0%})" for each in mix),
    )
    if small := [
        f"{each.slice} ({each.cases} of {each.needed})" for each in sizes if each.too_small
    ]:
        say(console, f"Too small to gate: {listing(small)}.", "yellow")


def print_trends(console: Console, trends: Sequence[Trend]) -> None:
    if not trends:
        return say(console, "No runs in this period. Run a suite, or raise --days.")
    rows: list[Sequence[str | Text]] = [
        (
            *(trend.prompt, trend.provider, trend.model),
            marked(trend.state),
            *(
                f"{number:,}"
                for number in (
                    trend.runs,
                    trend.passed,
                    trend.failed,
                    trend.errors + trend.unscored,
                )
            ),
            *(figure("task", trend.mean), figure("task", trend.last), percent(trend.drift)),
            when(trend.last_run_at),
        )
        for trend in trends
    ]
    header = "prompt provider model state >runs >passed >failed >other >mean >last >drift when"
    print_table(console, header.split(), rows)
    return say(console, 'Positive drift is worse. "other" is errors and unscored samples.', "dim")


def print_table(console: Console, header: list[str], rows: Iterable[Sequence[str | Text]]) -> None:
    """A title that starts with ">" is right-aligned."""
    table = Table(box=box.SIMPLE_HEAD, header_style="dim", pad_edge=False, collapse_padding=True)
    for title in header:
        table.add_column(
            title.removeprefix(">"), justify="right" if title[0] == ">" else "left", overflow="fold"
        )
    for row in rows:
        table.add_row(*(Text(printable(cell)) if isinstance(cell, str) else cell for cell in row))
    console.print(table)


def marked(word: str) -> Text:
    return Text(f"{MARKS[word]} {word}", _COLOURS.get(MARKS[word], ""))
