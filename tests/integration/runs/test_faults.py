"""Kills, a full disk and limits. The store stays whole, and nothing that was confirmed is lost."""

import json
import multiprocessing
import os
import random
import resource
import shutil
import signal
import time
from datetime import UTC, datetime
from pathlib import Path

import pytest

from slicewatch import InputError, SlicewatchError, Workspace
from slicewatch.judges import audit_set
from slicewatch.judges.audit_set import RaterLabel
from slicewatch.store import backups, traces, upgrade
from slicewatch.traces import importer
from tests.support.files import echo_cases, write_csv, write_recorded_suite, write_suite
from tests.support.programs import cli, cli_json, free_port, sql

# Its answers are random, so that they take their room even when compressed.
BOT = """import asyncio, secrets
async def f(v):
    await asyncio.sleep(0.01)
    return v["q"] + " " + secrets.token_urlsafe(3 * (SIZE - 1))
"""
# Forked from a process that has only imported the engine, so that each starts at once.
PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(
    ["slicewatch.gate.api", "slicewatch.frontends.workspace", "alembic.command"]
)


def _child(folder, home, started, work, arguments):
    os.chdir(folder)
    os.environ["SLICEWATCH_HOME"] = home
    started.set()
    work(*arguments)


def start(work, *arguments):
    started = PROCESSES.Event()
    place = Path.cwd(), os.environ["SLICEWATCH_HOME"]
    process = PROCESSES.Process(target=_child, args=(*place, started, work, arguments))
    process.start()
    assert started.wait(90)
    return process


def finish(process):
    process.join()
    return process.exitcode


def kill_at_random(work, times):
    """Ever later, until it gets to its end. Yields after each kill."""
    draw = random.Random(0)
    for attempt in range(100):
        process = start(work)
        process.join(draw.uniform(0, 1.25**attempt / times))
        process.kill()
        if (status := finish(process)) == 0:
            assert attempt, "nothing was killed"
            return
        assert status == -signal.SIGKILL
        yield
    pytest.fail("it never got to its end")


def is_whole():
    return sql(".slicewatch/slicewatch.db", "PRAGMA integrity_check") == [("ok",)]


def gate_or_resume():
    workspace = Workspace()
    unfinished = [run for run in workspace.runs() if run.status != "finished"]
    if unfinished:
        workspace.resume(unfinished[0].run)
    else:
        workspace.gate("suite.yaml", target="t")


def test_a_gate_that_is_killed_again_and_again_loses_and_doubles_nothing(workspace):
    Path("bot.py").write_text(BOT.replace("SIZE", "1"))
    suite = write_suite(echo_cases(150), targets={"t": {"python": "bot:f", "concurrency": 4}})
    workspace.pin_baseline(suite, target="t", repeats=2, concurrency=100)
    stored = set()
    for _ in kill_at_random(gate_or_resume, 4):
        now = set(sql(workspace.path, "SELECT run, case_id, repeat, created_at FROM sample"))
        assert (is_whole(), stored <= now) == (True, True)
        stored = now
    assert {(run.samples, run.passed) for run in workspace.runs()[:-1]} == {(450, 450)}
    assert cli_json("receipt", "verify")["receipt"]["verdict"] == "pass"


def import_everything():
    importer._TRACES_A_WRITE = 100
    Workspace().import_traces("suite.yaml", "traces.csv")
    assert cli("cases", "import", "tiny", "more.csv").returncode == 0


def test_an_import_that_is_killed_keeps_whole_traces_and_all_cases_or_none(workspace):
    workspace._context.stored(write_suite(echo_cases(1)))
    now = datetime.now(UTC)
    write_csv("traces.csv", [{"id": n, "timestamp": now, "q": "q"} for n in range(3_000)])
    write_csv("more.csv", echo_cases(2_000))
    for _ in kill_at_random(import_everything, 4):
        assert (is_whole(), len(workspace._context.find("tiny").suite.cases) in (1, 2_000)) == (
            True,
            True,
        )
    assert traces.span_of(workspace._context, "tiny")[0] == 3_000


def migrate_slowly():
    upgrade.MIGRATIONS = Path("migrations").absolute()
    Workspace().runs()


def test_a_migration_that_is_killed_leaves_the_old_store_or_the_new(workspace):
    workspace.run(write_recorded_suite(echo_cases(1), {"c0": "q0"}, {"c0": "q0"}), target="old")
    ((head,),) = sql(workspace.path, "SELECT * FROM alembic_version")
    Path(shutil.copytree(upgrade.MIGRATIONS, "migrations"), "versions/9000_later.py").write_text(
        f"import time\nfrom alembic import op\nrevision, down_revision = '9000', '{head}'\n"
        "def upgrade():\n  for n in range(20):\n    op.execute(f'CREATE TABLE t{n} (x)')\n"
        "    op.execute('UPDATE sample SET repeat = repeat + 1'); time.sleep(0.02)"
    )
    state = "SELECT version_num, repeat FROM alembic_version, sample"
    for _ in kill_at_random(migrate_slowly, 5):
        assert (is_whole(), sql(workspace.path, state) in ([(head, 0)], [("9000", 20)])) == (
            True,
            True,
        )
    assert sql(workspace.path, state) == [("9000", 20)]
    assert list(workspace.path.parent.glob("*.partial*")) == []


