import io
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

import pytest
import time_machine
from ruamel.yaml import YAML

from slicewatch import InputError, Workspace, baselines, gate, judges, monitoring, suites
from slicewatch.judges.audit_set import RaterLabel
from slicewatch.model import limits
from slicewatch.receipts import issuer
from slicewatch.releases.reviews import load_release
from slicewatch.store import releases, runs
from slicewatch.store import suites as stored
from slicewatch.team.api import send
from slicewatch.team.server import Server
from tests.support.files import echo_cases, write_csv, write_recorded_suite
from tests.support.front_ends import http_client
from tests.support.manual import follow
from tests.support.postgres import new_database
from tests.support.programs import (
    CHECKOUT,
    SLICEWATCH,
    answers,
    cli,
    cli_json,
    free_port,
    program,
    running,
    wait_until,
)
from tests.support.styled import write_styled
from tests.support.team import Team, git

CASES = [case | {"tag:kind": "ab"[n % 2]} for n, case in enumerate(echo_cases(80))]
RIGHT = {case["id"]: case["q"] for case in CASES}


def start_repository(team, write):
    git("init", "--bare", "-b", "main", "origin")
    git("clone", "origin", "ada")
    with team.working_in("ada"):
        git("checkout", "-B", "main")
        write()
        push("main")
        assert cli("baseline", "publish", "suite.yaml", team.url).returncode == 0


def push(branch):
    git("add", "--all")
    git("commit", "--allow-empty", "-m", "work")
    git("push", "origin", branch)


def pinned_suite():
    Workspace().pin_baseline(write_recorded_suite(CASES, RIGHT, RIGHT), target="old")


def break_a_slice_and_drop_cases():
    git("checkout", "-b", "cheaper")
    write_recorded_suite(CASES[:50], RIGHT, RIGHT | {f"c{n}": "no" for n in range(0, 50, 2)})


@pytest.mark.parametrize("store", ["sqlite", "postgres"])
def test_a_team_gates_a_branch_overrides_it_merges_it_and_mends_a_case(request, store):
    team = Team(store == "postgres" and new_database(request.getfixturevalue("postgres_server")))
    ctx = team.ctx

    def main_line():
        summary = monitoring.overview.summary(ctx, "tiny")
        return stored.get(ctx, "tiny").version, releases.pinned_run(ctx, "tiny"), summary.lights

    with team.serving():
        start_repository(team, pinned_suite)
        assert team.job("main")["verdict"] == "pass"
        before = main_line()
        with team.working_in("ada"):
            break_a_slice_and_drop_cases()
            push("cheaper")
        blocked = team.job("cheaper", "--markdown", team.root / "comment.md", status=1)
        assert blocked["url"] == f"{team.url}/releases?release={blocked['release']}"
        assert blocked["url"] in Path("comment.md").read_text()
        run = runs.get(ctx, blocked["candidate"]["run"])
        assert (run.git_branch, run.plan.published) == (
            "cheaper",
            {"by": "token ci", "pull_request": 7},
        )
        assert team.request("GET", f"/v1/runs/{run.id}/samples").json()["total"] == 50
        assert team.job("cheaper", status=1)["override"] is None
        gate.api.review(ctx, blocked["release"], "override", "Lee", "Known, and cheaper")
        again = team.job("cheaper")
        assert (again["verdict"], again["override"]["name"]) == ("block", "Lee")
        assert main_line() == before

        case = stored.current(ctx, "tiny").by_id["c3"]
        cli("cases", "save", "tiny", f"id={case.id}", "expected=mended", "--db", team.db)
        git("clone", "origin", "bob")
        with team.working_in("bob", "read"):
            assert cli("cases", "write-back", "suite.yaml", "--from", team.url).returncode == 0
            assert git("diff", "--numstat") == "1\t1\tcases.csv"
        with team.working_in("ada"):
            push("cheaper")
        assert team.job("cheaper", status=1)["override"] is None  # that is another commit

        with team.working_in("ada"):
            git("checkout", "main")
            git("merge", "cheaper")
            push("main")
        baselines.api.pin_run(ctx, again["candidate"]["run"], release=again["release"])
        merged = team.job("main", status=3)
        assert merged["baseline"]["run"] == again["candidate"]["run"]
        assert merged["creep"], "a promotion does not move the anchor"
        now = stored.current(ctx, "tiny")
        assert (len(now.cases), now.by_id["c3"].expected) == (50, "mended")

        Path("b.zip").write_bytes(
            team.request("GET", f"/v1/releases/{again['release']}/bundle").content
        )
        Path("key.pem").write_bytes(team.request("GET", "/v1/receipt-key").content)
        assert cli_json("receipt", "verify", "b.zip", "--key", "key.pem")["valid"]
        figures = team.request("GET", "/metrics", "read").text
        assert 'slicewatch_releases{suite="tiny",verdict="block"} 4\n' in figures
        assert 'slicewatch_candidate_stopped{suite="tiny",target="new"} 1\n' in figures


