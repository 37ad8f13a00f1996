import base64
import hashlib
import json
import random
import shutil
import socket
import subprocess
import zipfile
from pathlib import Path

import pytest
import rfc8785

from slicewatch import Workspace
from slicewatch.model import hashing
from slicewatch.receipts import envelope
from tests.support.authority import authority, openssl
from tests.support.banking import Banking
from tests.support.files import echo_cases, write_recorded_suite, write_suite
from tests.support.programs import blocks, cli, cli_json, program, public_data, sql


@pytest.fixture
def suite():
    cases = echo_cases(12, **{"tag:kind": "a"})
    right = {case["id"]: case["q"] for case in cases}
    Path("key.pem").write_text(cli("receipt", "key").stdout)
    return write_recorded_suite(cases, right, right | {f"c{n}": "wrong" for n in range(8)})


@pytest.fixture
def blocked(workspace, suite):
    release = workspace.gate(suite, target="new", baseline="old").release
    workspace.export_receipt(release, "receipt.json")
    workspace.export_receipt(release, "bundle.zip", bundle=True)
    return release


@pytest.fixture
def three(workspace, suite):
    return [workspace.gate(suite, target="new", baseline="old").release for _ in range(3)]


def problems(*arguments):
    found = cli_json("receipt", "verify", *arguments, "--key", "key.pem", status=1)
    assert found["valid"] is False
    return " ".join(found["problems"])


def edit_bundle(**changes):
    with zipfile.ZipFile("bundle.zip") as packed:
        files = {name: packed.read(name) for name in packed.namelist()}
    with zipfile.ZipFile("bundle.zip", "w") as packed:
        for name, content in files.items():
            packed.writestr(name, changes.get(name.partition(".")[0], bytes)(content))


def one_byte(old, new):
    assert sum(a != b for a, b in zip(old, new, strict=True)) == 1

    def change(content):
        assert old in content
        return content.replace(old, new, 1)

    return change


def in_payload(change):
    def changed(written):
        sealed = json.loads(written)
        payload = base64.b64encode(change(base64.b64decode(sealed["payload"]))).decode()
        return json.dumps(sealed | {"payload": payload}).encode()

    return changed


def test_a_receipt_is_a_signed_in_toto_statement_with_every_field(workspace, blocked):
    statement = json.loads(
        base64.b64decode(json.loads(Path("receipt.json").read_text())["payload"])
    )
    receipt = cli_json("receipt", "verify", "receipt.json", "--key", "key.pem")["receipt"]
    assert (statement["_type"], statement["predicate"]) == (
        "https://in-toto.io/Statement/v1",
        receipt,
    )
    rest = {name: value for name, value in receipt.items() if name != "anchor"}
    assert receipt["anchor"] == "sha256:" + hashlib.sha256(rfc8785.dumps(rest)).hexdigest()
    assert (receipt["release_id"], receipt["verdict"], receipt["previous"]) == (
        blocked,
        "block",
        None,
    )
    assert receipt["scores"] == {
        "aggregate": {"task": 4 / 12},
        "by_slice": {"kind=a": {"task": 4 / 12}},
    }
    assert receipt["dataset"] == {
        "sha": workspace.get_release(blocked).candidate.manifest.dataset,
        "n": 12,
        "slices": ["kind=a"],
        "stratified_at": None,
    }
    assert (receipt["prompt"]["template_id"], receipt["gate"]["seed"]) == ("tiny@1", 0)
    with zipfile.ZipFile("bundle.zip") as packed:
        for subject in statement["subject"]:
            assert (
                hashlib.sha256(packed.read(subject["name"])).hexdigest()
                == subject["digest"]["sha256"]
            )


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"scores": one_byte(b"0.0,false", b"1.0,false")}, "scores.jsonl was changed"),
        ({"outputs": one_byte(b"wrong", b"wrung")}, "outputs.jsonl was changed"),
        ({"cases": one_byte(b'"expected":"q3"', b'"expected":"q4"')}, "changed or removed: c3."),
        ({"release": one_byte(b'"verdict":"block"', b'"verdict":"clock"')}, "release.json was"),
        (
            {"receipt": in_payload(one_byte(b'"verdict":"block"}', b'"verdict":"clock"}'))},
            '"clock"',
        ),
        ({"scores": lambda content: content.replace(b"false", b"true")}, "task on all states"),
    ],
)
def test_a_changed_byte_is_caught_and_named(blocked, changes, named):
    edit_bundle(**changes)
    assert named in problems("bundle.zip")


