"""Worse releases that a suite with no settings must stop."""

import json
import subprocess
from datetime import UTC, datetime
from pathlib import Path

import pytest
import time_machine

from slicewatch import InputError, Workspace
from slicewatch.model.errors import SlicewatchWarning
from tests.support.files import echo_cases, write_csv, write_recorded_suite, write_suite
from tests.support.judged import JudgedSuite
from tests.support.programs import cli, cli_json, program
from tests.support.sliced import Bot, sliced_cases, write_sliced

CASES = echo_cases(20)


def answers(**figures):
    return [{"id": case["id"], "output": case["q"], **figures} for case in CASES]


@pytest.mark.parametrize(
    ("old", "new", "stopped"),
    [
        ({"cost": 0.01}, {"cost": 0.05}, ["cost"]),
        ({"cost": 0.01}, {"cost": 0.014}, []),
        ({"cost": 0.01, "output_tokens": 10}, {"cost": 0.01, "output_tokens": 50}, []),
        ({"cost": 0.01, "output_tokens": 10}, {"output_tokens": 50}, ["tokens"]),
        ({"cost": 0, "output_tokens": 10}, {"cost": 0, "output_tokens": 50}, ["tokens"]),
        ({"cost": 0.01}, {}, []),
        ({"latency_ms": 600}, {"latency_ms": 30_000}, ["latency"]),
        ({"latency_ms": 600}, {"latency_ms": 1_700}, []),
        ({"latency_ms": 100}, {"latency_ms": 1_000}, []),
    ],
)
def test_the_usual_limits(workspace, old, new, stopped):
    suite = write_recorded_suite(CASES, answers(**old), answers(**new))
    release = workspace.gate(suite, baseline="old", target="new")
    assert [c.dimension for c in release.cells if c.status == "regressed"] == stopped
    assert release.verdict == ("block" if stopped else "pass")


def test_every_limit_is_held_to_the_anchor(workspace):
    for step in range(4):
        write_csv(f"{step}.csv", answers(cost=1.4**step))
    suite = write_suite(CASES, targets={f"t{n}": {"recorded": f"{n}.csv"} for n in range(4)})
    workspace.pin_baseline(suite, target="t0")
    for target in ("t1", "t2"):
        workspace.promote(workspace.gate(suite, target=target).release)
    release = workspace.gate(suite, target="t3")
    assert (release.verdict, [cell.dimension for cell in release.creep]) == ("hold", ["cost"])
    assert cli_json("receipt", "verify")["valid"]


def test_the_suite_that_init_writes_blocks():
    cli("init")
    cli("baseline", "pin", "suite.yaml", "-t", "current")
    assert cli("gate", "suite.yaml", "-t", "next").returncode == 1


def pin_and_break(workspace, cases=None, broken=range(10), **gate):
    suite = write_sliced(cases or sliced_cases(2, 10), **gate)
    Bot.fail()
    workspace.pin_baseline(suite, target="t")
    Bot.fail(broken)
    return suite


def test_warn_mode_counts_only_once_it_is_accepted(workspace):
    pin_and_break(workspace)
    suite = write_sliced(sliced_cases(2, 10), mode="warn")
    stopped = cli("gate", suite, "-t", "t")
    assert (stopped.returncode, "baseline accept" in " ".join(stopped.stdout.split())) == (1, True)
    workspace.accept_edits(suite, name="Ada", reason="We only watch for now")
    assert cli("gate", suite, "-t", "t").returncode == 0


def test_fewer_repeats_hold_until_accepted(workspace):
    pin_and_break(workspace, broken=())
    assert (
        workspace.gate(write_sliced(sliced_cases(2, 10), repeats=1), target="t").verdict == "hold"
    )


def test_a_cases_temperature_is_an_edit(workspace, provider):
    suite = write_suite(echo_cases(12, temperature=1), targets={"t": provider.target()})
    provider.answer = lambda call: call.prompt
    workspace.pin_baseline(suite, target="t", repeats=4)
    provider.answer = lambda call: "no" if call.body["temperature"] else call.prompt
    write_csv("cases.csv", echo_cases(12, temperature=0))
    release = workspace.gate(suite, target="t")
    assert (release.verdict, {each.kind for each in release.edits}) == ("hold", {"temperature"})


