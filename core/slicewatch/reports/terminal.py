"""Runs and tables for a terminal. Users' text is never read as markup or as control codes."""

import sys
from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from slicewatch.model.case import ALL
from slicewatch.model.dimensions import DIMENSIONS
from slicewatch.model.figures import MARKS, by_slice, dimensions_in, figure, pass_k_words
from slicewatch.model.judge import corrected_scores
from slicewatch.model.phrases import count, dollars, one_line, printable, when
from slicewatch.model.run import Run, Sample

MOST_ROWS = 30
_COLOURS = {"✓": "green", "▲": "green", "✗": "red", "?": "yellow", "!": "yellow", "·": "dim"}


def _console() -> Console:
    # A log file has no width to wrap at.
    return Console(highlight=False, width=None if sys.stdout.isatty() else 200)


def say(text: str, style: str = "") -> None:
    _console().print(Text(printable(text), style), soft_wrap=True)


def say_status(word: str, text: str) -> None:
    say(f"{MARKS[word]} {text}", f"bold {_COLOURS[MARKS[word]]}")


def print_run(run: Run) -> None:
    say(f"{run.run}: {run.suite} on {run.target}, {run.status}", "bold")
    cost = "" if run.cost is None else f", {dollars(run.cost)}"
    say(
        f"  {count(run.samples, 'sample')}: {run.passed:,} passed, {run.failed:,} failed, "
        f"{count(run.errors, 'error')}, {run.unscored:,} unscored{cost}"
    )
    for judge in run.judges:
        say(f"  {judge.sentence}")
    if run.commonest_error:
        say(f"  Commonest error: {run.commonest_error}", "yellow")
    dimensions, slices = dimensions_in(run.cells), by_slice(run.cells)
    corrected = corrected_scores(run.judges)
    rows = [
        (
            name,
            f"{max(cell.cases for cell in cells.values()):,}",
            *(figure(each, run.value(each, name)) for each in dimensions),
            *(own[name].shown if name in own else "" for own in corrected.values()),
        )
        for name, cells in list(slices.items())[:MOST_ROWS]
    ]
    titles = [f">{DIMENSIONS[name].label}" for name in dimensions]
    titles += [f">{name}, corrected" for name in corrected]
    print_table(["slice", ">cases", *titles], rows)
    if len(slices) > MOST_ROWS:
        say(f"  {len(slices) - MOST_ROWS:,} more slices are in --json.", "dim")
    _print_breakdowns(run)


def _print_breakdowns(run: Run) -> None:
    for cell in run.cells:
        if cell.slice == ALL and (words := pass_k_words(cell.pass_k)):
            say(f"  {cell.dimension}: {words}")
    if run.macro_f1 is not None:
        say(f"  Macro F1 is {figure('task', run.macro_f1)} over {len(run.classes):,} classes.")
    if run.fields:
        worst = sorted(run.fields, key=lambda each: each.value)[:MOST_ROWS]
        rows = [(e.field, e.dimension, f"{e.cases:,}", figure("task", e.value)) for e in worst]
        print_table(["field", "dimension", ">cases", ">right"], rows)


def print_runs(runs: Sequence[Run]) -> None:
    if not runs:
        return say('No runs yet. Start one with "slicewatch run SUITE --target TARGET".')
    rows = [
        (
            *(run.run, when(run.created_at), run.suite, run.target, run.status),
            *(f"{run.samples:,}/{run.planned:,}", f"{run.errors:,}"),
            figure("task", run.value("task")),
        )
        for run in runs
    ]
    header = ["run", "started", "suite", "target", "status", ">samples", ">errors", ">task"]
    return print_table(header, rows)


def print_samples(samples: Iterable[Sample]) -> None:
    rows = [
        (
            *(sample.case, str(sample.repeat), marked(sample.outcome)),
            figure("latency", sample.latency_ms),
            one_line(sample.error or sample.output or "", 90),
        )
        for sample in samples
    ]
    print_table(["case", ">repeat", "outcome", ">latency", "output or error"], rows)


def print_table(header: list[str], rows: Iterable[Sequence[str | Text]]) -> None:
    """A title that starts with ">" is right-aligned."""
    table = Table(box=box.SIMPLE_HEAD, header_style="dim", pad_edge=False, collapse_padding=True)
    for title in header:
        name = title.removeprefix(">")
        table.add_column(name, justify="left" if name == title else "right", overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(cell)) if isinstance(cell, str) else cell for cell in row))
    _console().print(table)


def marked(word: str) -> Text:
    return Text(f"{MARKS[word]} {word}", _COLOURS.get(MARKS[word], ""))
