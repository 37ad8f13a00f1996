"""No command destroys a user's file or work unasked, and none pays for the same call twice."""

import json
import stat
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path
from zipfile import ZipFile

import pytest

from slicewatch.judges import roster
from slicewatch.suites import write_back
from slicewatch.suites.suite_file import read_suite_file
from tests.compat.test_stores import unpack
from tests.support.everywhere import run
from tests.support.files import echo_cases, write_csv, write_recorded_suite, write_suite
from tests.support.front_ends import saved_key
from tests.support.programs import SLICEWATCH, cli, cli_json, running, wait_until
from tests.support.provider import Answer


def mode_of(path):
    return stat.S_IMODE(Path(path).stat().st_mode)


@pytest.fixture
def blocked(workspace):
    old, new = ({f"c{n}": f"{each}{n}" for n in range(20)} for each in "qx")
    suite = write_recorded_suite(echo_cases(20), old, new)
    workspace.pin_baseline(suite, target="old")
    return workspace.gate(suite, target="new")


def test_a_store_and_its_backups_are_their_owners_alone(blocked):
    run("backup", "one.backup")
    run("store", "copy", "two.db")
    files = [*Path(".slicewatch").glob("slicewatch.db*"), "one.backup", "two.db"]
    assert {mode_of(each) for each in files} == {0o600, 0o700}


def test_a_file_that_is_written_again_keeps_its_mode_and_its_link(blocked):
    Path("real.csv").touch()
    Path("real.csv").chmod(0o640)
    Path("link.csv").symlink_to("real.csv")
    run("samples", blocked.candidate.run, "--csv", "link.csv")
    assert (mode_of("real.csv"), Path("link.csv").is_symlink()) == (0o640, True)
    assert "x19" in Path("real.csv").read_text()


@pytest.mark.parametrize(
    "command",
    [
        "samples RUN --csv cases.csv",
        "baseline export suite.yaml -o suite.yaml",
        "releases RELEASE --csv old.csv",
        "cases export tiny -o ./cases.csv",
        "receipt bundle RELEASE -o cases.csv",
        "gate suite.yaml -t new --baseline baseline.json --markdown baseline.json",
        "gate suite.yaml -t new --db other.db --junit suite.yaml",
    ],
)
def test_no_export_replaces_a_file_of_a_suite_or_a_baseline(workspace, blocked, command):
    for _ in range(2):
        workspace.export_baseline("suite.yaml", "baseline.json")
    before = {each: each.read_bytes() for each in Path().glob("*.*") if each.is_file()}
    words = command.replace("RUN", blocked.candidate.run).replace("RELEASE", blocked.release)
    refused = cli(*words.split())
    assert (refused.returncode, "stays as it is" in refused.stderr) == (2, True)
    assert {each: each.read_bytes() for each in before} == before


def edit_file(old, new):
    Path("cases.csv").write_text(Path("cases.csv").read_text().replace(old, new))


def filed():
    return {c.id: (c.text, c.expected) for c in read_suite_file(Path("suite.yaml")).cases}


def test_write_back_keeps_the_files_edit_of_another_cell_of_the_same_case():
    run("cases", "save", write_suite(echo_cases(2)), "id=c0", "expected=mended")
    edit_file("c0,q0", "c0,reworded")
    run("cases", "write-back", "tiny")
    assert filed()["c0"] == ("reworded", "mended")


@pytest.mark.parametrize(
    ("in_store", "old", "new"),
    [
        ("save tiny id=c0 expected=mended", "c0,q0,q0", "c0,q0,other"),
        ("save tiny id=c0 expected=mended", "c0,q0,q0\n", ""),
        ("archive tiny c0", "c0,q0,q0", "c0,q0,other"),
    ],
)
def test_write_back_refuses_where_both_changed_the_same(in_store, old, new):
    run("cases", "tag", write_suite(echo_cases(2)), "k=v", "c1")
    run("cases", *in_store.split())
    edit_file(old, new)
    before = filed()
    for _ in range(2):
        refused = cli("cases", "write-back", "tiny")
        assert (refused.returncode, "have changed c0" in refused.stderr) == (2, True)
    assert filed() == before


def test_write_back_goes_on_once_both_agree():
    run("cases", "save", write_suite(echo_cases(2)), "id=c0", "expected=mended", "title=Mine")
    edit_file("c0,q0,q0", "c0,q0,other")
    assert cli("cases", "write-back", "tiny").returncode == 2
    run("cases", "save", "tiny", "id=c0", "expected=other")
    run("cases", "save", "tiny", "id=c0", "expected=at last")
    run("cases", "write-back", "tiny")
    assert filed()["c0"] == ("q0", "at last")


