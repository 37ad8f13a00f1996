"""The `slicewatch` command."""

import gc
import io
import sys
import warnings
from collections.abc import Callable
from copy import copy
from typing import Annotated

from typer import Option, Typer

from slicewatch.cli import (
    alerting,
    auditing,
    authoring,
    baselines,
    cases,
    drifting,
    gating,
    incidents,
    judging,
    receipts,
    reviewing,
    running,
    scheduling,
    serving,
    settings,
    starting,
    storing,
    tracing,
)
from slicewatch.cli.options import Command
from slicewatch.cli.outcomes import report
from slicewatch.garbage import OBJECTS_BETWEEN_COLLECTIONS

app = Typer(
    name="slicewatch",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    *(starting.demo, starting.init, starting.ui, serving.serve, serving.mcp, starting.doctor),
    *(running.run, running.runs, running.samples, running.cancel, running.regressions),
    *(gating.gate, gating.estimate, gating.releases, reviewing.review, reviewing.override),
    *(reviewing.overrule, reviewing.false_alarms, reviewing.thresholds),
    *(drifting.explain, drifting.drift, drifting.coverage, drifting.restratify),
    *(judging.calibrate, settings.embedder),
    *(receipts.log, storing.backup, storing.restore),
):
    app.command(cls=Command)(command)


def _add_group(name: str, purpose: str, commands: dict[str, Callable[..., None]]) -> None:
    group = Typer(no_args_is_help=True, help=purpose)
    for verb, command in commands.items():
        group.command(verb, cls=Command)(command)
    app.add_typer(group, name=name)


_add_group(
    "baseline",
    "Manage a suite's baseline.",
    {
        "pin": baselines.pin,
        "promote": baselines.promote,
        "accept": baselines.accept,
        "list": baselines.history,
        "export": baselines.export,
    },
)
_add_group(
    "suite",
    "Create, edit and export a stored suite.",
    {
        "create": authoring.create,
        "from-promptfoo": authoring.from_promptfoo,
        "from-traces": tracing.start_suite,
        "prompt": authoring.prompt,
        "scoring": authoring.scoring,
        "export": authoring.export,
        "revert": authoring.revert,
    },
)
_add_group(
    "cases",
    "List, edit, import and export cases.",
    {
        "list": cases.list_cases,
        "import": cases.import_cases,
        "export": cases.export_cases,
        "save": cases.save,
        "duplicate": cases.duplicate,
        "archive": cases.archive,
        "tag": cases.tag,
        "accept": cases.accept,
    },
)
_add_group(
    "traces",
    "Import, list and tag production traces.",
    {
        "import": tracing.import_traces,
        "list": tracing.list_traces,
        "infer": tracing.infer,
        "adopt": tracing.adopt,
        "expire": tracing.expire,
    },
)
_add_group(
    "incidents",
    "Record incidents, and turn them into cases.",
    {"add": incidents.add, "case": incidents.case, "list": incidents.list_incidents},
)
_add_group(
    "receipt",
    "Export, verify, anchor and reproduce signed receipts.",
    {
        command.__name__: command
        for command in (
            *(receipts.export, receipts.bundle, receipts.key, receipts.verify, receipts.reproduce),
            *(receipts.chain, receipts.head, receipts.timestamp, receipts.settings),
        )
    },
)
_add_group(
    "store",
    "Encrypt, decrypt or copy the whole store.",
    {"encrypt": storing.encrypt, "decrypt": storing.decrypt, "copy": storing.copy},
)
_add_group(
    "jobs",
    "Schedule calibrations, gates and coverage checks.",
    {
        "add": scheduling.add,
        "list": scheduling.list_jobs,
        "remove": scheduling.remove,
        "run-due": scheduling.run_due,
    },
)
_add_group(
    "alerts",
    "Send alerts to PagerDuty, Slack or a webhook.",
    {
        "add": alerting.add,
        "list": alerting.list_alerts,
        "test": alerting.send_test,
        "remove": alerting.remove,
        "resolve": alerting.resolve,
    },
)
_add_group(
    "tokens",
    "Create and revoke the HTTP API's tokens.",
    {"create": serving.create, "list": serving.list_tokens, "revoke": serving.revoke},
)
_add_group("judges", "List and write judges.", {"list": judging.list_judges, "save": judging.save})
_add_group(
    "audit",
    "Draw, import, label and export audit sets.",
    {
        "draw": auditing.draw,
        "import": auditing.import_audit,
        "list": auditing.list_audits,
        "label": auditing.label,
        "freeze": auditing.freeze,
        "export": auditing.export,
    },
)
_add_group(
    "providers",
    "Save and test the places where models are served.",
    {
        "list": settings.list_providers,
        "add": settings.add,
        "remove": settings.remove,
        "test": settings.check,
    },
)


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


def _narrowed(words: list[str]) -> Typer:
    """Typer builds every command at each start, so it is shown only the one that was named."""
    only = copy(app)
    only.registered_groups = [each for each in app.registered_groups if each.name in words]
    only.registered_commands = [
        each
        for each in app.registered_commands
        if each.callback and each.callback.__name__.replace("_", "-") in words
    ]
    return only if only.registered_groups or only.registered_commands else app


def main() -> None:
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a console without UTF-8 still gets the verdict
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    try:
        _narrowed(sys.argv[1:2])(prog_name="slicewatch")
    except Exception as error:
        sys.exit(report(error))
    finally:
        gc.freeze()  # spares a last collection of what the process is about to drop
