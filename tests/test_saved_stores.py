"""What earlier versions saved, in tests/stores."""

import json
import shutil
from pathlib import Path

import pytest
import time_machine

from slicewatch import Workspace
from slicewatch.store import providers
from tests.stores.save import MASTER_KEY
from tests.support.files import write_csv
from tests.support.programs import CHECKOUT, cli_json


@pytest.fixture(params=sorted((CHECKOUT / "tests/stores").glob("*.zip")), ids=lambda zip: zip.stem)
def saved(request, monkeypatch):
    shutil.unpack_archive(request.param)
    monkeypatch.setenv("SLICEWATCH_DB", "store.db")
    monkeypatch.setenv("SLICEWATCH_MASTER_KEY", MASTER_KEY)
    return Workspace()


def as_then(now, then):
    """Without the fields that were added since."""
    if isinstance(then, dict):
        return {name: as_then(now[name], value) for name, value in then.items()}
    if isinstance(then, list):
        return [as_then(*pair) for pair in zip(now, then, strict=True)]
    return now


def test_it_reads_as_it_did(saved):
    for command, then in json.loads(Path("readings.json").read_text()).items():
        assert as_then(cli_json(*command.split()), then) == then, command
    assert providers.get(saved._store, "lab").key() == "saved-key"


def test_its_receipts_verify_and_its_bundles_are_made_again(saved):
    assert cli_json("receipt", "verify", "--key", "key.pem")["receipt"]["number"] == 2
    for file in ["bundle.zip", *(release.release for release in saved.releases())]:
        if file != "bundle.zip":
            saved.export_receipt(file, file, bundle=True)
        assert cli_json("receipt", "verify", file, "--key", "key.pem")["valid"]


def test_its_suite_and_baseline_file_still_gate(saved):
    suite = json.loads(Path("suite.yaml").read_text())
    write_csv("same.csv", [{"id": f"c{n}", "output": f"q{n}"} for n in range(12)])
    suite |= {"targets": {"same": {"recorded": "same.csv"}}}
    Path("suite.yaml").write_text(json.dumps(suite))
    with time_machine.travel(saved.releases()[0].created_at):
        release = Workspace("new.db").gate("suite.yaml", target="same", baseline="baseline.json")
    assert (release.verdict, release.moved) == ("pass", ("model",))