def test_a_verdict_that_the_signer_made_up_is_caught(workspace, blocked):
    receipt = workspace.export_receipt(blocked, "receipt.json") | {"verdict": "pass"}
    forged = envelope.seal(
        receipt | {"anchor": envelope.anchor_of(receipt)}, envelope.signing_key()
    )
    edit_bundle(receipt=lambda _: forged)
    assert (
        problems("bundle.zip")
        == 'The verdict in the receipt is "pass", but the scores give "block".'
    )


def test_a_wrong_key_or_signature_fails_and_no_key_is_refused(blocked, monkeypatch):
    sealed = json.loads(Path("receipt.json").read_text())
    sealed["signatures"][0]["sig"] = base64.b64encode(bytes(64)).decode()
    Path("unsigned.json").write_text(json.dumps(sealed, indent=2))
    assert "signature does not match" in problems("unsigned.json")
    assert "can't be read" in problems("cases.csv")
    monkeypatch.setenv("SLICEWATCH_HOME", "other")
    assert cli("receipt", "verify", "receipt.json").returncode == 2
    Path("key.pem").write_text(cli("receipt", "key").stdout)
    assert "no signature by this key" in problems("receipt.json")


def test_the_chain_names_a_changed_and_a_removed_receipt(three):
    cli("receipt", "chain", "-o", "chain.jsonl")
    cli("receipt", "head", "-o", "head.json")
    assert cli_json("receipt", "verify", "chain.jsonl", "--head", "head.json")["valid"]
    assert f"all 3 receipts. The last is of {three[2]}" in cli("receipt", "verify").stdout
    first, second, third = Path("chain.jsonl").read_bytes().splitlines()
    for lines, named in [
        ([in_payload(one_byte(b'"n":12', b'"n":13'))(first), second, third], f"1 ({three[0]}) was"),
        ([first, third], "Receipt 2 is missing"),
        ([second, third], "Receipt 1 is missing"),
        ([first, second], f"Receipt 3 ({three[2]}), the published head"),
    ]:
        Path("chain.jsonl").write_bytes(b"\n".join(lines))
        assert named in problems("chain.jsonl", "--head", "head.json")


@pytest.mark.parametrize(
    ("statement", "named"),
    [
        ("DELETE FROM receipt WHERE number = 2", "Receipt 2 is missing"),
        ("DELETE FROM receipt WHERE number = 3", "is missing from the chain"),
        ("UPDATE release SET verdict = 'pass'", 'is not the signed "block"'),
        ("DELETE FROM event WHERE number = 1", "Entry 1 of the audit log is missing"),
        ("DELETE FROM event", "it was rewritten"),
        ("UPDATE event SET body = replace(body, 'Bl', 'Cl') WHERE number = 2", "Entry 2 of the"),
    ],
)
def test_a_store_that_was_tampered_with_is_caught(workspace, three, statement, named):
    assert cli_json("receipt", "verify")["valid"]
    sql(workspace.path, statement)
    assert named in problems()


def test_no_bundle_is_made_of_changed_scores(workspace, blocked):
    sql(workspace.path, "UPDATE score SET passed = 1")
    assert "scores.jsonl is not what" in cli("receipt", "bundle", blocked, "-o", "b.zip").stderr


