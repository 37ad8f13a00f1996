"""forget, prune and delete, on both kinds of store."""

import json
import re
import sqlite3
import subprocess
import zlib
from contextlib import closing, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from zipfile import ZipFile

import pytest
import time_machine
from sqlalchemy import select

from slicewatch import InputError, Workspace
from slicewatch.judges.audit_set import RaterLabel, give_labels
from slicewatch.store import schema
from tests.support.files import echo_cases, write_csv, write_recorded_suite, write_suite
from tests.support.judged import JudgedSuite
from tests.support.programs import SLICEWATCH, cli, cli_json, missing, program, sql, stored_bytes

MARKER = "Zoë Quixby"
LONG = " and some more words" * 20
BOT = f"""
def answer(v, call_tool=None):
    found = {{"role": "tool", "tool_call_id": "1", "content": "The owner is {MARKER}.{LONG}"}}
    call = {{"id": "1", "type": "function", "function": {{"name": "look", "arguments": "{{}}"}}}}
    steps = [{{"role": "assistant", "content": None, "tool_calls": [call]}}, found]
    return {{"output": v["q"], "messages": steps if v["q"] == "q1" else None}}

def worse(v, call_tool=None):
    return "[bad] " + v["q"]
"""


@pytest.fixture(params=["sqlite", "postgres"])
def workspace(request):
    if request.param == "postgres":
        request.getfixturevalue("on_postgres")
    return Workspace()


on_sqlite = pytest.mark.parametrize("workspace", ["sqlite"], indirect=True)


def tables(workspace):
    with workspace._context.reading() as session:
        read = session.connection().execute
        return {t.name: repr([*map(tuple, read(select(t)))]) for t in schema.whole().sorted_tables}


def holding(workspace, word="quixby"):
    return {name for name, rows in tables(workspace).items() if word in rows.lower()}


def is_in(content, word=b"quixby"):
    """Also in whatever is compressed in there, live or in a free page."""
    found = [content]
    for start in re.finditer(rb"\x78\x9c", content):
        with suppress(zlib.error):
            found.append(zlib.decompressobj().decompress(content[start.start() :][:4096]))
    return any(word in each.lower() for each in found)


def verified(workspace, release):
    workspace.export_receipt(release, "bundle.zip", bundle=True)
    return cli_json("receipt", "verify", "bundle.zip")


@pytest.fixture
def planted(workspace, provider):
    """The marker is in a trace, a replay, a case, a tool's result, a reason and a note."""

    def judge(call):
        reason = f"As {MARKER.upper()} would say" if "q2" in call.prompt else "Fine"
        return json.dumps({"reason": reason, "score": int("[bad]" not in call.prompt)})

    provider.answer = judge
    Path("bot.py").write_text(BOT)
    cases = echo_cases(12, **{"tag:kind": "a"})
    cases[0] |= {"q": f"I am {MARKER}, and where is my parcel?{LONG}", "critical": "yes"}
    write_suite(
        cases,
        scorers={"task": {"type": "judge", "judge": "strict"}},
        judges={"strict": provider.target(model="openai/judge", scale="binary", rubric="Ok?")},
        targets={"t": {"python": "bot:answer"}, "worse": {"python": "bot:worse"}},
        gate={"repeats": 1, "allow_uncalibrated": True},
    )
    pin = workspace.pin_baseline("suite.yaml", target="t", repeats=2).run
    asked = [f"It is {MARKER} again, about the same parcel", *(f"t{n}" for n in range(11))]
    rows = [{"id": f"t{n}", "timestamp": datetime.now(UTC), "q": q} for n, q in enumerate(asked)]
    write_csv("t.csv", [row | {"tag:kind": "a"} for row in rows])
    workspace.import_traces("suite.yaml", "t.csv")
    passed = workspace.gate("suite.yaml", target="t", layer="replay")
    blocked = workspace.gate("suite.yaml", target="worse")
    cli_json("override", blocked.release, "--name", "me", "--reason", f"{MARKER} can wait")
    cli_json("audit", "draw", pin, "--name", "set", "--dimension", "task")
    cli("audit", "export", "set", "-o", "set.jsonl")
    for item in map(json.loads, Path("set.jsonl").read_text().splitlines()):
        note = f"Ask {MARKER}" * (item["output"] == "q5")
        for rater in ("rater-1", "rater-2"):
            give_labels(workspace._context, "set", rater, [(item["id"], RaterLabel(1, note))])
    cli("calibrate", "strict", "--audit-set", "set")
    assert (passed.verdict, blocked.verdict) == ("pass", "block")
    return passed.release, blocked.release


