"""A comparison for a terminal."""

from rich.console import Console

from slicewatch.model.case import ALL
from slicewatch.model.comparison import Ranking
from slicewatch.model.figures import figure
from slicewatch.reports.comparison_wording import of_judge
from slicewatch.reports.terminal import MOST_ROWS, marked, print_table, say
from slicewatch.stats.estimates import Interval


def print_ranking(console: Console, ranking: Ranking) -> None:
    say(console, ranking.headline, "bold")
    say(console, f"  {ranking.suite}, comparison {ranking.comparison}", "dim")
    for note in (*ranking.notes, *(of_judge(ranking.judge) if ranking.judge else ())):
        say(console, f"  · {note}")
    print_table(
        console,
        ["entry", " ", f">{ranking.dimension}", "95% interval", ">cost", ">p95", "frontier", "run"],
        [
            (
                *(each.name, marked(each.place), figure("task", each.ranked_value)),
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
        print_table(console, header, rows)


def _span(interval: Interval | None) -> str:
    return f"{interval.low:.2f} to {interval.high:.2f}" if interval else ""
