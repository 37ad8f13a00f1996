"""Functions that run in their app's own environment."""

import json
import os
import signal
from pathlib import Path

import psutil
import pytest

from slicewatch import InputError
from slicewatch._util.event_loop import wait_for
from slicewatch.guest.calling import call_timed
from slicewatch.targets.functions import function_at
from slicewatch.targets.tool_loop import Recording
from tests.support.files import echo_cases, write_suite
from tests.support.manual import follow
from tests.support.programs import SLICEWATCH, cli, cli_json, running, wait_until
from tests.support.provider import Answer
from tests.support.rag_app import answer_from_the_article, bare_environment, install, uv, write_app


def suite_of(code, cases=8, function="ask", target=None, **settings):
    """The app lies in the project's root, and the suite in a folder of its own."""
    Path("pyproject.toml").touch()
    Path("app.py").write_text(code)
    own = {"python": f"app:{function}", "interpreter": bare_environment(), **(target or {})}
    return write_suite(echo_cases(cases), "evals", targets={"t": own}, **settings)


def outcomes(workspace, suite, **options):
    run = workspace.run(suite, target="t", repeats=1, **options)
    return {each.case: each for each in workspace.samples(run.run)}


def test_the_guide_takes_an_app_to_a_gate_that_blocks_what_it_should(provider, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", provider.address_for("openai"))
    monkeypatch.setenv("OPENAI_API_KEY", "sk-test-key")
    provider.answer, provider.served_model = answer_from_the_article, "gpt-4o-mini"
    write_app()
    bare_environment()
    install("openai<2", "numpy<2")
    proposed = cli_json("init", "first", "--app", "app:ask", "--logs", "logs")
    assert proposed["next"][0].endswith("pip install openinference-instrumentation-openai")
    told = cli(
        "gate",
        "first/suite.yaml",
        "-t",
        "app",
        "--baseline",
        "app",
        "--layer",
        "smoke",
        command=SLICEWATCH,
    )
    assert told.stderr.count("openinference-instrumentation-openai") == 1

    follow("guides/app", pip=lambda words: install(words[-1]))
    assert "example.com" not in Path("evals/cases.csv").read_text()

    def in_ci(name, status=1):
        gate = ["evals/suite.yaml", "--target", "app", "--baseline", "evals/baseline.json"]
        return cli_json("gate", *gate, "--db", f"{name}.db", status=status)

    assert in_ci("unchanged", status=0)["moved"] == []
    app = Path("app.py").read_text()
    Path("app.py").write_text(app.replace("ARTICLES])", "ARTICLES[:40]])"))
    assert "topic=returns" in in_ci("retriever")["headline"]
    Path("app.py").write_text(app.replace('    print("asked", ', '    complete("Check it.", '))
    costly = in_ci("second-call")
    (cost,) = [c for c in costly["cells"] if (c["slice"], c["dimension"]) == ("all", "cost")]
    # 7 tokens in at $0.15 and 3 out at $0.60 a million.
    assert (cost["baseline"], cost["candidate"]) == pytest.approx((2.85e-6, 5.7e-6))
    assert (cost["status"], costly["moved"]) == ("regressed", ["model", "prompt"])
    uv("pip", "uninstall", "--python", ".venv/bin/python", "openinference-instrumentation-openai")
    assert "no_tokens" in [each["code"] for each in in_ci("blind", status=3)["findings"]]


def test_it_has_nothing_of_ours_stays_warm_and_may_print(workspace, monkeypatch):
    monkeypatch.setenv("SLICEWATCH_TOKEN", "not for the app")
    code = """\
import importlib.util, os, sys
print('{"id": "start"}')
def ask(question: str):
    os.write(1, b'{"id": 0, "value": "wrong"}\\n')
    assert not sys.stdin.read() and "SLICEWATCH_TOKEN" not in os.environ
    assert not any(map(importlib.util.find_spec, ["slicewatch", "pydantic"]))
    assert os.path.exists("pyproject.toml")
    return {"answer": question, "context": str(os.getpid())}
"""
    found = outcomes(workspace, suite_of(code)).values()
    assert {each.outcome for each in found} == {"passed"}
    (pid,) = {int(each.context[0]) for each in found}
    assert pid != os.getpid()
    wait_until(lambda: not psutil.pid_exists(pid), 20)


@pytest.mark.parametrize(
    ("kind", "trouble", "said"),
    [
        ("def", "os._exit(7)", "exit status 7"),
        ("async def", "ctypes.string_at(0)", "signal 11"),
        ("def", "time.sleep(900)", "No answer within"),
        ("async def", "time.sleep(900)", "No answer within"),
        ("def", "re.match('(a+)+b', 'a' * 99)", "No answer within"),
    ],
)
def test_a_crash_or_a_hang_costs_one_sample(workspace, kind, trouble, said):
    wait = "await asyncio.sleep" if "async" in kind else "time.sleep"
    code = f"""\
import asyncio, ctypes, os, re, time
{kind} ask(question: str):
    {wait}(0.05 if question == "q1" else 0.3)
    if question == "q1":
        {trouble}
    return question
"""
    is_a_freeze = "re.match" in trouble or (kind, trouble[:4]) == ("async def", "time")
    target = {"timeout": 10 if is_a_freeze else 4 if "sleep" in trouble else 60, "retries": 0}
    found = outcomes(workspace, suite_of(code, 4 if is_a_freeze else 20, target=target))
    assert [case for case, each in found.items() if each.outcome != "passed"] == ["c1"]
    assert said in found["c1"].error


def test_the_time_that_a_restart_takes_fails_no_healthy_sample(workspace):
    code = """
import os, time
time.sleep(1.5)
def ask(question: str):
    time.sleep(0.2)
    return os._exit(1) if question == "q5" else question
"""
    found = outcomes(workspace, suite_of(code, 16, target={"timeout": 4, "retries": 0}))
    assert [case for case, each in found.items() if each.error] == ["c5"]


def test_a_stuck_app_and_its_children_end_with_the_command():
    code = """
import os, re, subprocess
def ask(question: str):
    child = subprocess.Popen(["sleep", "91"])
    open("pids", "a").write(f"{os.getpid()} {child.pid}\\n")
    re.match("(a+)+$", "a" * 60 + "b")
"""
    command = [*SLICEWATCH, "run", suite_of(code, 1), "-t", "t", "--repeats", 1]
    with running(command) as process:
        pids = wait_until(
            lambda: [f.read_text().split() for f in Path().rglob("pids") if f.read_text()]
        )[0]
        theirs = [psutil.Process(int(pid)) for pid in pids]
        process.send_signal(signal.SIGINT)
        process.wait(30)
    wait_until(
        lambda: all(not each.is_running() or each.status() == "zombie" for each in theirs), 9
    )


def test_chunks_may_be_records_and_an_answer_that_is_not_found_names_the_fields(workspace):
    code = """
def ask(question: str):
    if question == "q0":
        return {"error": "boom"}
    return {"answer": question, "context": [{"text": "a"}]}
"""
    found = outcomes(workspace, suite_of(code, 2))
    assert "the fields error" in found["c0"].error
    assert (found["c1"].output, found["c1"].context) == ("q1", ('{"text": "a"}',))


def test_tools_and_scorers_run_there_too_and_keep_their_state(workspace, provider):
    code = """\
import sys, decimal
def call_tool(name, arguments, state):
    state["sum"] = state.get("sum", 0) + decimal.Decimal(arguments["n"])
    return f"{state['sum']} in {sys.prefix}"
def score(output, case):
    return output == f"4 in {sys.prefix}" and sys.prefix.endswith(".venv")
"""
    suite_of(code)
    provider.answer = lambda call: (
        Answer(tool=("add", {"n": 2})) if len(call.body["messages"]) < 5 else call.prompt
    )
    agent = provider.target(tools=[{"name": "add"}], call_tool="app:call_tool", interpreter=".venv")
    scorers = {"task": {"type": "python", "function": "app:score"}}
    suite = write_suite(echo_cases(3), "evals", targets={"t": agent}, scorers=scorers)
    assert {each.outcome for each in outcomes(workspace, suite).values()} == {"passed"}


def test_a_replay_answers_its_tools_from_the_trace(workspace):
    suite_of("def ask(variables, call_tool):\n    return call_tool('find', {'id': 7})")
    called = {"role": "assistant", "tool_calls": [{"name": "find", "arguments": {"id": 7}}]}
    recording = Recording(json.dumps([called, {"role": "tool", "content": "found"}]))
    function = function_at("app:ask", Path("evals"), ".venv").load()
    assert wait_for(call_timed(lambda: function({}, call_tool=recording.answer)))[0] == "found"


@pytest.mark.parametrize("interpreter", [".venv/bin/python", None])
@pytest.mark.parametrize(
    ("code", "settings"),
    [
        ("def ask(text, k=3): return text", {"arguments": {"text": "{{q}}"}}),
        ("def ask(q: str):\n    yield q[0]\n    yield q[1:]", {}),
        ("async def ask(any: str):\n    yield any", {}),
        ("def ask(q: str): return {'r': [{'t': q}]}", {"output": "r.0.t"}),
        (
            "import dataclasses as d\nR = d.make_dataclass('R', ['answer'])\nask = lambda v: "
            "R(v['q'])",
            {},
        ),
        ("class C:\n    def run(self, q: str): return q\nchain = C()", {"python": "app:chain.run"}),
    ],
)
def test_a_function_is_called_as_it_is_written(workspace, code, settings, interpreter):
    Path("app.py").write_text(code)
    bare_environment()
    target = {"python": "app:ask", "interpreter": interpreter, **settings}
    found = outcomes(workspace, write_suite(echo_cases(2), targets={"t": target}))
    assert [(each.output, each.error) for each in found.values()] == [("q0", None), ("q1", None)]


@pytest.mark.parametrize(
    ("code", "target", "said"),
    [
        ("import pandas", {}, r"No module named 'pandas' \(app.py, line 1\).* in .venv/bin/python"),
        ("import os\nos._exit(3)", {}, "its process ended with exit status 3"),
        ("def asks(q): pass", {}, 'no function "ask". Did you mean "asks"'),
        ("def ask(q): pass", {"interpreter": "gone/python"}, "there is no such interpreter"),
        ("def ask(q): pass", {"interpreter": "app.py"}, "can't be started"),
        ("def ask(text): pass", {"arguments": {"txt": "{{q}}"}}, 'takes no "txt"'),
    ],
)
def test_what_could_not_work_is_said_before_any_call(workspace, code, target, said):
    with pytest.raises(InputError, match=said):
        workspace.run(suite_of(code, target=target), target="t")


def test_init_names_the_fields_when_it_cannot_tell_and_replaces_nothing():
    Path("app.py").write_text("def ask(kundenfrage): return kundenfrage")
    Path("log.csv").write_text("zeit;frage;antwort\n2026-12-01;Wo?;Hier\n2026-12-02;Wann?;\n")
    start = ["init", "--app", "app:ask", "--logs", "log.csv"]
    assert "Their fields: zeit, frage, antwort" in cli(*start).stderr
    mapped = [*start, "--map", "frage=kundenfrage", "--map", "antwort=output"]
    assert "1 case from 2 requests. 1 lack" in cli(*mapped).stdout
    assert cli_json("run", "suite.yaml", "-t", "app", "--repeats", 1)["failed"] == 1
    assert "already exists" in cli(*mapped).stderr
