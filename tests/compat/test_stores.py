"""What users stored with a release opens whole."""

import json
import shutil
import sys
import zlib
from pathlib import Path
from zipfile import ZipFile

import pytest
import time_machine

from slicewatch import Workspace
from slicewatch.model.defaults import USER
from slicewatch.store import suites
from slicewatch.suites.suite_file import read_suite_file
from tests.compat.save import RELEASED, SIGNING_KEY
from tests.support.files import write_csv
from tests.support.front_ends import saved_key
from tests.support.programs import cli, cli_json, sql


def unpack(name, monkeypatch):
    shutil.unpack_archive(RELEASED / name)
    monkeypatch.setenv("SLICEWATCH_DB", "store.db")
    monkeypatch.setenv("SLICEWATCH_MASTER_KEY", "0" * 32)  # it seals keys that open nothing
    monkeypatch.setenv("SLICEWATCH_SIGNING_KEY", SIGNING_KEY)
    return Workspace()


@pytest.fixture(params=sorted(each.name for each in RELEASED.glob("*.zip")))
def saved(request, monkeypatch):
    return unpack(request.param, monkeypatch)


def as_then(now, then):
    """Without the fields that were added since."""
    if isinstance(then, dict):
        return {name: as_then(now[name], value) for name, value in then.items()}
    if isinstance(then, list):
        return [as_then(*pair) for pair in zip(now, then, strict=True)]
    return now


def files_in(bundle):
    with ZipFile(bundle) as packed:
        return [(name, packed.read(name)) for name in packed.namelist()]


@pytest.fixture
def _switched_back(monkeypatch):
    """The defaults that have changed, as CHANGELOG.md tells."""
    then = {"churn": "allow", "usual_limits": False}
    monkeypatch.setitem(USER, "GateSettings", USER["GateSettings"] | then)


@pytest.mark.usefixtures("_switched_back")
def test_it_reads_as_it_did(saved):
    for command, then in json.loads(Path("readings.json").read_text()).items():
        if command.startswith("thresholds"):  # its preview is decided anew, and was never stored
            then["releases"] = [
                {"release": r["release"], "was": r["was"]} for r in then["releases"]
            ]
        for release in then.get("releases", [then]):
            if "rule" in release:  # it is the rule's number now, and "tested" says the rest
                release |= {"tested": release["rule"] == "test", "rule": release["rule_version"]}
        with time_machine.travel(saved.releases()[0].created_at):  # or its incident is overdue
            assert as_then(cli_json(*command.split()), then) == then, command


def test_a_preview_of_thresholds_goes_by_todays_rule(monkeypatch):
    unpack("37afa5d.zip", monkeypatch)
    previews = cli_json("thresholds", "tiny")["releases"]
    differing = {
        r["target"]: (r["was"], r["would_be"]) for r in previews if r["was"] != r["would_be"]
    }
    assert differing == {"careless": ("pass", "hold"), "forgetful": ("pass", "hold")}


def verified(bundle):
    return cli_json("receipt", "verify", bundle, "--key", "key.pem")


def test_its_chain_and_its_bundles_verify(saved):
    assert cli_json("receipt", "verify", "--key", "key.pem")["receipt"]["number"] == len(
        saved.releases()
    )
    for release in saved.releases():
        saved.export_receipt(release.release, "again.zip", bundle=True)
        found = verified("again.zip")
        is_erased = release.suite == "router"
        assert bool(found["redaction"]) == is_erased
        assert is_erased or f'cells, and "{release.verdict}"' in found["checked"][-1]


def test_a_bundle_from_before_an_erasure_is_still_recomputed(monkeypatch):
    unpack("1528e7c.zip", monkeypatch)
    (bundle,) = Path("before-erasure").iterdir()
    assert 'cells, and "block"' in verified(bundle)["checked"][-1]