def test_a_row_that_is_appended_during_a_write_back_stays(monkeypatch):
    run("cases", "save", write_suite(echo_cases(2)), "id=c0", "expected=mended")
    rewritten = write_back.rewritten
    with monkeypatch.context() as meanwhile:
        append = lambda: edit_file("c1,q1,q1", "c1,q1,q1\nc2,q2,q2")  # noqa: E731
        meanwhile.setattr(write_back, "rewritten", lambda *given: append() or rewritten(*given))
        assert "changed meanwhile" in cli("cases", "write-back", "tiny").stderr
    run("cases", "write-back", "tiny")
    assert filed() == {"c0": ("q0", "mended"), "c1": ("q1", "q1"), "c2": ("q2", "q2")}


@pytest.mark.parametrize(
    ("text", "written"),
    [
        ("=HYPERLINK(A1)", "'=HYPERLINK(A1)"),
        ("@SUM(A1)", "'@SUM(A1)"),
        ("'=A1", "''=A1"),
        ("-5", "-5"),
    ],
)
def test_a_formula_is_written_back_as_text(text, written):
    run("cases", "save", write_suite(echo_cases(2)), "id=c0", f"q={text}")
    run("cases", "write-back", "tiny")
    assert f"c0,{written},q0" in Path("cases.csv").read_text()
    assert filed()["c0"][0] == text


def asks(*words):
    refused = cli(*words)
    assert (refused.returncode, "--yes" in refused.stderr) == (2, True), refused.stderr
    run(*words, "--yes")


def test_an_import_over_other_content_asks():
    write_csv("more.csv", [{"id": "c0", "title": "Only fills a gap"}])
    run("cases", "import", write_suite(echo_cases(2)), "more.csv")
    write_csv("more.csv", [{"id": "c0", "q": "another question"}])
    asks("cases", "import", "tiny", "more.csv")
    importing = "audit", "import", "set.csv", "--name", "set", "--dimension", "task"
    for act, output, label in ((run, "a", 1), (asks, "a", 0), (asks, "b", 0)):
        write_csv("set.csv", [{"id": "i", "input": "q", "output": output, "rater:a": label}])
        act(*importing)


def test_a_taken_name_asks_and_keeps_what_is_not_given(workspace, monkeypatch):
    monkeypatch.setattr("slicewatch.frontends.cli.screen.ask_secret", lambda _: "a-saved-key")
    run("providers", "add", "lab", "--address", "http://127.0.0.1:1/v1", "--key")
    run("providers", "add", "lab", "--concurrency", 3)
    assert saved_key("lab") == "a-saved-key"
    asks("providers", "add", "lab", "--address", "http://127.0.0.1:2/v1")
    for act, port in ((run, 1), (asks, 2)):
        act("alerts", "add", "team", "--kind", "slack", "--address", f"http://127.0.0.1:{port}")
    run("judges", "save", "kind", "--model", "lab/a", "--rubric", "Is it kind?", "--scale", "1-3")
    run("judges", "save", "kind", "--temperature", 0)
    spec = roster.versions(workspace._context)["kind"][-1].spec
    assert (spec.model, spec.rubric, spec.scale, spec.temperature) == (
        "lab/a",
        "Is it kind?",
        "1-3",
        0,
    )


def test_a_schedule_keeps_what_is_not_given(blocked):
    run("jobs", "add", "gate", "tiny", "-t", "new", "--layer", "smoke", "--cron", "0 5 * * *")
    run("jobs", "add", "gate", "tiny", "-t", "new", "--cron", "0 6 * * *")
    (row,) = cli_json("jobs", "list")["schedules"]
    assert (row["cron"], row["options"]) == ("0 6 * * *", {"target": "new", "layer": "smoke"})


@pytest.mark.parametrize("name", ["t.csv", "t.jsonl"])
def test_two_days_with_the_same_ids_are_both_kept_and_neither_twice(name):
    suite, counts, today = write_suite(echo_cases(1)), [], datetime.now(UTC)
    for day in (1, 2, 1, 2):
        time = today - timedelta(day)
        write_csv(
            "t.csv", [{"id": n, "timestamp": time, "q": "q", "output": "a"} for n in range(30)]
        )
        chats = ({"id": n, "messages": [{"role": "user", "content": f"{day}"}]} for n in range(30))
        Path("t.jsonl").write_text("\n".join(map(json.dumps, chats)))
        counts.append(cli_json("traces", "import", name, "--suite", suite)["imported"])
    assert counts == [30, 30, 0, 0]


def changed(bundle, without=None, **files):
    with ZipFile(bundle) as whole, ZipFile("changed.zip", "w") as other:
        for name, content in ({n: whole.read(n) for n in whole.namelist()} | files).items():
            if name != without:
                other.writestr(name, content)
    return cli("receipt", "verify", "changed.zip").returncode


