"""The `slicewatch` command, whose help groups the commands by what they are for."""

import gc
import io
import os
import sys
import warnings
from collections.abc import Callable
from copy import copy
from typing import Annotated, Any

from typer import Option, Typer
from typer.core import TyperGroup

import slicewatch
from slicewatch._util.bulk import OBJECTS_BETWEEN_COLLECTIONS
from slicewatch.frontends.cli import (
    baselines,
    failures,
    gate,
    judges,
    receipts,
    runs,
    server,
    start,
    store,
    suites,
    traces,
)
from slicewatch.frontends.cli.options import Command
from slicewatch.frontends.cli.screen import report_error

TASKS = {
    "Get started": "demo init ui doctor",
    "Write a suite": "suite cases providers embedder",
    "Try and compare": "run runs samples compare estimate cancel",
    "Gate a release": "baseline gate releases explain review override overrule thresholds "
    "false-alarms",
    "Learn from failures": "patterns rescore improve",
    "Trust a judge": "judges audit calibrate",
    "Follow production": "traces coverage restratify incidents drift regressions",
    "Prove what was decided": "receipt log",
    "Serve a team": "serve mcp jobs alerts tokens",
    "Look after the store": "backup restore store forget prune delete",
}
_NAME_WIDTH = 12


class ByTask(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        for task, names in TASKS.items():
            with formatter.section(task):
                formatter.write_dl(
                    [
                        (name.ljust(_NAME_WIDTH), self.commands[name].get_short_help_str(200))
                        for name in names.split()
                    ]
                )


app = Typer(
    name="slicewatch",
    cls=ByTask,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
#: The commands that stand alone, by their names.
_COMMANDS: dict[str, Callable[..., None]] = {
    "gate": gate.gate_suites,
    "releases": gate.list_releases,
    "runs": runs.list_runs,
    "compare": runs.compare_targets,
    "improve": failures.improve_prompt,
}
_COMMANDS |= {
    command.__name__.replace("_", "-"): command
    for command in (
        *(start.demo, start.init, start.ui, server.serve, server.mcp, start.doctor, start.embedder),
        *(
            runs.run,
            runs.samples,
            runs.cancel,
            runs.regressions,
            failures.patterns,
            failures.rescore,
        ),
        *(
            gate.estimate,
            gate.review,
            gate.override,
            gate.overrule,
            gate.false_alarms,
            gate.thresholds,
        ),
        *(traces.explain, traces.drift, traces.coverage, traces.restratify, judges.calibrate),
        *(receipts.log, store.backup, store.restore, store.forget, store.prune, store.delete),
    )
}
for _name in filter(_COMMANDS.__contains__, " ".join(TASKS.values()).split()):
    app.command(_name, cls=Command)(_COMMANDS[_name])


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
        "publish": baselines.publish,
    },
)
_add_group(
    "suite",
    "Create, edit and export a stored suite.",
    {
        "create": suites.create,
        "from-promptfoo": suites.from_promptfoo,
        "from-traces": traces.start_suite,
        "rename": suites.rename,
        "prompt": suites.prompt,
        "scoring": suites.scoring,
        "export": suites.export_suite,
        "revert": suites.revert,
    },
)
_add_group(
    "cases",
    "List, edit, check, draft, import and export cases.",
    {
        "list": suites.list_cases,
        "import": suites.import_cases,
        "export": suites.export_cases,
        "save": suites.save_case,
        "duplicate": suites.duplicate,
        "archive": suites.archive,
        "tag": suites.tag,
        "accept": suites.accept_answer,
        "undo": suites.undo,
        "write-back": suites.write_back,
        "note": failures.note,
        "lint": failures.lint,
        "generate": failures.generate,
        "drafts": failures.drafts,
    },
)
_add_group(
    "traces",
    "Import, score and tag production traces.",
    {
        "import": traces.import_traces,
        "list": traces.list_traces,
        "score": traces.score,
        "fall": traces.follow_fall,
        "disputed": traces.disputed,
        "infer": traces.infer,
        "adopt": traces.adopt,
        "expire": traces.expire,
    },
)
_add_group(
    "incidents",
    "Record incidents, and turn them into cases.",
    {
        "add": traces.add_incident,
        "edit": traces.edit_incident,
        "case": traces.incident_case,
        "list": traces.list_incidents,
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
        "add": server.add_schedule,
        "list": server.list_jobs,
        "remove": server.remove_schedule,
        "run-due": server.run_due,
    },
)
_add_group(
    "alerts",
    "Send alerts to PagerDuty, Slack or a webhook.",
    {
        "add": server.add_channel,
        "list": server.list_alerts,
        "test": server.send_test,
        "remove": server.remove_channel,
        "resolve": server.resolve,
    },
)
_add_group(
    "tokens",
    "Create and revoke the HTTP API's tokens.",
    {"create": server.create_token, "list": server.list_tokens, "revoke": server.revoke_token},
)
_add_group(
    "judges",
    "List, write and tune judges.",
    {"list": judges.list_judges, "save": judges.save_judge, "tune": judges.tune, "use": judges.use},
)
_add_group(
    "audit",
    "Draw, import, label and export audit sets.",
    {
        "draw": judges.draw,
        "more": judges.more,
        "import": judges.import_audit,
        "list": judges.list_audits,
        "label": judges.label,
        "remove-rater": judges.remove_rater,
        "freeze": judges.freeze,
        "export": judges.export_audit,
    },
)
_add_group(
    "providers",
    "Save and test the places where models are served.",
    {
        "list": start.list_providers,
        "add": start.add_provider,
        "remove": start.remove_provider,
        "test": start.check_provider,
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
    only.registered_commands = [each for each in app.registered_commands if each.name in words]
    return only if only.registered_groups or only.registered_commands else app


def _start_logging() -> None:
    if os.environ.get("SLICEWATCH_LOG"):  # without it, --help loads no engine
        slicewatch.context.log_if_asked()


def main() -> None:
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a console without UTF-8 still gets the verdict
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    try:
        _start_logging()
        _narrowed(sys.argv[1:2])(prog_name="slicewatch")
    except Exception as error:
        sys.exit(report_error(error))
    finally:
        gc.freeze()  # spares a last collection of what the process is about to drop