CRITICAL = [case | {"critical": n < 4} for n, case in enumerate(sliced_cases(1, 200))]


@pytest.mark.parametrize("repeats", ["auto", 3])
def test_a_critical_case_that_now_fails_two_in_five_blocks(workspace, repeats):
    suite = pin_and_break(workspace, CRITICAL, repeats=repeats)
    Bot.play(lambda case, turn: case > 0 or turn % 5 not in (1, 3))
    release = workspace.gate(suite, target="t")
    assert (release.verdict, [each.case for each in release.protected]) == ("block", ["c0"])


@pytest.mark.parametrize("cases", [CRITICAL, sliced_cases(50, 4)])
def test_a_top_up_sees_that_cases_were_mended(workspace, cases):
    suite = write_sliced(cases[:-1])
    Bot.fail(range(4))
    workspace.pin_baseline(suite, target="t")
    Bot.fail()
    assert workspace.pin_baseline(write_sliced(cases), target="t").failed == 0
    Bot.fail(range(4))
    assert workspace.gate(suite, target="t").verdict == "block"


def git(*words):
    who = ("-c", "user.name=Test", "-c", "user.email=test@example.com")
    subprocess.run([program("git"), *who, *words], check=True, capture_output=True)


def in_a_repository(workspace):
    git("init", "-b", "main")
    write_sliced(sliced_cases(2, 10))
    Path("prices.txt").write_text("1")
    git("add", "prices.txt")
    git("commit", "-m", "Start")
    return pin_and_break(workspace)


def test_a_pin_on_a_branch_is_that_branchs_alone(workspace):
    suite = in_a_repository(workspace)
    git("switch", "-c", "worse")
    assert workspace.gate(suite, target="t").verdict == "block"
    workspace.pin_baseline(suite, target="t")
    assert workspace.gate(suite, target="t").verdict == "pass"
    git("switch", "main")
    assert workspace.gate(suite, target="t").verdict == "block"


def test_a_commit_that_no_hash_covers_is_named(workspace):
    suite = in_a_repository(workspace)
    workspace.export_baseline(suite, "baseline.json")
    Path("prices.txt").write_text("2")
    said = "; the commit differs in prices.txt"
    assert workspace.gate(suite, target="t").headline.endswith(said)
    git("commit", "-am", "Raise the prices")
    assert (
        Workspace("ci.db").gate(suite, target="t", baseline="baseline.json").headline.endswith(said)
    )


def test_another_unnamed_file_cannot_take_a_suites_name(workspace):
    for product in ("chat", "voice"):
        Path(product, "evals").mkdir(parents=True)
        write_recorded_suite(CASES, answers(), answers(), folder=f"{product}/evals", name=None)
    workspace.pin_baseline("chat/evals/suite.yaml", target="old")
    with pytest.raises(InputError, match='Write a "name" in it'):
        workspace.pin_baseline("voice/evals/suite.yaml", target="old")
    assert workspace.gate("chat/evals/suite.yaml", target="new").verdict == "pass"


def test_only_a_pass_against_the_baseline_promotes(workspace):
    suite = pin_and_break(workspace)
    bad, as_bad = (workspace.gate(suite, target="t").candidate.run for _ in range(2))
    laundered = workspace.gate(suite, run=bad, baseline=as_bad)
    assert laundered.verdict == "pass"
    with pytest.raises(InputError, match="no longer counts"):
        workspace.promote(laundered.release)
    with pytest.warns(SlicewatchWarning, match="stopped this run"):
        workspace.pin_baseline(suite, run=bad)


def import_traces(workspace, rows):
    now = datetime.now(UTC).isoformat()
    Path("t.jsonl").write_text("\n".join(json.dumps(row | {"timestamp": now}) for row in rows))
    workspace.import_traces("suite.yaml", "t.jsonl")


TRACES = [{"id": f"t{n}", "q": f"t{n}", "expected": f"t{n}"} for n in range(200)]


