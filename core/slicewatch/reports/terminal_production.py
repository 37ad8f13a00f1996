"""Traces, coverage, replay, drift and explanations for a terminal."""

from collections.abc import Sequence

from rich.console import Console
from rich.text import Text

from slicewatch.gate.explainer import Explanation
from slicewatch.model.drift import Light, Series
from slicewatch.model.figures import figure, signed
from slicewatch.model.phrases import count, one_line, when
from slicewatch.model.trace import Trace
from slicewatch.reports.terminal import marked, print_table, say, say_status
from slicewatch.traces.incidents import Incident
from slicewatch.traces.inference import CandidateSlice
from slicewatch.traces.traffic import Coverage

_MOST_ROWS = 40
_BAR_WIDTH = 40


def print_coverage(console: Console, found: Coverage, candidates: Sequence[CandidateSlice]) -> None:
    say_status(
        console, "backfill" if found.due else "ok" if found.traces else "open", found.headline
    )
    rows: list[Sequence[str | Text]] = [
        (
            each.slice,
            f"{each.traces:,}",
            f"{each.traffic_share or 0:.1%}",
            f"{each.cases:,}",
            f"{each.golden_share:.1%}",
            marked("backfill") if each.backfill else "",
        )
        for each in found.slices[:_MOST_ROWS]
    ]
    print_table(console, ["slice", ">traces", ">traffic", ">cases", ">golden", " "], rows)
    if found.untagged:
        untagged = count(found.untagged, "untagged trace")
        say(console, f'"slicewatch traces infer" can tag the {untagged}.')
    for each in candidates:
        say(console, f'Candidate slice "{each.name}", {each.traffic_share:.1%} of traffic:', "bold")
        for example in each.examples[:3]:
            say(console, f"  {example}")
    last = f"on {when(found.stratified_at)}" if found.stratified_at else "never"
    say(console, f"Last restratified: {last}.{' It is overdue.' * found.overdue}", "dim")


def print_traces(console: Console, traces: Sequence[Trace]) -> None:
    rows = [
        (
            trace.id,
            when(trace.timestamp),
            " ".join(trace.as_case().slices[1:]) + " (inferred)" * bool(trace.inferred),
            one_line(trace.as_case().text, 60),
            one_line(trace.output or "", 60),
        )
        for trace in traces
    ]
    print_table(console, ["trace", "when", "slices", "input", "output"], rows)


def print_incidents(console: Console, incidents: Sequence[Incident]) -> None:
    if not incidents:
        return say(console, 'No incident yet. Record one with "slicewatch incidents add".')
    rows: list[Sequence[str | Text]] = [
        (each.incident, when(each.created_at), marked(each.state), each.slice, each.title)
        for each in incidents
    ]
    return print_table(console, ["incident", "recorded", "state", "slice", "title"], rows)


def print_drift(console: Console, lights: Sequence[Light], found: Sequence[Series]) -> None:
    rows: list[Sequence[str | Text]] = [
        (e.kind, marked(e.state), e.figure, e.detail) for e in lights
    ]
    print_table(console, ["drift", "state", ">now", " "], rows)
    rows = [
        (
            *(each.kind, each.name, each.dimension or "", f"{len(each.points):,}"),
            *(figure(each.dimension or "", each.points[at].value) for at in (0, -1)),
            marked(each.points[-1].status.replace("_", " ")),
        )
        for each in found
    ]
    if rows:
        print_table(console, ["kind", "of", "dimension", ">points", ">first", ">last", " "], rows)


def print_explanation(console: Console, found: Explanation) -> None:
    say(console, found.headline, "bold")
    for cell in found.cells:
        say(console, f"\n{cell.dimension} on {cell.slice}")
        level = cell.baseline
        rows: list[Sequence[str | Text]] = [("baseline", f"{level:.3f}", "", _bar(0, level, "dim"))]
        for cause in cell.causes:
            share = "" if cause.share is None else f"{round(cause.share * 100)}%"
            bar = _bar(level, level + cause.effect, "red" if cause.effect < 0 else "green")
            rows.append((cause.input, signed("task", cause.effect), share, bar))
            level += cause.effect
        rows.append(("candidate", f"{cell.candidate:.3f}", "", _bar(0, cell.candidate, "dim")))
        print_table(console, ["input", ">effect", ">share", " "], rows)
    for note in found.notes:
        say(console, f"  · {note}", "dim")


def _bar(one_end: float, other_end: float, style: str) -> Text:
    start, end = sorted(round(max(0, each) * _BAR_WIDTH) for each in (one_end, other_end))
    return Text(" " * start + "█" * (end - start), style)
