"""Arguments and options that commands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option
from typer.core import TyperCommand

from slicewatch.model.errors import InputError

_CHOOSES_THE_WORK = {
    "--target",
    "--baseline",
    "--run",
    "--resume",
    "--layer",
    "--prompt",
    "--suite",
    "--text",
    "--trace",
    "--case",
}


class Command(TyperCommand):
    """Click keeps the last of a repeated option, which would leave a named target untested."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        given = self.make_parser(ctx).parse_args(args=list(args))[2]
        for option in given:
            flag = next(iter(_CHOOSES_THE_WORK.intersection(option.opts)), None)
            if flag and not option.multiple and given.count(option) > 1:
                raise InputError(
                    f"{flag} is given {given.count(option)} times, but takes one value. Run the "
                    "command once for each."
                )
        return super().parse_args(ctx, args)


Suite = Annotated[str, Argument(metavar="SUITE", help="A suite file, or a stored suite's name.")]
Suites = Annotated[
    list[str], Argument(metavar="SUITE", help="Suite files, or stored suites' names.")
]
RunId = Annotated[str, Argument(metavar="RUN", help='A run\'s id, as "slicewatch runs" lists it.')]

Db = Annotated[
    str | None,
    Option(
        "--db",
        metavar="STORE",
        help="A path or URL. Default: SLICEWATCH_DB, else .slicewatch/slicewatch.db.",
    ),
]
Yes = Annotated[bool, Option("--yes", help="Replace what is there, without asking.")]
Json = Annotated[bool, Option("--json", help="Print one line of JSON a suite, and nothing else.")]
Target = Annotated[
    str | None,
    Option("--target", "-t", metavar="T", help="A target of the suite, or PROVIDER/MODEL."),
]
OnlySuite = Annotated[str | None, Option("--suite", metavar="SUITE", help="Only this suite's.")]
Repeats = Annotated[
    int | None, Option(metavar="N", help="Samples a case. Default: the suite's gate.repeats.")
]
Concurrency = Annotated[
    int | None, Option(metavar="N", help="Calls at once. Default: the target's concurrency.")
]
DEFAULT_PORT = 8501
SuitesToStore = Annotated[
    list[str] | None, Argument(metavar="SUITE", help="Suite files to store first.")
]
Layer = Annotated[
    str, Option(metavar="LAYER", help="smoke, full or replay. Each runs the layers before it.")
]
Cluster = Annotated[
    str | None,
    Option(
        metavar="URL", help="A Dask scheduler for calls and scoring. Default: SLICEWATCH_CLUSTER."
    ),
]
Port = Annotated[int, Option(metavar="N", min=1, max=65535, help="The dashboard's port.")]
Browser = Annotated[bool, Option(help="Open the dashboard in a browser.")]
FinishedRun = Annotated[
    str | None, Option("--run", metavar="RUN", help="A finished run, instead of --target.")
]
ReleaseId = Annotated[
    str, Argument(metavar="RELEASE", help='A release\'s id, as "slicewatch releases" lists it.')
]
MaxCost = Annotated[
    float | None, Option(metavar="USD", help="Spend no more. Default: the suite's gate.max_cost.")
]
MaxCalls = Annotated[
    int | None, Option(metavar="N", help="Call targets no more often. Default: gate.max_calls.")
]
Name = Annotated[str, Option("--name", metavar="NAME", help="Who you are.", show_default=False)]
Days = Annotated[int, Option(metavar="N", help="How many days to look back.")]
Slice = Annotated[str, Option("--slice", metavar="KEY=VALUE", help="A slice.")]
Commit = Annotated[str, Option(metavar="SHA", help="Only this commit's.", show_default=False)]
Encoding = Annotated[
    str | None, Option(metavar="NAME", help="If it is not UTF-8: windows-1252, utf-16, …")
]
Separator = Annotated[
    str | None, Option(metavar="CHARACTER", help='If it is not found: ";", "tab", …')
]
HeaderRow = Annotated[int | None, Option(metavar="N", help="If it is not found. Counts from 1.")]
Mapping = Annotated[
    list[str] | None,
    Option("--map", metavar="OLD=NEW", help='Rename a column; "OLD=" leaves it out.'),
]
Output = Annotated[Path, Option("--output", "-o", metavar="FILE", help="The file to write.")]
TableOutput = Annotated[
    Path, Option("--output", "-o", metavar="FILE", help="Its ending gives the format.")
]
DryRun = Annotated[bool, Option("--dry-run", help="Only say what would change.")]
CaseId = Annotated[str, Argument(metavar="CASE", help="A case's id.")]
Repeat = Annotated[int, Option(metavar="N", help="Which of its answers.")]


def pairs(written: list[str] | None) -> dict[str, str]:
    for pair in written or []:
        if "=" not in pair:
            raise InputError(f'"{pair}" has no "=". Write it as NAME=VALUE.')
    return dict(pair.split("=", 1) for pair in written or [])