@pytest.mark.filterwarnings("ignore:.*were forgotten")
def test_a_forgotten_text_is_nowhere_and_all_else_still_works(workspace, planted):
    everywhere = {"trace", "version", "sample", "score", "verdict", "label", "release", "event"}
    assert holding(workspace) >= everywhere
    cli("backup", "old.backup")
    (log := workspace._context.location.work_folder / "worker.log").parent.mkdir(
        exist_ok=True, parents=True
    )
    log.write_text(MARKER)
    before = tables(workspace)
    shown = cli_json("forget", "--text", MARKER.lower())
    assert (tables(workspace), is_in(Path("old.backup").read_bytes())) == (before, True)

    done = cli_json("forget", "--text", MARKER.lower(), "--yes")
    assert (done["goes"], done["stays"], done["lingers"]) == (shown["goes"], {}, False)
    assert (done["goes"]["traces"], done["goes"]["cases"]) == (1, 2)  # the golden and the replayed
    named = {Path(each["path"]).name for each in done["out_of_reach"]}
    assert named >= {"old.backup", "suite.yaml", "set.jsonl"}
    cli("backup", "new.backup")
    assert (holding(workspace), holding(workspace, "parcel"), log.read_text()) == (set(), set(), "")
    assert not is_in(stored_bytes() + Path("new.backup").read_bytes())

    assert cli_json("log", "--action", "forget")["events"][0]["summary"].startswith("Forgot a text")
    assert cli_json("receipt", "verify")["valid"]
    for release, verdict in zip(planted, ("pass", "block"), strict=True):
        found = verified(workspace, release)
        assert (workspace.get_release(release).verdict, found["valid"]) == (verdict, True)
        assert "cases.jsonl" in found["redaction"]["files"]
        assert cli("releases", release, "--html", "r.html").returncode == 0
    for words in ("runs", "drift tiny", "regressions", "audit list", "doctor"):
        assert cli(*words.split()).returncode == 0, words

    Path("bot.py").write_text(BOT.replace(MARKER, "somebody"))
    with pytest.warns(UserWarning, match=r"forgotten \(c0\)"):
        again = workspace.gate("suite.yaml", target="t")
    assert (again.verdict, [(e.subject, e.is_open) for e in again.edits]) == (
        "pass",
        [("c0", False)],
    )
    assert verified(workspace, again.release)["valid"]
    workspace.export_baseline("suite.yaml", "baseline.json")
    assert not is_in(Path("baseline.json").read_bytes())
    assert workspace.gate("suite.yaml", target="t", baseline="baseline.json").verdict == "pass"
    assert workspace.gate("suite.yaml", target="worse").verdict == "block"
    assert holding(workspace, "parcel") == set()


@on_sqlite
@pytest.mark.filterwarnings("ignore:.*were forgotten")
def test_a_trace_and_a_case_go_by_their_ids_and_take_no_namesake_along(workspace, planted):
    incident = cli_json("incidents", "add", "tiny", "Lost", "--trace", "t0")["incident"]
    assert cli("incidents", "case", incident, "--expected", "Sorry").returncode == 0
    cli("traces", "expire", "tiny", "--keep-days", 1)
    assert cli_json("forget", "--trace", "t0", "--yes")["goes"]["cases"] == 2
    assert holding(workspace, "same parcel") == set()
    assert "sample" in holding(workspace, "my parcel")
    assert cli_json("forget", "--case", "tiny/c0", "--yes")["goes"]["audit items"] == 1
    assert holding(workspace, "parcel") == set()
    assert len(cli_json("cases", "list", "tiny")["cases"]) == 11
    for wrong in (
        ["--trace", "c1"],
        ["--case", "tiny/none"],
        ["--case", "c1"],
        ["--text", "a"],
        [],
    ):
        assert cli("forget", *wrong, "--yes").returncode == 2


@on_sqlite
@pytest.mark.parametrize("word", ["block", "exact", "task", "2026", "tiny", "pass"])
def test_forgetting_one_of_our_own_words_breaks_nothing(workspace, word):
    suite = write_recorded_suite(
        echo_cases(12), *({f"c{n}": f"{s}{n}" for n in range(12)} for s in "qx")
    )
    workspace.pin_baseline(suite, target="old")
    release = workspace.gate(suite, target="new").release
    cli_json("forget", "--text", word, "--yes")
    assert workspace.get_release(release).verdict == workspace.gate(suite, target="new").verdict
    assert verified(workspace, release)["valid"]
    assert cli_json("receipt", "verify")["valid"]