def test_neither_a_branchs_looser_limits_nor_an_old_pin_become_the_teams_baseline():
    with (team := Team()).serving():
        start_repository(team, pinned_suite)
        with team.working_in("ada"):
            git("checkout", "-b", "lax")
            write_recorded_suite(CASES, RIGHT, RIGHT, gate={"mode": "warn"})
            push("lax")
        lax, main = team.job("lax"), team.job("main")
        with pytest.raises(InputError, match="edits the suite on a branch"):
            baselines.api.pin_run(team.ctx, lax["candidate"]["run"], release=lax["release"])
        baselines.api.pin_run(team.ctx, main["candidate"]["run"], release=main["release"])
        with team.working_in("ada"):
            git("checkout", "main")
            cli("baseline", "publish", "suite.yaml", team.url)
        assert releases.pinned_run(team.ctx, "tiny") == main["candidate"]["run"]


def test_a_spot_check_in_the_browser_counts_when_the_job_runs_again(provider):
    with (team := Team()).serving():
        start_repository(team, lambda: write_styled(provider))
        held = team.job("main", target="equal", status=3)
        name = judges.api.open_labelling(team.ctx, held["release"], "task")
        items = judges.api.sheet(team.ctx, name).items
        labels = [(each.id, RaterLabel(int("[right]" in each.output))) for each in items]
        judges.audit_set.give_labels(team.ctx, name, "rater-1", labels)
        provider.calls.clear()
        with pytest.raises(InputError, match="Run that job again"):
            gate.api.decide_again(team.ctx, held["release"])
        assert team.job("main", target="equal")["verdict"] == "pass"
        assert [each for each in provider.calls if each.body["model"] == "equal"] == []


def test_the_guide_takes_a_team_from_nothing_to_a_published_verdict(monkeypatch):
    def others(words):
        if words[0] == "export":
            monkeypatch.setenv(
                "SLICEWATCH_TOKEN", team.tokens[words[1].split("=")[1].split("_")[0].lower()]
            )
        elif words[0] == "git":
            git(*words[1:])

    with (team := Team()).serving():
        git("init", "-b", "main", "repository")
        with chdir("repository"):
            follow("guides/team", others=others, names={"URL": team.url})
            workflow = Path(".github/workflows/slicewatch.yml")
            assert YAML().load(workflow)["env"]["BASELINE"] == team.url
            assert subprocess.run([program("actionlint"), workflow]).returncode == 0
    assert [each.git_branch for each in releases.newest_first(team.ctx)] == ["cheaper"]


def bundle_of(**settings):
    """Made with another store than the default one."""
    suite = write_recorded_suite(CASES, RIGHT, RIGHT | {"c0": "no"}, **settings)
    release = (ci := Workspace("ci.db")).gate(suite, target="new", baseline="old")
    ci.export_receipt(release.release, f"{release.release}.zip", bundle=True)
    return Path(f"{release.release}.zip").read_bytes()


def changed(content):
    with (
        zipfile.ZipFile(io.BytesIO(content)) as old,
        zipfile.ZipFile(out := io.BytesIO(), "w") as new,
    ):
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b"0.0,false", b"1.0,true"))
    return out.getvalue()


