"""Cases and their trends for a terminal."""

from collections.abc import Sequence

from rich.console import Console
from rich.text import Text

from slicewatch.model.figures import figure, percent
from slicewatch.model.phrases import listing, one_line, when
from slicewatch.model.suite import Suite
from slicewatch.model.trend import Trend
from slicewatch.reports.terminal import marked, print_table, say
from slicewatch.suites.status import BucketShare, CaseStatus, SliceSize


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
