"""Saves what this version documents and stores, for every later one to keep. Never replace a file.

python -m tests.compat.save COMMIT FOLDER, where FOLDER is new and says nothing of your machine
"""

import json
import os
import shutil
import sys
from contextlib import chdir
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from tests.compat.story import Story
from tests.support.programs import CHECKOUT, cli, cli_json

RELEASED = Path(__file__).with_name("released")
LAST_RELEASE = RELEASED / "1528e7c.zip"
#: No secret. An override is signed whenever its bundle is written, so tests need the same key.
SIGNING_KEY = (
    Ed25519PrivateKey.from_private_bytes(bytes(32))
    .private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    .decode()
)
#: What does not depend on the day on which it is asked.
READINGS = [
    *("runs", "releases", "log", "audit list", "tokens list", "alerts list", "providers list"),
    *("baseline list tiny", "cases list tiny", "traces list tiny", "incidents list tiny"),
    *("suite prompt tiny", "false-alarms tiny", "jobs list", "thresholds tiny"),
    *("baseline list shop", "thresholds shop", "cases list router", "cases drafts tiny"),
]
FILES = ("suite.yaml", "cases.csv", "bot.py", "judge.py", "baseline.json")
FOLDERS = ("shop", "orders", "router")
DOCS = ("commands.md", "scripting.md", "api.md")


def keep_bundles(folder, suite=()):
    folder.mkdir(parents=True)
    for release in (each["release"] for each in cli_json("releases", *suite)["releases"]):
        assert cli("receipt", "bundle", release, "-o", folder / f"{release}.zip").returncode == 0


def keep_the_store(kept):
    readings = [*READINGS, f"samples {cli_json('runs', '--suite', 'orders')['runs'][0]['run']}"]
    said = {command: cli_json(*command.split()) for command in readings}
    (kept / "readings.json").write_text(json.dumps(said))
    (kept / "key.pem").write_text(cli("receipt", "key").stdout)
    keep_bundles(kept / "bundles")
    assert cli("backup", kept / "store.db").returncode == 0


def keep_the_files(kept):
    for name in FILES:
        shutil.copy(name, kept)
    for name in FOLDERS:
        shutil.copytree(name, kept / name, ignore=shutil.ignore_patterns("__pycache__"))
    (kept / "docs").mkdir()
    for name in DOCS:
        shutil.copy(CHECKOUT / "docs" / name, kept / "docs")


def main(commit, folder):
    Path(folder).mkdir()
    os.environ.update(
        SLICEWATCH_USER="ci", SLICEWATCH_HOME=f"{folder}/home", SLICEWATCH_SIGNING_KEY=SIGNING_KEY
    )
    with chdir(folder):
        story, kept = Story(), Path("kept")
        story.tell()
        keep_bundles(kept / "before-erasure", ("--suite", "router"))
        story.erase()
        keep_the_store(kept)
        keep_the_files(kept)
    shutil.make_archive(RELEASED / commit, "zip", Path(folder, "kept"))


if __name__ == "__main__":
    main(*sys.argv[1:])