def test_what_is_no_whole_bundle_of_this_version_is_refused_and_nothing_is_stored(
    workspace, monkeypatch
):
    content = bundle_of()
    with monkeypatch.context() as later:
        later.setattr(issuer, "version", lambda _: "9.0.0")
        newer = bundle_of()
    with http_client(scope="ci") as client, http_client("reader", "read") as reader:
        for sender, sent, status, said in [
            (client, changed(content), 400, "scores.jsonl was changed"),
            (client, content[: len(content) // 2], 400, "damaged"),
            (client, b"PK" + bytes(limits.PUBLISHED_BYTES), 413, "64 MiB"),
            (client, newer, 400, "newer Slicewatch"),
            (reader, content, 403, "may only read"),
        ]:
            reply = sender.post("/v1/releases", content=sent)
            assert (reply.status_code, said in reply.json()["detail"]) == (status, True), reply.text
        assert (stored.names(workspace._context), workspace.runs()) == ([], [])
        assert client.post("/v1/gates", json={}).status_code == 403
        assert [client.post("/v1/releases", content=content).status_code for _ in range(2)] == [
            200
        ] * 2
        assert client.get("/metrics", headers={"Authorization": ""}).status_code == 401
    assert len(workspace.releases()) == 1
    assert cli_json("receipt", "verify")["valid"]


def test_nothing_in_a_bundle_is_run(workspace):
    Path("spy.py").write_text(
        "def score(output, case):\n    open('ran', 'w').close()\n    return True\n"
    )
    scorers = {"task": {"type": "python", "function": "spy:score"}}
    first, second = bundle_of(scorers=scorers), bundle_of()
    Path("ran").unlink()
    with http_client() as client:
        one, other = (
            client.post("/v1/releases", content=e).json()["release"] for e in (second, first)
        )
    ctx = workspace._context
    old, new = (load_release(ctx, each).candidate.run for each in (one, other))
    assert gate.api.compare_runs(ctx, old, new).verdict != "pass"
    assert "spy" not in json.dumps(stored.current(ctx, "tiny").definition.document())
    assert "never called again" in cli("receipt", "reproduce", other).stderr
    assert not Path("ran").exists()


def test_a_server_that_is_down_changes_no_exit_status_and_gets_the_release_later(monkeypatch):
    monkeypatch.setattr("slicewatch.team.server._PATIENCE_IF_ABSENT", -1)
    team, suite = Team(), write_recorded_suite(CASES, RIGHT, RIGHT)
    with team.working_in("."):
        done = cli("gate", suite, "-t", "new", "--baseline", "old", "--publish", team.url, "--json")
        assert (done.returncode, json.loads(done.stdout)["url"]) == (0, None)
        (file,) = Path(".slicewatch").rglob("unsent/*.zip")
        with team.serving():
            url = cli_json("releases", file, "--publish", team.url)["url"]
    assert url.endswith(releases.newest_first(team.ctx)[0].id)


def test_releases_that_are_sent_at_once_arrive_once_also_across_a_kill(monkeypatch):
    monkeypatch.setattr("slicewatch.team.server._PATIENCE_IF_ABSENT", 90)
    team, bundles = Team(), [bundle_of() for _ in range(8)]
    with team.working_in("."), ThreadPoolExecutor(16) as pool:
        with team.serving() as server:
            sent = [pool.submit(send, Server(team.url), each) for each in bundles * 2]
            wait_until(lambda: releases.newest_first(team.ctx))
            os.killpg(server.pid, signal.SIGKILL)
        with team.serving():
            assert len({each.result()["release"] for each in sent}) == 8
    assert len(releases.newest_first(team.ctx)) == 8


def test_a_branch_that_shares_the_store_leaves_the_main_line_alone(monkeypatch):
    monkeypatch.setenv("SLICEWATCH_DB", str(Path("shared.db").absolute()))
    ctx = Workspace()._context
    git("init", "-b", "main", "main")
    with chdir("main"):
        write_recorded_suite(CASES, RIGHT, RIGHT)
        git("add", ".")
        git("commit", "-m", "first")
        pinned_suite()
    before = stored.get(ctx, "tiny"), releases.pinned_run(ctx, "tiny")
    git("clone", "main", "job")
    with chdir("job"):
        break_a_slice_and_drop_cases()
        blocked = cli_json("gate", "suite.yaml", "-t", "new", status=1)
        cli_json("baseline", "pin", "suite.yaml", "-t", "new")
    assert (stored.get(ctx, "tiny"), releases.pinned_run(ctx, "tiny")) == before
    assert (
        len(load_release(ctx, gate.api.decide_again(ctx, blocked["release"])).removed_cases) == 30
    )


def test_thresholds_and_cases_come_back_as_a_patch_or_by_a_file_and_a_conflict_is_named(workspace):
    write_csv("cases.csv", CASES)
    written = "name: tiny\ncases: cases.csv\ngate:\n  repeats: 2  # enough\n\n"
    written += "# Ours\nprompt: '{{q}}'\nscorers: {task: exact}\n"
    Path("suite.yaml").write_text(written)
    git("init", "-b", "main")
    git("add", ".")
    git("commit", "-m", "first")
    cli("thresholds", "suite.yaml", "max_drop.task=0.1", "--save")
    cli("cases", "save", "tiny", "id=c3", "expected=mended")
    Path("edits.json").write_bytes(suites.write_back.edits_of(workspace._context, "tiny").content())
    Path("edits.patch").write_bytes(
        suites.write_back.plan_own(workspace._context, "tiny").as_a_patch()
    )
    git("clone", ".", "other")
    git("apply", "edits.patch")
    expected = written.replace("enough\n\n", "enough\n  max_drop:\n    task: 0.1\n\n")
    assert Path("suite.yaml").read_text() == expected
    with chdir("other"):
        whole = Path("cases.csv").read_bytes()
        Path("cases.csv").write_bytes(whole.replace(b"c3,q3,q3", b"c3,q3,mine"))
        refused = cli("cases", "write-back", "suite.yaml", "--from", "../edits.json")
        assert ("c3 (expected)" in refused.stderr, Path("suite.yaml").read_text()) == (
            True,
            written,
        )
        Path("cases.csv").write_bytes(whole.replace(b"c3,q3,q3", b"c3,reworded,q3"))
        cli("cases", "write-back", "suite.yaml", "--from", "../edits.json")
        assert "c3,reworded,mended" in Path("cases.csv").read_text()
        assert Path("suite.yaml").read_text() == expected


def test_a_schedule_can_use_a_baseline_file():
    suite = write_recorded_suite(CASES, RIGHT, dict.fromkeys(RIGHT, "no"))
    cli("baseline", "pin", suite, "-t", "old", "--output", "b.json", "--db", "other.db")
    assert cli("jobs", "add", "gate", suite, "-t", "new", "--baseline", "b.json").returncode == 0
    with time_machine.travel(datetime.now(UTC) + timedelta(days=1)):
        (done,) = json.loads(cli("jobs", "run-due", "--json").stdout)["jobs"]
    assert done["status"] == "block"


def test_the_compose_files_are_valid_and_take_their_secrets_from_the_environment():
    files = [word for name in ("compose", "postgres") for word in ("-f", f"{name}.yaml")]
    secrets = ["OIDC_CLIENT_SECRET", "SLICEWATCH_MASTER_KEY", "POSTGRES_PASSWORD", "DOMAIN"]

    def checked(names):
        command = [program("docker-compose"), *files, "config", "--format", "json"]
        env = {"PATH": os.environ["PATH"]} | dict.fromkeys(names, "x")
        return subprocess.run(command, cwd=CHECKOUT / "data/server", env=env, capture_output=True)

    services = json.loads(checked(secrets).stdout)["services"]
    assert [name for name, each in services.items() if each.get("ports")] == ["proxy"]
    assert all(checked(set(secrets) - {each}).returncode for each in secrets)


def test_the_containers_steps_work_without_an_engine():
    """What it copies builds a wheel, and its command passes its health check."""
    steps = dict(
        re.findall(r"(?m)^(\w+) (.*)", text := (CHECKOUT / "data/server/Dockerfile").read_text())
    )
    for line in re.findall(r"(?m)^COPY (.*)", text):
        *sources, place = line.split()
        (place := Path("src", place.removeprefix("/src/"))).mkdir(parents=True, exist_ok=True)
        for each in map(CHECKOUT.joinpath, sources):
            (partial(shutil.copytree, dirs_exist_ok=True) if each.is_dir() else shutil.copy)(
                each, place
            )
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel"], cwd="src", check=True
    )
    names = zipfile.ZipFile(next(Path("src/dist").iterdir())).namelist()
    assert {"slicewatch/_bundled/app.py", "slicewatch/_bundled/docs/ci/github.yml"} <= {*names}
    assert int(steps["USER"]) > 0

    def here(words):
        return [
            each.replace("8501", port).replace("0.0.0.0", "127.0.0.1")
            for each in json.loads(words)[1:]
        ]

    port = str(free_port())
    env = os.environ | {
        "OIDC_CLIENT_SECRET": "x",
        "SLICEWATCH_SIGN_IN": str(CHECKOUT / "data/server/sign-in.yaml"),
    }
    check = [sys.executable, *here(steps["HEALTHCHECK"].partition("CMD ")[2])]
    assert subprocess.run(check, capture_output=True).returncode != 0
    with running([*SLICEWATCH, *here(steps["CMD"])], env=env):
        wait_until(lambda: answers(f"http://127.0.0.1:{port}/health"))
        assert subprocess.run(check).returncode == 0
