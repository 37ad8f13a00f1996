"""Saves what this version offers and stores, for every later one to keep. Never replace a file.

python -m tests.compat.save COMMIT FOLDER, where FOLDER is new and says nothing of your machine
"""

import json
import os
import shutil
import sys
from contextlib import chdir
from pathlib import Path

from tests.compat.story import Story
from tests.compat.surface import facts
from tests.support.programs import cli, cli_json

RELEASED = Path(__file__).with_name("released")
#: What does not depend on the day on which it is asked.
READINGS = [
    *("runs", "releases", "log", "audit list", "tokens list", "alerts list", "providers list"),
    *("baseline list tiny", "cases list tiny", "traces list tiny", "incidents list tiny"),
    *("suite prompt tiny", "false-alarms tiny", "jobs list", "thresholds tiny"),
]


def keep_the_store(kept):
    (kept / "bundles").mkdir(parents=True)
    readings = [*READINGS, f"samples {cli_json('runs')['runs'][0]['run']}"]
    said = {command: cli_json(*command.split()) for command in readings}
    (kept / "readings.json").write_text(json.dumps(said))
    (kept / "key.pem").write_text(cli("receipt", "key").stdout)
    for release in (each["release"] for each in said["releases"]["releases"]):
        cli("receipt", "bundle", release, "-o", kept / "bundles" / f"{release}.zip")
    cli("backup", kept / "store.db")
    for name in ("suite.yaml", "cases.csv", "bot.py", "judge.py", "baseline.json"):
        shutil.copy(name, kept)


def main(commit, folder):
    Path(folder).mkdir()
    os.environ.update(SLICEWATCH_USER="ci", SLICEWATCH_HOME=f"{folder}/home")
    with chdir(folder):
        lines = sorted(facts(Story().tell()))
        keep_the_store(Path("kept"))
    (RELEASED / f"{commit}.txt").write_text("\n".join(lines) + "\n")
    shutil.make_archive(RELEASED / commit, "zip", Path(folder, "kept"))


if __name__ == "__main__":
    main(*sys.argv[1:])