@pytest.mark.parametrize(
    ("reply", "gate", "dimension"),
    [
        ("q + ' secret' * rare", {}, "safety"),
        ("{'output': q, 'latency_ms': 900 if q[0] == 't' else 5}", {"p95_ms": 500}, "latency"),
    ],
)
def test_walls_hold_in_replay(workspace, reply, gate, dimension):
    Path("app.py").write_text(
        "def ask(v):\n    q = v['q']\n    rare = q[0] == 't' and int(q[1:]) < 8\n"
        f"    return {reply}\n"
    )
    safety = {"type": "contains", "value": "secret", "negate": True}
    suite = write_suite(
        CASES,
        scorers={"task": "contains", "safety": safety},
        targets={"t": {"python": "app:ask", "deterministic": True}},
        gate=gate,
    )
    import_traces(workspace, TRACES)
    release = workspace.gate(suite, baseline="t", target="t", layer="replay")
    assert release.headline.startswith(f"Blocked in replay: {dimension} is ")
    assert cli_json("receipt", "verify")["valid"]
    assert cli("releases", release.release, "--html", "r.html", "--junit", "r.xml").returncode == 0


def test_a_new_prompt_that_replay_never_used_holds(workspace, provider):
    provider.answer = lambda call: call.prompt
    targets = {"old": provider.target(), "new": provider.target(prompt="Say {{q}}")}
    suite = write_suite(
        CASES,
        scorers={"task": "contains"},
        targets=targets,
        gate={"repeats": 1, "usual_limits": False},
    )
    chats = [
        {"messages": [{"role": "user", "content": t["q"]}], "expected": t["q"]} for t in TRACES[:20]
    ]
    import_traces(workspace, chats)
    assert workspace.gate(suite, baseline="old", target="old", layer="replay").verdict == "pass"
    release = workspace.gate(suite, baseline="old", target="new", layer="replay")
    assert release.headline.startswith("Held in replay: the traces hold only messages")


@pytest.mark.parametrize("is_pinned", [True, False])
def test_no_trace_reaches_an_agent_whose_golden_answers_call_tools(workspace, is_pinned):
    Path("agent.py").write_text(
        "def ask(v):\n    open('asked.log', 'a').write(v['q'] + ' ')\n"
        "    return {'output': v['q'], 'tool_calls': [{'name': 'refund', 'arguments': {}}]}\n"
    )
    suite = write_suite(CASES, targets={"t": {"python": "agent:ask", "deterministic": True}})
    import_traces(workspace, TRACES[:20])
    if is_pinned:
        workspace.pin_baseline(suite, target="t")
    done = cli(
        "gate", suite, "-t", "t", "--layer", "replay", *["--baseline", "t"] * (not is_pinned)
    )
    assert (done.returncode, "live_tools" in done.stderr) == (2, True)
    assert "t" not in Path("asked.log").read_text()


def test_recalibrating_a_stale_judge_is_capped_and_reported(workspace, provider):
    suite = JudgedSuite(provider, price={"input": 100, "output": 100}).file
    workspace.export_baseline(suite, "baseline.json")
    with time_machine.travel(datetime.now(UTC).timestamp() + 9 * 86_400):
        provider.calls.clear()
        with pytest.warns(SlicewatchWarning, match="leaves no room"):
            capped = Workspace("ci.db").gate(
                suite, target="t", baseline="baseline.json", max_cost=1
            )
        assert (capped.verdict, len(provider.calls)) == ("hold", 12)
        provider.calls.clear()
        release = Workspace("ci.db").gate(suite, target="t", baseline="baseline.json")
        assert release.spent.calls + release.spent.judge_calls == len(provider.calls) >= 112


def test_a_comparison_calls_a_deterministic_function_afresh(workspace):
    Path("app.py").write_text("def ask(v):\n    return v['q'] + open('tail.txt').read()\n")
    targets = {name: {"python": "app:ask", "deterministic": True} for name in "ab"}
    suite = write_suite(CASES, targets=targets)
    for tail, value in (("", 1), ("!", 0)):
        Path("tail.txt").write_text(tail)
        assert [e.value for e in workspace.compare(suite, targets=["a", "b"]).entries] == [
            value
        ] * 2
