"""The `slicewatch` command."""

import gc
import io
import os
import sys
import warnings
from collections.abc import Callable
from copy import copy
from typing import Annotated

from typer import Option, Typer

from slicewatch import context
from slicewatch._util.bulk import OBJECTS_BETWEEN_COLLECTIONS
from slicewatch.frontends.cli import (
    alerts,
    audit_sets,
    baselines,
    cases,
    comparisons,
    drift,
    erasure,
    failures,
    gate,
    incidents,
    judges,
    receipts,
    reviews,
    runs,
    schedules,
    server,
    settings,
    start,
    store,
    suites,
    traces,
)
from slicewatch.frontends.cli.options import Command
from slicewatch.frontends.cli.outcomes import report
from slicewatch.frontends.cli.tasks import ByTask

app = Typer(
    name="slicewatch",
    cls=ByTask,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    *(start.demo, start.init, start.ui, server.serve, server.mcp, start.doctor),
    *(runs.run, runs.runs, runs.samples, runs.cancel, runs.regressions),
    *(comparisons.compare, failures.patterns, failures.rescore),
    *(gate.gate, gate.estimate, gate.releases, reviews.review, reviews.override),
    *(reviews.overrule, reviews.false_alarms, reviews.thresholds),
    *(drift.explain, drift.drift, drift.coverage, drift.restratify),
    *(judges.calibrate, settings.embedder),
    *(receipts.log, store.backup, store.restore),
    *(erasure.forget, erasure.prune, erasure.delete),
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
        "create": suites.create,
        "from-promptfoo": suites.from_promptfoo,
        "from-traces": traces.start_suite,
        "prompt": suites.prompt,
        "scoring": suites.scoring,
        "export": suites.export,
        "revert": suites.revert,
    },
)
_add_group(
    "cases",
    "List, edit, check, draft, import and export cases.",
    {
        "list": cases.list_cases,
        "import": cases.import_cases,
        "export": cases.export_cases,
        "save": cases.save,
        "duplicate": cases.duplicate,
        "archive": cases.archive,
        "tag": cases.tag,
        "accept": cases.accept,
        "undo": cases.undo,
        "write-back": cases.write_back,
        "note": failures.note,
        "lint": failures.lint,
        "generate": failures.generate,
        "drafts": failures.drafts,
    },
)
_add_group(
    "traces",
    "Import, list and tag production traces.",
    {
        "import": traces.import_traces,
        "list": traces.list_traces,
        "infer": traces.infer,
        "adopt": traces.adopt,
        "expire": traces.expire,
    },
)
_add_group(
    "incidents",
    "Record incidents, and turn them into cases.",
    {
        "add": incidents.add,
        "edit": incidents.edit,
        "case": incidents.case,
        "list": incidents.list_incidents,
    },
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
    {"encrypt": store.encrypt, "decrypt": store.decrypt, "copy": store.copy},
)
_add_group(
    "jobs",
    "Schedule calibrations, gates, coverage checks and pruning.",
    {
        "add": schedules.add,
        "list": schedules.list_jobs,
        "remove": schedules.remove,
        "run-due": schedules.run_due,
    },
)
_add_group(
    "alerts",
    "Send alerts to PagerDuty, Slack or a webhook.",
    {
        "add": alerts.add,
        "list": alerts.list_alerts,
        "test": alerts.send_test,
        "remove": alerts.remove,
        "resolve": alerts.resolve,
    },
)
_add_group(
    "tokens",
    "Create and revoke the HTTP API's tokens.",
    {"create": server.create, "list": server.list_tokens, "revoke": server.revoke},
)
_add_group("judges", "List and write judges.", {"list": judges.list_judges, "save": judges.save})
_add_group(
    "audit",
    "Draw, import, label and export audit sets.",
    {
        "draw": audit_sets.draw,
        "import": audit_sets.import_audit,
        "list": audit_sets.list_audits,
        "label": audit_sets.label,
        "freeze": audit_sets.freeze,
        "export": audit_sets.export,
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


def _start_logging() -> None:
    if os.environ.get("SLICEWATCH_LOG"):  # without it, --help loads no service
        context.log_if_asked()


def main() -> None:
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a console without UTF-8 still gets the verdict
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    try:
        _start_logging()
        _narrowed(sys.argv[1:2])(prog_name="slicewatch")
    except Exception as error:
        sys.exit(report(error))
    finally:
        gc.freeze()  # spares a last collection of what the process is about to drop