@on_sqlite
def test_a_redacted_bundle_still_shows_a_forgery(workspace, planted):
    cli("forget", "--case", "tiny/c0", "--yes")
    verified(workspace, planted[1])
    with ZipFile("bundle.zip") as real:
        files = {name: real.read(name) for name in real.namelist()}
    forged = files["release.json"].replace(b'"verdict":"block"', b'"verdict":"pass"')
    for change in ({"release.json": forged}, {"redaction.json": None}, {"redaction.json": b"{}"}):
        with ZipFile("forged.zip", "w") as out:
            [out.writestr(name, content) for name, content in (files | change).items() if content]
        assert cli("receipt", "verify", "forged.zip").returncode == 1
    sql(workspace.path, "UPDATE event SET body = replace(body, 'can wait', 'agreed')")
    cli("forget", "--text", "agreed", "--yes")
    assert cli("receipt", "verify").returncode == 1


def test_pruning_keeps_scores_verdicts_and_what_a_gate_needs(workspace, provider):
    start = datetime.now(UTC)
    judged = JudgedSuite(provider)
    anchor = workspace.runs()[0].run
    old, promoted = (workspace.gate(judged.file, target="t") for _ in range(2))
    assert cli("baseline", "promote", promoted.release).returncode == 0
    with time_machine.travel(start + timedelta(5)):
        recent = workspace.gate(judged.file, target="t")
        readings = [("drift", "tiny"), ("regressions",), ("runs",), ("releases", old.release)]
        before = [cli_json(*each) for each in readings]
        assert cli("jobs", "add", "prune", "--keep-days", 3, "--cron", "* * * * *").returncode == 0
        goes = {"answers": 12, "run texts": 1, "cached verdicts": 100}  # the calibration's
        assert cli_json("prune", "--keep-days", 3)["goes"] == goes
    with time_machine.travel(start + timedelta(5, minutes=2)):
        assert "12 answers" in cli_json("jobs", "run-due")["jobs"][0]["outcome"]
        assert [cli_json(*each) for each in readings] == before
        runs = anchor, promoted.candidate.run, recent.candidate.run, old.candidate.run
        assert [next(workspace.samples(run)).output for run in runs] == [*["q0"] * 3, "[pruned]"]
        assert next(workspace.samples(old.candidate.run)).scores == {"task": 1}
        found = verified(workspace, old.release)
        assert list(found["redaction"]["files"]) == ["outputs.jsonl", "scores.jsonl"]
        assert 'and "pass"' in found["checked"][-1]
        assert verified(workspace, recent.release)["redaction"] is None
        for words in (
            f"gate tiny --target t --baseline {old.candidate.run}",
            f"gate tiny --run {old.candidate.run}",
            f"baseline pin tiny --run {old.candidate.run}",
            f"audit draw {old.candidate.run} --name x --dimension task",
        ):
            assert "were pruned" in cli(*words.split()).stderr, words
        provider.calls.clear()
        assert workspace.gate(judged.file, target="t").verdict == "pass"
        assert {call.body["model"] for call in provider.calls} == {"small"}


@on_sqlite
def test_expiring_says_what_a_replay_keeps_and_pruning_drops_that(workspace, planted):
    with time_machine.travel(datetime.now(UTC) + timedelta(3)):
        said = cli("traces", "expire", "tiny", "--keep-days", 1).stdout
        assert ("Deleted 12" in said, "Copies of 12 stay" in said) == (True, True)
        assert cli_json("prune", "--keep-days", 1, "--yes")["goes"]["expired traces"] == 12
    assert holding(workspace, "same parcel") == set()
    assert verified(workspace, planted[0])["valid"]
    assert cli("releases", planted[0], "--html", "r.html").returncode == 0


def test_deleting_names_what_depends_and_leaves_the_chain_whole(workspace, planted):
    pin = workspace.get_release(planted[0]).baseline.run
    refused = cli_json("delete", "run", pin, "--yes", status=2)
    assert refused["depends"] == {"baselines": ["tiny"], "releases": refused["depends"]["releases"]}
    assert set(refused["depends"]["releases"]) == set(planted)
    plain = workspace.run("suite.yaml", target="t").run
    assert cli_json("delete", "run", plain, "--yes")["goes"] == {"answers": 12, "runs": 1}
    comparison = cli_json("compare", "tiny", "-t", "t", "-t", "worse")["comparison"]
    assert cli_json("delete", "comparison", comparison, "--yes")["goes"]["runs"] == 2
    assert cli_json("delete", "audit", "set", "--yes")["depends"] == {"judges": ["strict"]}
    assert "label" not in holding(workspace)
    assert verified(workspace, planted[0])["valid"]
    assert set(cli_json("delete", "suite", "tiny")["depends"]["releases"]) == set(planted)
    assert cli_json("delete", "suite", "tiny", "--yes")["stays"] == {"signed receipts": 2}
    assert (workspace.runs(), holding(workspace, "parcel")) == ([], set())
    assert not is_in(stored_bytes(), b"parcel")
    assert cli_json("receipt", "verify")["receipts"] == 2
    with pytest.raises(InputError, match="no release"):
        workspace.get_release(planted[0])
    assert workspace.gate("suite.yaml", target="worse", baseline="t").verdict == "block"