def test_the_documented_openssl_commands_verify_a_receipt(blocked):
    program("jq")
    (script,) = [block for block in blocks("docs/receipts.md", "sh") if "pkeyutl" in block]

    def run():
        return subprocess.run(["sh", "-ec", script], capture_output=True, text=True)

    assert "Signature Verified Successfully" in run().stdout
    changed = in_payload(one_byte(b'"n":12', b'"n":13'))(Path("receipt.json").read_bytes())
    Path("receipt.json").write_bytes(changed)
    assert run().returncode == 1


def test_a_timestamp_from_a_local_authority(workspace, suite, blocked):
    with authority("tsa") as address, authority("other"):
        assert cli("receipt", "timestamp", blocked, "--authority", address).returncode == 0
        cli("receipt", "settings", "--authority", address, "--address", "https://evals.example/r/")
        later = workspace.gate(suite, target="new", baseline="old").release
    assert "no timestamp" in problems("bundle.zip", "--certificate", "tsa/root.pem")
    for release in (blocked, later):
        cli("receipt", "bundle", release, "-o", "bundle.zip")
        found = cli_json("receipt", "verify", "bundle.zip", "--certificate", "tsa/root.pem")
        assert "The authority saw it" in found["checked"][1]
    assert found["receipt"]["verifiable_at"] == f"https://evals.example/r/{later}"
    assert "no timestamp by this" in problems("bundle.zip", "--certificate", "other/root.pem")
    shutil.unpack_archive("bundle.zip")
    assert b"OK" in openssl("ts -verify -data receipt.json -in receipt.tsr -CAfile tsa/root.pem")
    with pytest.warns(UserWarning, match="gave no timestamp"):
        assert workspace.gate(suite, target="new", baseline="old").verdict == "block"


def test_the_primes_release_verifies_in_an_empty_folder_offline(workspace, tmp_path, monkeypatch):
    release = workspace.gate(public_data("primes") / "suite.yaml", target="june", baseline="march")
    empty = tmp_path / "empty"
    workspace.export_receipt(release.release, empty / "bundle.zip", bundle=True)
    (empty / "key.pem").write_text(cli("receipt", "key").stdout)
    monkeypatch.chdir(empty)
    monkeypatch.setenv("SLICEWATCH_HOME", str(empty / "home"))
    monkeypatch.setattr(socket, "socket", None)
    found = cli_json("receipt", "verify", "bundle.zip", "--key", "key.pem")
    assert (
        found["checked"][-1] == f'The scores give the same {len(release.cells)} cells, and "block".'
    )
    assert found["receipt"]["scores"]["by_slice"]["kind=composite"]["task"] == 0.518
    assert sorted(file.name for file in empty.iterdir()) == ["bundle.zip", "key.pem"]


def test_bundles_of_every_layer_still_verify_after_their_runs_have_grown(workspace, provider):
    banking = Banking()
    suite = banking.suite(provider)
    workspace.pin_baseline(suite, target="t", repeats=2)
    workspace.import_traces(suite, banking.traffic("now.csv", 100, 0))
    releases = [workspace.gate(suite, target="t", layer=each) for each in ("smoke", "replay")]
    workspace.promote(releases[1].release, repeats=2)
    for release in releases:
        receipt = workspace.export_receipt(release.release, "bundle.zip", bundle=True)
        assert cli_json("receipt", "verify", "bundle.zip")["valid"]
    assert receipt["replay"] == {"trace_window_days": 14, "n_traces": 100, "max_gap": 0}
    model = receipt["model"]
    assert (model["open_weights"], model["weights_uri"]) == (False, None)
    assert "can't be verified" in model["note"]


def test_a_score_that_a_later_gate_retried_stays_as_it_was_signed(workspace, suite, monkeypatch):
    Path("check.py").write_text("import os\ndef f(a, c):\n  return os.getenv('WORKS') and 1")
    workspace.pin_baseline(suite, target="old")
    scorers = {"task": {"type": "python", "function": "check:f"}}
    suite = write_suite("cases.csv", scorers=scorers, targets={"new": {"recorded": "new.csv"}})
    workspace.accept_edits(suite, name="lead", reason="A new scorer")
    held = workspace.gate(suite, target="new")
    monkeypatch.setenv("WORKS", "1")
    assert (held.verdict, workspace.gate(suite, target="new").verdict) == ("hold", "pass")
    workspace.export_receipt(held.release, "bundle.zip", bundle=True)
    Path("check.py").write_text("open('ran', 'w')")
    assert cli_json("receipt", "verify", "bundle.zip")["valid"]
    assert not Path("ran").exists()


