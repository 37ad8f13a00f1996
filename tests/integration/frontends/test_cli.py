import csv
import json
import socket
from pathlib import Path

import psutil
import pytest

import slicewatch
from slicewatch.frontends.cli.screen import for_each_suite
from tests.support.files import echo_cases, write_recorded_suite
from tests.support.programs import (
    SLICEWATCH,
    answers,
    cli,
    cli_json,
    free_port,
    running,
    wait_until,
)


def suite_breaking(broken, name, **settings):
    Path(name).mkdir()
    old = {f"c{n}": f"q{n}" for n in range(10)}
    new = old | {f"c{n}": "wrong" for n in range(broken)}
    return write_recorded_suite(echo_cases(10), old, new, folder=name, name=name, **settings)


def test_init_writes_a_suite_that_blocks_and_never_overwrites():
    assert cli("init").returncode == 0
    pinned = cli_json("baseline", "pin", "suite.yaml", "--target", "current")
    release = cli_json("gate", "suite.yaml", "--target", "next", status=1)
    assert (release["verdict"], release["mode"]) == ("block", "block")
    assert release["baseline"]["run"] == pinned["run"]
    Path("cases.csv").write_text("mine")
    Path("suite.yaml").unlink()
    assert cli("init").returncode == 2
    assert (Path("cases.csv").read_text(), Path("suite.yaml").exists()) == ("mine", False)


def test_the_gravest_status_wins_and_each_suite_gets_a_line():
    passes, holds, blocks = suite_breaking(0, "p"), suite_breaking(1, "h"), suite_breaking(9, "b")
    options = ["--baseline", "old", "--target", "new", "--json"]
    assert cli("gate", passes, holds, *options).returncode == 3
    assert cli("gate", holds, blocks, *options).returncode == 1
    result = cli("gate", "gone.yaml", blocks, passes, *options)
    assert result.returncode == 2
    assert [json.loads(line)["verdict"] for line in result.stdout.splitlines()] == ["block", "pass"]


def test_a_fault_of_ours_is_status_4_without_a_traceback(capsys):
    with pytest.raises(SystemExit) as ended:
        for_each_suite(["suite"], lambda suite: 1 / 0)
    message = capsys.readouterr().err
    assert (ended.value.code, "ZeroDivisionError" in message, "Traceback" in message) == (
        4,
        True,
        False,
    )


def test_bad_input_is_one_message_and_writes_nothing():
    suite = write_recorded_suite(echo_cases(2) + echo_cases(1), {"c0": "x"}, {"c0": "x"})
    result = cli("run", suite, "--target", "new", "--json", command=SLICEWATCH)
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr == (
        'Error: cases.csv, row 4: the id "c0" is already used in row 2. Give each case its own.\n'
    )
    assert not Path(".slicewatch").exists()


@pytest.mark.parametrize(
    "arguments",
    [
        "run",
        "run --resume nope",
        "samples nope",
        "releases nope",
        "gate nope -t t",
        "runs --db .",
        "runs --nope",
    ],
)
def test_bad_usage_is_status_2(arguments):
    result = cli(*arguments.split())
    assert (result.returncode, "Traceback" in result.stderr) == (2, False)


def test_runs_and_samples_print_their_fields_and_keep_text_as_text():
    tricky = "=cmd() [bold]x[/bold] \x1b[2J"
    suite = write_recorded_suite(echo_cases(2), {"c0": "q0"}, {"c0": "q0", "c1": tricky})
    first, second = (cli_json("run", suite, "--target", name) for name in ("old", "new"))
    assert (second["format"], second["samples"], second["passed"], second["failed"]) == (1, 2, 1, 1)
    assert second["cells"] == [
        {"slice": "all", "dimension": "task", "cases": 2, "value": 0.5, "pass_k": [0.5]}
    ]
    listed = [
        (run["run"], run["suite"], run["target"], run["status"]) for run in cli_json("runs")["runs"]
    ]
    assert listed == [
        (second["run"], "tiny", "new", "finished"),
        (first["run"], "tiny", "old", "finished"),
    ]
    assert second["run"] in cli("runs").stdout
    (sample,) = cli_json("samples", second["run"], "--search", "CMD", "--csv", "out.csv")["samples"]
    assert (
        sample.items()
        >= {"case": "c1", "repeat": 0, "prompt": "q1", "output": tricky, "error": None}.items()
    )
    assert (sample["latency_ms"], sample["scores"]) == (None, {"task": 0})
    with Path("out.csv").open(encoding="utf-8-sig") as file:
        assert [row["output"] for row in csv.DictReader(file)] == [f"'{tricky}"]
    assert "[bold]x[/bold] \ufffd[2J" in cli("samples", second["run"]).stdout


def test_the_demo_keeps_out_of_a_store_with_real_suites(workspace):
    workspace.run(suite_breaking(0, "mine"), target="old")
    assert cli("demo", "--no-ui", "--db", workspace.path).returncode == 2
    assert len(workspace.runs()) == 1


def test_a_port_in_use_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = cli("ui", "--port", taken.getsockname()[1])
    assert (result.returncode, "is in use" in result.stderr) == (2, True)


def test_every_public_name_resolves():
    assert [getattr(slicewatch, name).__name__ for name in slicewatch.__all__] == slicewatch.__all__


def test_a_server_that_hangs_is_ended_when_the_command_is_told_to_stop():
    port = free_port()
    with running([*SLICEWATCH, "ui", "--no-browser", "--port", port]) as command:
        wait_until(lambda: answers(f"http://127.0.0.1:{port}/_stcore/health"))
        (server,) = psutil.Process(command.pid).children()
        server.suspend()
    assert not server.is_running()