def run_on_a_full_disk():
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**21, 2**21))
    result = cli("run", "suite.yaml", "--target", "t", "--repeats", 1)
    Path("said.json").write_text(json.dumps([result.returncode, result.stderr]))


def test_a_full_disk_stops_a_run_that_resumes(workspace):
    Path("bot.py").write_text(BOT.replace("SIZE", "4_000"))
    target = {"python": "bot:f", "concurrency": 2}
    write_suite(echo_cases(400), targets={"t": target}, scorers={"task": "contains"})
    assert finish(start(run_on_a_full_disk)) == 0
    status, said = json.loads(Path("said.json").read_text())
    (run,) = workspace.runs()
    assert (status, "free space" in said, f"--resume {run.run}" in said) == (2, True, True)
    assert (is_whole(), 0 < run.samples < 400) == (True, True)
    assert workspace.resume(run.run, concurrency=100).passed == 400


def label_all(rater):
    store = Workspace()._context
    for item in range(50):
        audit_set.give_labels(store, "set", rater, [(str(item), RaterLabel(1))])
        time.sleep(0.01)


def run_all():
    Workspace().run("suite.yaml", target="t", repeats=1)


def test_two_runs_and_two_raters_at_once(workspace):
    Path("bot.py").write_text(BOT.replace("SIZE", "1"))
    write_suite(echo_cases(250), targets={"t": {"python": "bot:f", "concurrency": 4}})
    rows = [{"id": n, "input": "q", "output": "a", "rater:a": "", "rater:b": ""} for n in range(50)]
    write_csv("audit.csv", rows)
    cli("audit", "import", "audit.csv", "--name", "set", "--dimension", "safety")
    processes = [start(run_all), start(run_all), start(label_all, "a"), start(label_all, "b")]
    assert list(map(finish, processes)) == [0] * 4
    counts = "SELECT count(*) FROM sample UNION ALL SELECT count(*) FROM label"
    assert sql(workspace.path, counts) == [(500,), (100,)]


def test_a_tag_with_a_value_for_every_case_makes_no_slices(workspace):
    cases = [
        c | {"tag:ticket": c["id"], "tag:kind": n % 2} for n, c in enumerate(echo_cases(2_100))
    ]
    right = {case["id"]: case["q"] for case in cases}
    suite = write_recorded_suite(
        cases, right, right, gate={"slices": {"ticket=c7": {"max_drop": 0}}}
    )
    with pytest.warns(UserWarning, match='"tag:ticket" has a value for nearly every case'):
        release = workspace.gate(suite, target="new", baseline="old")
    assert [cell.slice for cell in release.cells] == ["all", "kind=0", "kind=1", "ticket=c7"]
    now = datetime.now(UTC)
    rows = [{"timestamp": now, "q": n, "tag:user": n, "tag:ticket": "one"} for n in range(1_000)]
    write_csv("traces.csv", rows)
    with pytest.warns(UserWarning, match="makes no slices"):
        workspace.import_traces(suite, "traces.csv")
    with pytest.warns(UserWarning, match="makes no slices"):
        found = workspace.coverage(suite)
    assert (len(found.slices), found.due) == (203, [])


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        ("a: " + "[" * 60 + "]" * 60, "nested over 50 deep"),
        ("a: " + "[" * 400 + "]" * 400, "nested over 50 deep"),
        (f"a: &a {'x' * 100_000}\nb: [{'*a, ' * 300}]", "20,000,000 characters"),
        ("#" * (2**22 + 1), "over the limit of 4 MiB"),
    ],
    ids=["deep", "deeper", "long aliases", "large"],
)
def test_a_suite_file_over_a_limit_is_refused_with_it(workspace, text, limit):
    Path("suite.yaml").write_text(text)
    with pytest.raises(InputError, match=limit):
        workspace.run("suite.yaml", target="t")


def test_the_doctor_names_each_fault_and_passes_without_them(workspace, provider, monkeypatch):
    monkeypatch.setattr("slicewatch.admin.doctor.find_spec", lambda _: None)  # spares loading torch
    down = {"model": "openai/m", "api_base": f"http://127.0.0.1:{free_port()}/v1"}
    targets = {"up": provider.target(), "down": down, "keyless": provider.target(api_key_env="K")}
    found = cli_json("doctor", write_suite(echo_cases(1), targets=targets), status=1)["checks"]
    failed = {each["subject"]: each["detail"] for each in found if each["status"] == "failed"}
    assert list(failed) == ["tiny on down", "tiny on keyless"]
    assert "K is not set" in failed["tiny on keyless"]
    suite = write_suite(echo_cases(1), targets={"up": provider.target()})
    workspace.gate(suite, target="up", baseline="up")
    assert cli_json("doctor")["ok"]
    backups.back_up(workspace._context, Path("damaged.db"))
    ((page,),) = sql("damaged.db", "SELECT rootpage FROM sqlite_master WHERE name = 'sample'")
    with Path("damaged.db").open("r+b") as file:
        file.seek(4096 * (page - 1))
        file.write(b"\xff" * 4096)
    assert cli_json("doctor", "--db", "damaged.db", status=1)["checks"][0]["status"] == "failed"
    with pytest.raises(SlicewatchError, match="malformed"):
        list(Workspace("damaged.db").samples(workspace.runs()[0].run))
