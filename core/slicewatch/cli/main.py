"""The `slicewatch` command."""

import gc
import io
import sys
from typing import Annotated

from typer import Option, Typer

from slicewatch.cli import gating, running, starting
from slicewatch.cli.outcomes import report

app = Typer(
    name="slicewatch",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
baseline = Typer(no_args_is_help=True, help="Manage a suite's baseline.")
baseline.command()(gating.pin)

for command in (
    starting.demo,
    starting.init,
    starting.ui,
    running.run,
    running.runs,
    running.samples,
    running.cancel,
    gating.gate,
    gating.releases,
):
    app.command()(command)
app.add_typer(baseline, name="baseline")


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(version("slicewatch"))
        sys.exit(0)


@app.callback()
def _slicewatch(
    version: Annotated[
        bool, Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Regression tests for LLM releases that catch the slice a total hides."""


def main() -> None:
    gc.set_threshold(50_000)  # the default rescans what imports and tables have just built
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a console without UTF-8 still gets the verdict
    try:
        app(prog_name="slicewatch")
    except Exception as error:
        sys.exit(report(error))
