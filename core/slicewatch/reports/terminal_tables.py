"""Comparisons, cases, judges, traffic and explanations for a terminal."""

from collections.abc import Sequence

from rich.text import Text

from slicewatch.compare.text import of_judge
from slicewatch.gate.explainer import Explanation
from slicewatch.judges.audit_set import AuditSet
from slicewatch.judges.calibration import Calibration
from slicewatch.judges.roster import JudgeStanding
from slicewatch.judges.text import figure_rows
from slicewatch.model.case import ALL
from slicewatch.model.comparison import Ranking
from slicewatch.model.figures import figure, percent, signed, span_of
from slicewatch.model.live import shown
from slicewatch.model.phrases import count, listing, one_line, when
from slicewatch.model.suite import Suite
from slicewatch.model.trace import Trace
from slicewatch.monitoring.drift import Light, Series
from slicewatch.monitoring.regressions import Trend
from slicewatch.reports.terminal import MOST_ROWS, marked, print_table, say, say_status
from slicewatch.stats.estimates import Interval
from slicewatch.suites.status import BucketShare, CaseStatus, SliceSize
from slicewatch.traces.incidents import Incident
from slicewatch.traces.inference import CandidateSlice
from slicewatch.traces.traffic import Coverage

_DISAGREEMENTS = 5
_MOST_ROWS = 40
_BAR_WIDTH = 40


def print_ranking(ranking: Ranking) -> None:
    say(ranking.headline, "bold")
    say(f"  {ranking.suite}, comparison {ranking.comparison}", "dim")
    for note in (*ranking.notes, *(of_judge(ranking.judge) if ranking.judge else ())):
        say(f"  · {note}")
    print_table(
        ["entry", " ", f">{ranking.dimension}", "95% interval", ">cost", ">p95", "frontier", "run"],
        [
            (
                *(each.name, marked(ranking.word_for(each)), figure("task", each.ranked_value)),
                *(_span(each.interval), figure("cost", each.cost), figure("latency", each.p95_ms)),
                *("yes" * each.on_frontier, each.run + " (reused)" * each.reused),
            )
            for each in ranking.best_first
        ],
    )
    if overall := [each for each in ranking.preferences if each.slice == ALL][:MOST_ROWS]:
        rows = [
            (
                e.a,
                e.b,
                *map(str, (e.wins, e.ties, e.losses, e.unjudged)),
                figure("task", e.win_rate),
                _span(e.interval),
            )
            for e in overall
        ]
        header = [
            "entry",
            "against",
            ">wins",
            ">ties",
            ">losses",
            ">unjudged",
            ">win rate",
            "95% interval",
        ]
        print_table(header, rows)


def _span(interval: Interval | None) -> str:
    return span_of(interval) if interval else ""


