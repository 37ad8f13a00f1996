"""Saves a store of this version, which every later one must open whole. Never replace one.

python -m tests.stores.save FOLDER, where FOLDER is new and its path says nothing of your machine
"""

import json
import os
import shutil
import sys
from contextlib import chdir
from datetime import UTC, datetime
from pathlib import Path

from slicewatch import Workspace
from slicewatch.store import providers
from slicewatch.unattended import channels
from tests.support.files import write_csv
from tests.support.judged import JudgedSuite
from tests.support.programs import cli, cli_json, sql
from tests.support.provider import Provider

#: It seals keys that open nothing.
MASTER_KEY = "0" * 32
#: What does not depend on the day on which it is asked.
READINGS = [
    *("runs", "releases", "log", "audit list", "tokens list", "alerts list", "providers list"),
    *("baseline list tiny", "cases list tiny", "traces list tiny", "incidents list tiny"),
    *("suite prompt tiny", "false-alarms tiny", "jobs list"),
]


def fill(provider):
    judged, workspace = JudgedSuite(provider), Workspace()
    now = datetime.now(UTC)
    write_csv(
        "t.csv", [{"id": n, "timestamp": now, "q": f"t{n}", "tag:kind": "a"} for n in range(12)]
    )
    workspace.import_traces(judged.file, "t.csv")
    workspace.export_baseline(judged.file, "baseline.json")
    passed = workspace.gate(judged.file, target="t", layer="replay")
    workspace.export_receipt(passed.release, "bundle.zip", bundle=True)
    judged.broken = True
    blocked = workspace.gate(judged.file, target="t")
    workspace.override(blocked.release, name="lead", reason="Known")
    providers.save(workspace._store, "lab", address="http://127.0.0.1:1/v1", key="saved-key")
    judged.lax = True
    incident = cli_json("incidents", "add", "tiny", "Wrong", "--trace", "3")["incident"]
    for command in (
        "calibrate strict --audit-set set",
        f"incidents case {incident}",
        "thresholds tiny max_drop.task=0.1 --save",
        "jobs add gate tiny --target t",
        "tokens create ci",
    ):
        assert cli(*command.split()).returncode in (0, 1), command
    channels.save(workspace._store, "hook", "webhook", "http://127.0.0.1:1/hook")
    return [run.run for run in workspace.runs()]


def main(folder):
    Path(folder).mkdir()
    own = {"SLICEWATCH_USER": "ci", "SLICEWATCH_MASTER_KEY": MASTER_KEY}
    os.environ.update(own, SLICEWATCH_HOME=f"{folder}/home")
    provider, kept = Provider(), Path(folder, "kept")
    with chdir(folder):
        readings = [*READINGS, *(f"samples {run}" for run in fill(provider))]
        kept.mkdir()
        said = {command: cli_json(*command.split()) for command in readings}
        (kept / "readings.json").write_text(json.dumps(said))
        (kept / "key.pem").write_text(cli("receipt", "key").stdout)
        cli("backup", kept / "store.db")
        for name in ("suite.yaml", "cases.csv", "baseline.json", "bundle.zip"):
            shutil.copy(name, kept)
        ((revision,),) = sql(kept / "store.db", "SELECT * FROM alembic_version")
    provider.close()
    shutil.make_archive(Path(__file__).with_name(revision), "zip", kept)


if __name__ == "__main__":
    main(sys.argv[1])