def killed_in(function, *words):
    """Runs a command that gets SIGKILL as soon as it calls `function`."""
    module, name = function.split(":")
    script = (
        f"import os, importlib; from slicewatch.frontends.cli.main import main\n"
        f"setattr(importlib.import_module('slicewatch.{module}'), '{name}', "
        "lambda *a, **k: os.kill(os.getpid(), 9)); main()"
    )
    assert cli(*words, command=[SLICEWATCH[0], "-c", script]).returncode == -9


def test_a_killed_erasure_is_nothing_or_is_finished_by_the_next_command(workspace, planted):
    before = tables(workspace)
    for words in (f"forget --text {MARKER[4:]}", "prune --keep-days 0", "delete suite tiny"):
        killed_in("store.audit_log:append", *words.split(), "--yes")
        assert tables(workspace) == before
    killed_in("store.leftovers:scrub", "forget", "--text", MARKER, "--yes")
    assert holding(workspace) == set()
    assert is_in(stored_bytes()) == bool(workspace.path)
    cli("runs")
    assert not is_in(stored_bytes())


@on_sqlite
def test_a_text_that_only_free_pages_still_hold_goes_too(workspace):
    workspace.runs()
    with closing(sqlite3.connect(workspace.path, isolation_level=None)) as older:
        older.execute("PRAGMA secure_delete = OFF")
        older.execute("INSERT INTO setting VALUES ('gone', ?)", [json.dumps(MARKER * 999)])
        older.execute("DELETE FROM setting")
    assert cli_json("forget", "--text", MARKER, "--yes")["goes"] == {}
    assert not is_in(stored_bytes())


@on_sqlite
def test_what_a_killed_backup_leaves_is_seen_and_removed(workspace):
    workspace.run(write_recorded_suite(echo_cases(1), {"c0": "q0"}, {"c0": "q0"}), target="new")
    killed_in("store.leftovers:_remove", "restore", workspace.path)
    script = "import os, pathlib; pathlib.Path.replace = lambda *_: os.kill(os.getpid(), 9)\n"
    script += "from slicewatch.frontends.cli.main import main; main()"
    cli("backup", "out/b", command=[SLICEWATCH[0], "-c", script])
    assert len(list(Path().rglob(".*.partial"))) == 1
    assert "A killed backup or restore had left" in cli("doctor").stdout
    assert list(Path().rglob("*.partial*")) == []


@on_sqlite
def test_a_store_on_a_read_only_mount_is_listed_and_backed_up(workspace):
    suite = write_recorded_suite(echo_cases(1), {"c0": "q0"}, {"c0": "q0"})
    cli("run", suite, "-t", "new", command=SLICEWATCH)
    mount = 'mount --bind -o ro .slicewatch .slicewatch && exec "$@"'
    mounted = [program("unshare"), "--map-root-user", "--mount", "sh", "-c", mount, "sh"]
    if subprocess.run([*mounted, "true"], capture_output=True).returncode:
        missing("this machine allows no mount namespace")
    assert len(cli_json("runs", command=[*mounted, *SLICEWATCH])["runs"]) == 1
    assert cli("backup", "copy", command=[*mounted, *SLICEWATCH]).returncode == 0
    assert len(Workspace("copy").runs()) == 1
    assert cli("run", suite, "-t", "new", command=[*mounted, *SLICEWATCH]).returncode == 2


def test_our_own_code_never_opens_the_stores_file():
    """Closing it would drop SQLite's lock, which is what keeps the log from being removed."""
    Path("bot.py").write_text("def f(v): return v['q']")
    Path("index").mkdir()
    target = {"python": "bot:f", "retrieval": {"index": "index"}}
    suite, workspace = write_suite(echo_cases(1), targets={"t": target}), Workspace("index/s.db")
    first, second = (workspace.run(suite, target="t") for _ in range(2))
    with pytest.raises(InputError, match="the store itself"):
        workspace.import_traces(suite, "index/s.db")
    assert cli("suite", "export", suite, "-o", "out", "--db", "index/s.db").returncode == 0
    cli("runs", "--db", "index/s.db", command=SLICEWATCH)
    assert (first.manifest, Path("index/s.db-wal").exists()) == (second.manifest, True)
