"""The top-level help, with the commands grouped by what they are for."""

from typing import Any

from typer.core import TyperGroup

TASKS = {
    "Get started": "demo init ui doctor",
    "Write a suite": "suite cases providers embedder",
    "Try and compare": "run runs samples compare estimate cancel",
    "Gate a release": "baseline gate releases explain review override overrule thresholds "
    "false-alarms",
    "Learn from failures": "patterns rescore",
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