def test_open_weights_are_hashed_once_or_taken_from_ollama(workspace, provider, monkeypatch):
    weights = Path("model.bin")
    weights.write_bytes(bytes(2**24))
    targets = {
        "own": provider.target(weights="model.bin"),
        "ollama": {"model": "ollama/small", "api_base": provider.address},
    }
    suite, reads = write_suite(echo_cases(1), targets=targets, gate={"repeats": 1}), []
    monkeypatch.setattr(
        hashing.hashlib,
        "file_digest",
        lambda file, _: reads.append(1) or hashlib.sha256(file.read()),
    )

    def model_of(target):
        release = workspace.gate(suite, target=target, baseline="own").release
        model = workspace.export_receipt(release, "r.json")["model"]
        return model["open_weights"], model["weights_uri"], model["weights_sha"]

    assert model_of("ollama") == (True, "ollama://small", "d" * 64)
    assert model_of("own") == (True, "model.bin", hashlib.sha256(bytes(2**24)).hexdigest())
    assert len(reads) == 1
    weights.write_bytes(b"1" * 2**24)
    assert model_of("own")[2] == hashlib.sha256(b"1" * 2**24).hexdigest()


def test_reproduce_tells_noise_from_a_change(workspace, provider):
    draw, chance = random.Random(1), 0.9
    provider.answer = lambda call: call.prompt if draw.random() < chance else "wrong"
    suite = write_suite(echo_cases(40), targets={"t": provider.target(concurrency=1)})
    release = workspace.gate(suite, target="t", baseline="t").release
    shown = cli("receipt", "reproduce", release)
    assert (shown.returncode, "Reproduced" in shown.stdout) == (0, True)
    workspace.export_receipt(release, "bundle.zip", bundle=True)
    elsewhere = ["receipt", "reproduce", "bundle.zip", "--db", "other.db"]
    assert "nothing in a bundle is ever run" in cli(*elsewhere).stderr
    chance = 0.4
    assert cli_json(*elsewhere, "--suite", suite, status=1)["cells"][0]["status"] == "differs"
    write_suite(echo_cases(40), prompt="{{q}}?", targets={"t": provider.target()})
    assert "The prompt is not what the receipt pinned" in cli(*elsewhere, "--suite", suite).stderr


def test_the_audit_log_says_who_did_what(suite, monkeypatch):
    monkeypatch.setenv("SLICEWATCH_USER", "ci")
    workspace = Workspace()
    workspace.pin_baseline(suite, target="old")
    release = workspace.gate(suite, target="new").release
    workspace.override(release, name="lead", reason="known")
    cli("thresholds", suite, "max_drop.task=0.9", "--save")
    rows = "".join(f"i{n},q,a,{n % 2},1\n" for n in range(100))
    Path("audit.csv").write_text("id,input,output,rater:a,judge:lax\n" + rows)
    cli("audit", "import", "audit.csv", "--name", "set", "--dimension", "task")
    cli("calibrate", "lax", "--audit-set", "set")
    events = cli_json("log")["events"][::-1]
    assert [(each["action"], each["who"]) for each in events] == [
        *[("pin", "ci"), ("release", "ci"), ("override", "lead"), ("thresholds", "ci")],
        *[("labels", "ci"), ("calibration", "ci"), ("retirement", "ci")],
    ]
    assert events[3]["summary"] == "In the store: max_drop.task unset → 0.9"
    assert [each["previous"] for each in events[1:]] == [each["sha"] for each in events[:-1]]