def test_a_bundle_that_lost_or_gained_something_is_not_valid(workspace, blocked):
    workspace.export_receipt(blocked.release, "plain.zip", bundle=True)
    workspace.override(blocked.release, name="me", reason="Known")
    workspace.export_receipt(blocked.release, "b.zip", bundle=True)
    receipt = json.loads(ZipFile("b.zip").read("receipt.json"))
    assert [changed(each) for each in ("plain.zip", "b.zip")] == [0, 0]
    assert changed("b.zip", "override.json") == changed("plain.zip", "no-override.json") == 1
    for name in ("__MACOSX/approved.txt", ".DS_Store", "notes/receipt.tsr"):
        assert changed("b.zip", **{name: "It is fine."}) == 1
    signed = [receipt["signatures"][0] | {"by": "the board"}]
    for more in ({"verdict": "pass"}, {"signatures": signed}):
        Path("r.json").write_text(json.dumps(receipt | more))
        assert changed("b.zip", **{"receipt.json": json.dumps(receipt | more)}) == 1
        assert cli("receipt", "verify", "r.json").returncode == 1


def test_a_chain_that_is_cut_off_is_not_valid(workspace, blocked):
    run("receipt", "head", "-o", "first.json")
    workspace.gate("suite.yaml", target="new")
    run("receipt", "chain", "-o", "chain.jsonl")
    assert cli_json("receipt", "verify", "chain.jsonl")["receipts"] == 2
    Path("cut.jsonl").write_text(Path("chain.jsonl").read_text().splitlines()[0])
    assert "cut off" in cli_json("receipt", "verify", "cut.jsonl", status=1)["problems"][0]
    assert cli_json("receipt", "verify", "cut.jsonl", "--head", "first.json")["valid"]


def killed_and_resumed(provider, answer, after, *words):
    """The provider answers so many calls, and keeps the next ones waiting until the kill."""
    provider.calls.clear()
    provider.answer = lambda call: Answer(answer(call), delay=60 * (len(provider.calls) > after))
    with running([*SLICEWATCH, *words]) as process:
        wait_until(lambda: len(provider.calls) >= after + 4)
        process.kill()
    provider.answer = answer
    run("run", "--resume", cli_json("jobs", "list")["jobs"][0]["job"])
    return len(provider.calls)


def test_drafting_goes_on_where_it_was_killed(provider):
    def five(_):
        first = 5 * len(provider.calls)
        return json.dumps(
            {"cases": [{"q": f"{n}?", "expected": "a"} for n in range(first, first + 5)]}
        )

    suite = write_suite(echo_cases(2), targets={"m": provider.target()})
    words = "cases", "generate", suite, "--model", "m", "-n", 100
    assert killed_and_resumed(provider, five, 12, *words) == 20 + 4
    assert len(cli_json("cases", "drafts", "tiny")["drafts"]) == 100


@pytest.mark.parametrize("work", ["rescore", "compare"])
def test_only_the_verdicts_in_flight_are_paid_for_twice(workspace, provider, work):
    old, new = ({f"c{n}": f"{each}{n}" for n in range(40)} for each in "qx")
    judge = provider.target(model="openai/judge", scale="binary", rubric="Ok?")
    run("providers", "add", "lab", "--address", judge.pop("api_base"), "--concurrency", 4)
    suite = write_recorded_suite(echo_cases(40), old, new, judges={"j": judge | {"model": "lab/j"}})
    done = workspace.run(suite, target="old").run
    words, calls = {
        "rescore": (["rescore", done, "--scorer", "judge", "--set", "judge=j"], 40),
        "compare": (["compare", suite, "-t", "old", "-t", "new", "--judge", "j"], 80),
    }[work]
    verdict = json.dumps({"reason": "Fine", "score": 1, "winner": "tie"})
    assert killed_and_resumed(provider, lambda _: verdict, 24, *words) <= calls + 2 * 4


def test_an_upgrade_that_is_killed_again_and_again_makes_one_backup(monkeypatch):
    unpack("37afa5d.zip", monkeypatch)
    script = (
        "import os, sys, time_machine; from slicewatch.store import upgrade\n"
        "time_machine.travel(int(sys.argv.pop())).start()\n"
        "upgrade.migrate = lambda engine: os.kill(os.getpid(), 9)\n"
        "from slicewatch.frontends.cli.main import main; main()"
    )
    for second in (1_800_000_000, 1_800_000_100):
        assert cli("runs", second, command=[sys.executable, "-c", script]).returncode == -9
    run("runs")
    (left,) = Path().glob("store.db.*")
    assert (left.suffix, mode_of(left)) == (".backup", 0o600)


def test_an_export_keeps_the_file_that_it_replaces_unless_it_wrote_that():
    suite = write_suite(echo_cases(2))
    cli("cases", "tag", suite, "k=v", "c0")
    assert cli("cases", "export", "tiny", "-o", "out.csv").stderr == ""
    cli("cases", "tag", "tiny", "k=w", "c0")
    assert cli("cases", "export", "tiny", "-o", "out.csv").stderr == ""
    Path("out.csv").write_text("my own row")
    with pytest.warns(UserWarning, match="held something else"):
        cli("cases", "export", "tiny", "-o", "out.csv")
    assert [each.read_text() for each in Path().rglob("replaced/*")] == ["my own row"]