def print_cases(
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
    print_table(["case", "status", ">score", "input"], rows)
    say(", ".join(f"{each.bucket} {each.share:.0%} (advised {each.advised:.0%})" for each in mix))
    if small := [
        f"{each.slice} ({each.cases} of {each.needed})" for each in sizes if each.too_small
    ]:
        say(f"Too small to gate: {listing(small)}.", "yellow")


def print_trends(trends: Sequence[Trend]) -> None:
    if not trends:
        return say("No runs in this period. Run a suite, or raise --days.")
    rows: list[Sequence[str | Text]] = [
        (
            *(trend.prompt, trend.provider, trend.model),
            marked(trend.state),
            *(f"{number:,}" for number in (trend.runs, trend.passed, trend.failed)),
            f"{trend.errors + trend.unscored:,}",
            *(figure("task", trend.mean), figure("task", trend.last), percent(trend.drift)),
            when(trend.last_run_at),
        )
        for trend in trends
    ]
    header = "prompt provider model state >runs >passed >failed >other >mean >last >drift when"
    print_table(header.split(), rows)
    return say('Positive drift is worse. "other" is errors and unscored samples.', "dim")


def print_calibrations(found: Sequence[Calibration]) -> None:
    for each in found:
        say_status(each.state, f'{each.state.capitalize()}: "{each.judge}" on "{each.audit_set}"')
        for reason in each.reasons:
            say(f"  {reason}")
    columns = [figure_rows(each) for each in found]
    titles = [f"{each.judge} {each.judge_sha[:8]}" for each in found]
    rows = [(name, *(column[name] for column in columns)) for name in columns[0]]
    print_table(["figure", *titles], rows)
    first = found[0]
    if weak := [each.slice for each in first.slices if each.weak]:
        say(f"Weak on: {listing(weak)}.", "yellow")
    if first.disagreements:
        say("Widest disagreements, on a scale of 0 to 1", "bold")
    for item in first.disagreements[:_DISAGREEMENTS]:
        say(
            f"  {item.item}: labels {figure('task', item.people)}, judge "
            f"{figure('task', item.judge)}. " + one_line(item.input, 90)
        )
        say(f"    {one_line(item.reason or item.output, 120)}", "dim")


def print_judges(found: Sequence[JudgeStanding], alerts: Sequence[str]) -> None:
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
    print_table(["judge", "state", "model", ">points off", "calibrated"], rows)
    for alert in alerts:
        say(f"Alert: {alert}", "red")


def print_audit(audit: AuditSet) -> None:
    sheet = audit.sheet
    origin = ", model-labelled" if sheet.model_labelled else ""
    items = count(len(sheet.items), "item")
    say(
        f"{audit.name}: {items} on {sheet.dimension}, scale {sheet.scale}{origin} "
        f"({audit.version.sha[:12]})",
        "bold",
    )
    say("  Labels: " + ", ".join(f"{rater} {len(done):,}" for rater, done in audit.labels.items()))


def print_coverage(found: Coverage, candidates: Sequence[CandidateSlice]) -> None:
    say_status("backfill" if found.due else "ok" if found.traces else "open", found.headline)
    rows = [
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
    print_table(["slice", ">traces", ">traffic", ">cases", ">golden", " "], rows)
    if found.untagged:
        untagged = count(found.untagged, "untagged trace")
        say(f'"slicewatch traces infer" can tag the {untagged}.')
    for each in candidates:
        say(f'Candidate slice "{each.name}", {each.traffic_share:.1%} of traffic:', "bold")
        for example in each.examples[:3]:
            say(f"  {example}")
    last = f"on {when(found.stratified_at)}" if found.stratified_at else "never"
    say(f"Last restratified: {last}.{' It is overdue.' * found.overdue}", "dim")


def print_traces(traces: Sequence[Trace]) -> None:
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
    print_table(["trace", "when", "slices", "input", "output"], rows)


def print_incidents(incidents: Sequence[Incident]) -> None:
    if not incidents:
        return say('No incident yet. Record one with "slicewatch incidents add".')
    rows = [
        (each.incident, when(each.created_at), marked(each.state), each.slice, each.title)
        for each in incidents
    ]
    return print_table(["incident", "recorded", "state", "slice", "title"], rows)


def print_drift(lights: Sequence[Light], found: Sequence[Series]) -> None:
    states = [(e.kind, marked(e.state), e.figure, e.detail) for e in lights]
    print_table(["drift", "state", ">now", " "], states)
    rows: list[Sequence[str | Text]] = [
        (
            *(each.kind, each.name, each.dimension or "", f"{len(each.points):,}"),
            *(shown(each.dimension or "", each.points[at].value) for at in (0, -1)),
            marked(each.points[-1].status.replace("_", " ")),
        )
        for each in found
    ]
    if rows:
        print_table(["kind", "of", "dimension", ">points", ">first", ">last", " "], rows)


def print_explanation(found: Explanation) -> None:
    say(found.headline, "bold")
    for cell in found.cells:
        say(f"\n{cell.dimension} on {cell.slice}")
        level = cell.baseline
        rows: list[Sequence[str | Text]] = [
            ("baseline", figure("task", level), "", _bar(0, level, "dim"))
        ]
        for cause in cell.causes:
            share = "" if cause.share is None else f"{round(cause.share * 100)}%"
            bar = _bar(level, level + cause.effect, "red" if cause.effect < 0 else "green")
            rows.append((cause.input, signed("task", cause.effect), share, bar))
            level += cause.effect
        rows.append(
            ("candidate", figure("task", cell.candidate), "", _bar(0, cell.candidate, "dim"))
        )
        print_table(["input", ">effect", ">share", " "], rows)
    for note in found.notes:
        say(f"  · {note}", "dim")


def _bar(one_end: float, other_end: float, style: str) -> Text:
    start, end = sorted(round(max(0, each) * _BAR_WIDTH) for each in (one_end, other_end))
    return Text(" " * start + "█" * (end - start), style)