@pytest.mark.parametrize("name", ["37afa5d.zip", "1528e7c.zip"])
def test_every_kind_of_release_shows_and_bundles_to_the_same_bytes(name, monkeypatch):
    saved = unpack(name, monkeypatch)
    releases = saved.releases()
    assert {(each.layer, each.verdict, bool(each.override)) for each in releases} >= {
        *(("smoke", "pass", False), ("smoke", "block", False), ("replay", "pass", False)),
        *(("full", "pass", False), ("full", "hold", False), ("full", "block", True)),
    }
    for release in releases:
        saved.export_receipt(release.release, "again.zip", bundle=True)
        assert files_in("again.zip") == files_in(f"bundles/{release.release}.zip")
        files = ("--markdown", "r.md", "--junit", "r.xml", "--html", "r.html")
        assert release.headline in cli("releases", release.release, *files).stdout


@pytest.mark.parametrize(
    ("name", "folder", "verdicts"),
    [
        ("37afa5d.zip", ".", {"good": "pass", "bad": "block"}),
        ("1528e7c.zip", ".", {"good": "pass", "bad": "block"}),
        # Its file has an anchor, which the second has crept away from, and accepted edits.
        ("1528e7c.zip", "shop", {"step2": "pass", "step3": "hold"}),
        ("1528e7c.zip", "orders", {"current": "pass", "next": "block"}),
        ("1528e7c.zip", "router", {"current": "pass", "next": "block"}),
    ],
)
def test_its_suite_and_baseline_file_still_gate(name, folder, verdicts, monkeypatch):
    saved = unpack(name, monkeypatch)
    suite, baseline = Path(folder, "suite.yaml"), Path(folder, "baseline.json")
    with time_machine.travel(saved.releases()[0].created_at):
        for target, verdict in verdicts.items():
            release = Workspace("new.db").gate(suite, target=target, baseline=baseline)
            assert release.verdict == verdict


@pytest.mark.parametrize("folder", [".", "shop", "orders"])
@pytest.mark.usefixtures("_switched_back")
def test_its_suite_file_is_still_the_version_that_was_stored(folder, monkeypatch):
    saved = unpack("1528e7c.zip", monkeypatch)
    suite = read_suite_file(Path(folder, "suite.yaml"))
    assert suite.version.sha == suites.get(saved._context, suite.name).file_version


def test_a_saved_key_and_a_model_judges_trust_are_kept(monkeypatch):
    saved = unpack("37afa5d-with-keys.zip", monkeypatch)
    assert saved_key("lab") == "saved-key"
    assert cli_json("receipt", "verify", "bundle.zip", "--key", "key.pem")["valid"]
    suite = json.loads(Path("suite.yaml").read_text())
    write_csv("same.csv", [{"id": f"c{n}", "output": f"q{n}"} for n in range(12)])
    suite |= {"targets": {"same": {"recorded": "same.csv"}}}
    Path("suite.yaml").write_text(json.dumps(suite))
    with time_machine.travel(saved.releases()[0].created_at):
        release = Workspace("new.db").gate("suite.yaml", target="same", baseline="baseline.json")
    assert [each.state for each in release.judges] == ["trusted"]
    assert (release.awaits_evidence, release.moved) == (True, ("model",))  # of the new model


@pytest.mark.usefixtures("_switched_back")
def test_an_upgrade_that_is_killed_half_way_loses_nothing_and_packs_long_texts(monkeypatch):
    saved = unpack("37afa5d.zip", monkeypatch)
    long = "SELECT sha, body FROM version WHERE length(body) > 256"
    texts = dict(sql("store.db", long))
    script = (
        "import os; from slicewatch.store import sqlite_file\n"
        "def packed(text): os.kill(os.getpid(), 9)\n"
        "sqlite_file.packed = packed\n"
        "from slicewatch.frontends.cli.main import main; main()"
    )
    assert cli("runs", command=[sys.executable, "-c", script]).returncode == -9
    assert sql("store.db", "SELECT * FROM alembic_version") == [("0007",)]
    test_it_reads_as_it_did(saved)
    now = dict(sql("store.db", "SELECT sha, body FROM version"))
    assert texts
    assert {sha: zlib.decompress(now[sha]).decode() for sha in texts} == texts
