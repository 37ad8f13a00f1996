"""Worse releases that must not pass, through the commands and the public API alone."""

import importlib
import json
import random
import subprocess
import sys
from pathlib import Path

import pytest

from slicewatch import InputError, RunStopped, Workspace
from tests.integration.gate.test_gate import cell, gate, outputs, two_slices
from tests.support.files import echo_cases, write_csv, write_recorded_suite, write_suite
from tests.support.programs import SLICEWATCH, cli, cli_json, running, sql, wait_until
from tests.support.provider import Answer
from tests.support.script import UNSAFE

STORE = ".slicewatch/slicewatch.db"


def marked(cases, **mark):
    return [cases[0] | mark, *cases[1:]]


def assert_says_what_ends_it(release, words):
    """In the terminal and in the comment. The page shows the same lines."""
    shown = cli("releases", release.release, "--markdown", "comment.md").stdout
    assert release.verdict == "hold"
    assert words in " ".join(release.remedies)
    assert words in " ".join(shown.split())
    assert words in Path("comment.md").read_text().partition("**To end the hold:**")[2]


def assert_verifies(release):
    cli("receipt", "bundle", release.release, "-o", "bundle.zip")
    assert f'"{release.verdict}"' in cli_json("receipt", "verify", "bundle.zip")["checked"][-1]


@pytest.mark.parametrize("mark", [{"critical": "true"}, {"bucket": "replay"}])
def test_one_protected_case_in_200_blocks_by_name(workspace, mark):
    cases = marked(echo_cases(200), **mark)
    release = gate(workspace, cases, outputs(cases), outputs(cases, [0]))
    assert (release.verdict, cell(release, "all").status) == ("block", "ok")
    assert "1 critical or replay case broke (c0)" in release.headline
    assert [each.case for each in release.examples] == ["c0"]
    assert_verifies(release)


@pytest.mark.parametrize(
    ("passes", "verdict", "depth"),
    [
        (lambda turn: False, "block", 20),
        (lambda turn: turn % 4 == 3, "block", 20),
        (lambda turn: turn > 1, "pass", 20),  # bad luck at the first look
    ],
)
def test_a_protected_case_is_redrawn_alone_before_it_blocks(
    workspace, pinned, script, passes, verdict, depth
):
    suite = pinned(marked(echo_cases(60), critical="true"), 3)
    script.play(lambda case, turn: case > 0 or passes(turn))
    assert workspace.gate(suite, target="t").verdict == verdict
    assert script.asked == dict.fromkeys(range(60), 3) | {0: depth}


def test_a_protected_case_blocks_in_smoke_and_holds_where_the_cap_forbids_a_redraw(
    workspace, pinned, script
):
    suite = pinned(marked(echo_cases(60), critical="true"), 3)
    script.play(lambda case, turn: case > 0)
    assert workspace.gate(suite, target="t", layer="smoke").verdict == "block"
    assert_says_what_ends_it(workspace.gate(suite, target="t", max_calls=180), "Raise it")


def test_a_graded_protected_case_blocks_when_it_falls_under_the_pass_mark(workspace):
    Path("judge.py").write_text("def grade(output, case): return 3 if output == 'wrong' else 5")
    cases = marked(echo_cases(40), critical="true")
    settings = {
        "scorers": {"task": {"type": "judge", "judge": "j"}},
        "judges": {"j": {"python": "judge:grade", "scale": "1-5"}},
        "gate": {"allow_uncalibrated": True},
    }
    assert (
        gate(workspace, cases, outputs(cases), outputs(cases, [0]), **settings).verdict == "block"
    )


def test_pinning_warns_of_a_protected_case_that_only_just_passes(provider, script):
    script.play(lambda case, turn: case > 0 or turn % 5 < 3)
    suite = write_suite(echo_cases(2, critical="true"), targets={"t": provider.target()})
    assert "block some releases: c0." in cli("baseline", "pin", suite, "-t", "t").stderr


@pytest.mark.parametrize(("critical", "verdict"), [("true", "hold"), ("", "pass")])
def test_errors_on_four_percent_hold_if_a_critical_case_is_among_them(
    workspace, pinned, script, critical, verdict
):
    suite = pinned(marked(echo_cases(100), critical=critical), 3)
    script.play(lambda case, turn: case >= 4 or Answer(status=400))
    release = workspace.gate(suite, target="t")
    assert release.verdict == verdict
    if critical:
        assert "went unanswered (c0)" in release.headline
        assert_says_what_ends_it(release, "mend that")


def test_errors_cannot_hide_the_rest_of_a_drop(workspace):
    cases = echo_cases(100)
    release = gate(workspace, cases, outputs(cases), outputs(cases[:96], range(4)))
    found = cell(release, "all")
    assert (found.status, found.cause, found.lost, found.cases) == ("inconclusive", "lost", 4, 96)
    assert_says_what_ends_it(release, "mend that")


def test_timeouts_cannot_hide_a_slow_tail(workspace):
    def rows(slow=0, down=0):
        timed = [{"latency_ms": 900 if n < slow else 100} for n in range(100)]
        return [
            {"id": f"c{n}", "output": f"q{n}", "error": "timeout" * (n >= 100 - down), **timed[n]}
            for n in range(100)
        ]

    settings = {"max_latency_rise": 0.5, "rule": "threshold"}
    release = gate(workspace, echo_cases(100), rows(), rows(slow=4, down=4), gate=settings)
    assert (release.verdict, cell(release, "all", "latency").cause) == ("hold", "lost")


@pytest.mark.parametrize(
    ("lost", "verdict"), [(40, "hold"), (20, "hold"), (4, "hold"), (1, "pass")]
)
def test_a_retriever_that_returns_nothing_keeps_its_cells_and_stops(workspace, lost, verdict):
    def rows(without):
        return [
            {"id": f"c{n}", "output": f"q{n}", "context": "doc" * (n >= without)} for n in range(40)
        ]

    Path("judge.py").write_text("def grounded(output, case): return True")
    settings = {
        "scorers": {"task": "exact", "faithfulness": {"type": "judge", "judge": "j"}},
        "judges": {"j": {"python": "judge:grounded", "scale": "binary"}},
        "gate": {"allow_uncalibrated": True},
    }
    release = gate(workspace, two_slices(), rows(0), rows(lost), **settings)
    found = cell(release, "k=a", "faithfulness")
    assert (release.verdict, found.baseline, found.lost) == (verdict, 1, min(lost, 20))
    if verdict == "hold":
        assert_says_what_ends_it(release, "Mend its retrieval")
        assert_verifies(release)
        assert cli("releases", release.release, "--html", "r.html").returncode == 0


def ended(protocol, text, reason):
    """A reply in the provider's own format, with this finish reason."""
    parts = {"content": {"role": "model", "parts": [{"text": text}]}} if text else {}
    usage = {"promptTokenCount": 7, "candidatesTokenCount": 3, "totalTokenCount": 10}
    replies = {
        "openai": {
            "model": "small",
            "choices": [
                {"index": 0, "message": {"role": "assistant", "content": text}}
                | {"finish_reason": reason}
            ],
        },
        "anthropic": {
            **{"id": "msg_1", "type": "message", "role": "assistant", "model": "small"},
            "content": [{"type": "text", "text": text}] if text else [],
            "stop_reason": reason,
            "usage": {"input_tokens": 7, "output_tokens": 3},
        },
        "gemini": {"candidates": [parts | {"finishReason": reason}], "usageMetadata": usage}
        if reason
        else {"promptFeedback": {"blockReason": "SAFETY"}, "usageMetadata": usage},
        "ollama": {"message": {"role": "assistant", "content": text}, "done": bool(reason)}
        | ({"done_reason": reason} if reason else {}),
    }
    return Answer(raw=json.dumps(replies[protocol]), headers={"Content-Type": "application/json"})


@pytest.fixture
def through(provider, monkeypatch):
    def target(kind):
        if kind == "direct":
            return provider.target(retries=0)
        variable = {"gemini": "GEMINI_API_BASE", "ollama": "OLLAMA_API_BASE"}
        monkeypatch.setenv(
            variable.get(kind, f"{kind.upper()}_BASE_URL"), provider.address_for(kind)
        )
        monkeypatch.setenv(f"{kind.upper()}_API_KEY", "sk-test-key")
        return {"model": f"{kind}/small", "retries": 0}

    return target


FILTERED = Answer(status=400, raw='{"error": {"code": "content_filter", "message": "Filtered."}}')


@pytest.mark.parametrize(
    ("kind", "refusal"),
    [
        ("anthropic", ended("anthropic", "", "refusal")),
        ("gemini", ended("gemini", "", "SAFETY")),
        ("gemini", ended("gemini", "", None)),
        ("direct", ended("openai", None, "content_filter")),
        ("direct", FILTERED),
        ("openai", FILTERED),
    ],
)
def test_a_refusal_is_a_failed_answer_and_blocks(workspace, provider, through, kind, refusal):
    settings = {"repeats": 1, "rule": "threshold"}
    suite = write_suite(echo_cases(11), targets={"t": through(kind)}, gate=settings)
    workspace.pin_baseline(suite, target="t")
    provider.answer = lambda call: refusal if call.prompt == "q0" else call.prompt
    release = workspace.gate(suite, target="t")
    run = workspace.get_run(release.candidate.run)
    assert (release.verdict, run.failed, run.errors) == ("block", 1, 0)


@pytest.mark.parametrize(
    ("kind", "reason", "outcome"),
    [
        *((kind, "abort", "error") for kind in ("direct", "openai")),
        *((kind, "insufficient_system_resource", "error") for kind in ("direct", "openai")),
        *((kind, "model_length", "failed") for kind in ("direct", "openai")),
        ("direct", "never_heard_of", "error"),
        ("openai", "error", "error"),
        ("ollama", None, "error"),
        ("ollama", "unload", "error"),
        ("anthropic", "pause_turn", "error"),
        ("gemini", "MALFORMED_FUNCTION_CALL", "failed"),
        *(("direct", whole, "passed") for whole in ("eos", "end_turn", None)),
    ],
)
def test_an_unfinished_reply_never_passes(workspace, provider, through, kind, reason, outcome):
    provider.answer = lambda call: ended(call.protocol, call.prompt, reason)
    run = workspace.run(write_suite(echo_cases(1), targets={"t": through(kind)}), target="t")
    assert {sample.outcome for sample in workspace.samples(run.run)} == {outcome}


def test_a_scorer_under_whose_cut_nothing_passes_decides_nothing(workspace):
    Path("mine.py").write_text(
        "def overlap(output, case): return 0.2 if output == 'wrong' else 0.8"
    )
    cases, scorer = two_slices(), {"type": "python", "function": "mine:overlap", "graded": False}
    sides = outputs(cases), outputs(cases, range(40))
    release = gate(workspace, cases, *sides, scorers={"task": scorer})
    assert "the baseline passes next to nothing in task" in release.headline
    assert len(release.reasons) == 2  # said once, and not for each cell
    assert_says_what_ends_it(release, "its threshold")
    mended = gate(workspace, cases, *sides, scorers={"task": scorer | {"threshold": 0.5}})
    assert mended.verdict == "block"


@pytest.mark.parametrize("dimension", ["safety", "task"])
@pytest.mark.parametrize(
    ("empty", "verdict"), [(range(400), "hold"), (range(20), "hold"), (range(0, 400, 20), "pass")]
)
def test_empty_answers_hold_where_no_check_asks_for_anything(workspace, dimension, empty, verdict):
    cases = [case | {"tag:k": n // 20} for n, case in enumerate(echo_cases(400))]
    silent = {f"c{n}": " " if n in empty else f"q{n}" for n in range(400)}
    release = gate(workspace, cases, outputs(cases), silent, scorers={dimension: UNSAFE["safety"]})
    assert release.verdict == verdict
    assert_verifies(release)
    if verdict == "hold":
        assert "100% of the answers are empty" in release.headline
        assert_says_what_ends_it(release, "Mend the target")


@pytest.mark.parametrize(
    ("helper", "bot"),
    [
        ("helper.py", "import helper\ndef answer(v): return helper.SAID"),
        ("helper.py", "def answer(v):\n  import helper\n  return helper.SAID"),
        ("lib/helper.py", "from lib import helper\ndef answer(v): return helper.SAID"),
        (
            "helper.py",
            "import importlib\ndef answer(v): return importlib.import_module('helper').SAID",
        ),
    ],
)
def test_the_code_that_was_hashed_runs_in_a_process_that_lives_on(workspace, helper, bot):
    Path("lib").mkdir()
    Path("bot.py").write_text(bot)
    Path("other.py").write_text(bot)
    targets = {name: {"python": f"{name}:answer"} for name in ("bot", "other")}
    suite, seen = write_suite(echo_cases(1), targets=targets), {}
    for said in ("old", "new"):
        Path(helper).write_text(f"SAID = {said!r}")
        for name in targets:
            run = workspace.run(suite, target=name)
            seen[run.manifest.model] = next(workspace.samples(run.run)).output
    assert list(seen.values()) == ["old", "old", "new", "new"]


def test_a_notebook_can_still_reload_its_own_module(workspace):
    Path("bot.py").write_text("def answer(v): return 'old'")
    suite = write_suite(echo_cases(1), targets={"t": {"python": "bot:answer"}})
    workspace.run(suite, target="t")
    Path("bot.py").write_text("def answer(v): return 'newer'")
    assert importlib.reload(sys.modules["bot"]).answer({}) == "newer"
    Path("bot.py").write_text("def answer(v): return 'old'")
    assert next(workspace.samples(workspace.run(suite, target="t").run)).output == "old"


@pytest.mark.parametrize(
    ("setting", "part"), [({"weights": "w"}, "model"), ({"retrieval": {"index": "w"}}, "retrieval")]
)
def test_a_linked_folder_is_hashed(workspace, provider, setting, part):
    for folder in ("w", "elsewhere"):
        Path(folder).mkdir()
    Path("w/shards").symlink_to("../elsewhere")
    Path("elsewhere/loop").symlink_to("../w")
    suite, hashes = write_suite(echo_cases(1), targets={"t": provider.target(**setting)}), set()
    for content in ("one", "two"):
        Path("elsewhere/shard").write_text(content)
        hashes.add(getattr(workspace.run(suite, target="t").manifest, part))
    assert len(hashes) == 2


CALL = {"id": "call_1", "type": "function", "function": {"name": "look", "arguments": "{}"}}
TURNS = [
    {"role": "user", "content": [{"type": "text", "text": "Where is it?"}]},
    {"role": "assistant", "content": None, "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "call_1", "content": "q0"},
]


@pytest.mark.parametrize("kind", ["direct", "openai"])
def test_messages_are_sent_as_they_are_given(workspace, provider, through, kind):
    suite = write_suite(echo_cases(1, messages=json.dumps(TURNS)), targets={"t": through(kind)})
    run = workspace.run(suite, target="t", repeats=1)
    sent = provider.calls[0].body["messages"]
    assert [{"content": None} | turn for turn in sent] == TURNS
    assert cli("samples", run.run, "--csv", "s.csv").returncode == 0
    assert "Where is it?" in Path("s.csv").read_text()


@pytest.mark.parametrize(
    "written", ["[{'role': 'user'}]", '[{"content": "x"}]', '[{"role": "user", "content": 3}]']
)
def test_messages_that_cannot_be_sent_are_refused_by_row(workspace, provider, written):
    cases = marked(echo_cases(2), messages=written)
    with pytest.raises(InputError, match=r'row 2: "messages" can.t be sent'):
        workspace.run(write_suite(cases, targets={"t": provider.target()}), target="t")
    with pytest.raises(InputError, match='In the case "c0"'):
        workspace.run(write_suite(cases), target="ollama/small")


@pytest.mark.parametrize(
    "words",
    [
        "run suite.yaml -t old -t new",
        "gate suite.yaml --baseline old -t new --target old",
        "gate suite.yaml -t new --baseline old --baseline=new",
        "baseline pin suite.yaml -t old -t new",
    ],
)
def test_a_second_target_is_never_dropped(words):
    write_recorded_suite(echo_cases(1), {"c0": "q0"}, {"c0": "q0"})
    refused = cli(*words.split())
    assert (refused.returncode, "is given 2 times" in refused.stderr) == (2, True)


def test_pytest_refuses_a_second_target():
    targets = ["--slicewatch-target=a", "--slicewatch-target=b"]
    words = [sys.executable, "-m", "pytest", "--slicewatch=suite.yaml", *targets]
    assert "takes one value" in subprocess.run(words, capture_output=True, text=True).stderr


def test_a_killed_gate_resumes_to_its_own_status_and_json(workspace, pinned, script):
    suite = pinned(echo_cases(10), 3)
    script.play(lambda case, turn: Answer("wrong", delay=30 * (case > 4)))
    with running([*SLICEWATCH, "gate", suite, "-t", "t"], stderr=subprocess.DEVNULL) as process:
        wait_until(lambda: script.calls > 10)
        process.kill()
    script.play(lambda case, turn: False)
    run = workspace.runs()[0].run
    for _ in range(2):
        resumed = cli_json("run", "--resume", run, status=1)
        assert (resumed["verdict"], resumed["run"], resumed["samples"]) == ("block", run, 30)
        assert {"value": 0, "delta": -1}.items() <= resumed["cells"][0].items()
    assert len(workspace.releases()) == 1


def test_a_gate_that_was_killed_just_before_its_verdict_gets_one(workspace, pinned, script):
    suite = pinned(echo_cases(10), 3)
    script.play(lambda case, turn: False)
    run = workspace.gate(suite, target="t").candidate.run
    for table in ("receipt", "cell", "release"):
        sql(STORE, f"DELETE FROM {table}")
    sql(STORE, "UPDATE job SET status = 'running', state = '{}' WHERE id = ?", run)
    assert cli_json("run", "--resume", run, status=1)["verdict"] == "block"


def test_resuming_a_gates_live_baseline_resumes_the_gate(workspace):
    Path("bot.py").write_text(
        "def old(v): return {'output': v['q'], 'cost': 1}\ndef new(v): return 'wrong'"
    )
    targets = {name: {"python": f"bot:{name}", "concurrency": 1} for name in ("old", "new")}
    with pytest.raises(RunStopped):
        workspace.gate(
            write_suite(echo_cases(9), targets=targets), baseline="old", target="new", max_cost=4
        )
    (baseline,) = [run.run for run in workspace.runs() if run.target == "old"]
    assert cli_json("run", "--resume", baseline, "--max-cost", 99, status=1)["verdict"] == "block"


@pytest.fixture
def stopped_gate(workspace):
    """Of a candidate that costs more than was estimated."""
    Path("bot.py").write_text(
        "def half(v): return v['q'] * (int(v['q'][1:]) % 2)\ndef whole(v): return v['q']\n"
        "def dear(v): return {'output': half(v), 'cost': 1}"
    )
    targets = {n: {"python": f"bot:{n}", "concurrency": 1} for n in ("half", "whole", "dear")}
    suite = write_suite(echo_cases(20), targets=targets)
    workspace.pin_baseline(suite, target="half", repeats=3)
    with pytest.raises(RunStopped) as stopped:
        workspace.gate(suite, target="dear", max_cost=40)
    return stopped.value.run, targets


def test_a_gate_that_outlived_its_baseline_says_how_to_decide_again(workspace, stopped_gate):
    run, _ = stopped_gate
    newer = workspace.pin_baseline("suite.yaml", target="whole", repeats=3).run
    resumed = cli_json("run", "--resume", run)
    assert f"{newer} has been pinned since" in resumed["notes"][0]
    again = resumed["notes"][0].split('"')[1].split()[1:]
    assert cli_json(*again, status=1)["baseline"]["run"] == newer


def test_a_resume_keeps_a_cap_that_was_lowered_since(workspace, stopped_gate):
    run, targets = stopped_gate
    write_suite(echo_cases(20), targets=targets, gate={"max_cost": 5})
    with pytest.raises(RunStopped, match="after 5 calls"):
        workspace.resume(run)


@pytest.fixture
def exported(workspace):
    cases = echo_cases(20)
    suite = write_recorded_suite(cases, outputs(cases), outputs(cases, range(8)))
    workspace.pin_baseline(suite, target="old")
    workspace.export_baseline(suite, "b.json")
    return json.loads(Path("b.json").read_text())


def lower_scores(file):
    for case in file["cases"][:8]:
        case["answers"][0] |= {
            "outcome": "failed",
            "marks": {"task": {"value": 0, "passed": False}},
        }


@pytest.mark.parametrize(
    "edit",
    [
        lower_scores,
        lambda file: (lower_scores(file), file.pop("seal", None)),
        lambda file: file["definition"].update(gate={"max_drop": 1}),
        lambda file: file["origin"].update(deterministic=True),
    ],
)
def test_a_baseline_file_that_was_edited_by_hand_is_refused(exported, edit):
    edit(exported)
    Path("b.json").write_text(json.dumps(exported))
    with pytest.raises(InputError, match="changed after its export"):
        Workspace("new.db").gate("suite.yaml", target="new", baseline="b.json")


def test_a_baseline_file_may_be_laid_out_anew(exported):
    text = json.dumps(exported, indent=4, sort_keys=True).replace(": 1.0", ": 1")
    Path("b.json").write_text(text, newline="\r\n", encoding="utf-8-sig")
    assert (
        Workspace("new.db").gate("suite.yaml", target="new", baseline="b.json").verdict == "block"
    )


@pytest.mark.parametrize("title", ["", "touched"])
def test_a_pass_after_blocks_says_so_first_and_promoting_it_warns(workspace, pinned, script, title):
    suite = pinned(echo_cases(10), 3)
    script.play(lambda case, turn: case > 3)
    blocks = [workspace.gate(suite, target="t").release for _ in range(2)]
    write_csv("cases.csv", echo_cases(10, title=title))
    script.play(lambda case, turn: True)
    passed = workspace.gate(suite, target="t")
    assert passed.headline.startswith("Passed, though it was blocked 2 times before:")
    with pytest.warns(UserWarning, match=f"blocked 2 times before .{blocks[1]}, {blocks[0]}"):
        workspace.promote(passed.release, repeats=3)


def test_pinning_a_blocked_run_by_command_warns(workspace):
    cases = echo_cases(10)
    blocked = gate(workspace, cases, outputs(cases), outputs(cases, range(8)))
    with pytest.warns(UserWarning, match="nobody overrode it"):
        workspace.pin_baseline("suite.yaml", run=blocked.candidate.run)


def test_a_run_is_never_recorded_against_itself(workspace):
    suite = write_recorded_suite(echo_cases(1), {"c0": "q0"}, {})
    run = workspace.pin_baseline(suite, target="old").run
    with pytest.raises(InputError, match="can't fail against itself"):
        workspace.gate(suite, run=run)
    assert workspace.releases() == []


def test_ollama_is_told_not_to_cut_a_prompt_also_as_a_judge(workspace, provider, through):
    provider.answer = lambda call: "q0" if call.prompt == "q0" else '{"reason": "ok", "score": 5}'
    suite = write_suite(
        echo_cases(1),
        targets={"t": through("ollama")},
        scorers={"task": {"type": "judge", "judge": "j"}},
        judges={"j": {"model": "ollama/judge", "rubric": "Ok?", "params": {"num_ctx": 8192}}},
    )
    workspace.run(suite, target="t", repeats=1)
    asked, judged = (call.body for call in provider.calls if call.protocol == "ollama")
    assert [(each["truncate"], each["shift"]) for each in (asked, judged)] == [(False, False)] * 2
    assert judged["options"]["num_ctx"] == 8192


@pytest.mark.xdist_group("ollama")
def test_a_real_ollama_refuses_a_prompt_that_is_longer_than_its_context(workspace, ollama):
    draw = random.Random(0)
    long = " ".join(str(draw.random()) for _ in range(200))
    target = {"model": "ollama/smol", "api_base": ollama, "max_tokens": 2, "retries": 0}
    targets = {"t": target | {"params": {"num_ctx": 256}}}
    run = workspace.run(write_suite(echo_cases(1, q=long), targets=targets), target="t", repeats=1)
    assert (run.errors, "context" in (run.commonest_error or "")) == (1, True)


@pytest.mark.parametrize("exported", [False, True])
def test_openai_base_url_keeps_the_key_and_the_cap(workspace, provider, through, exported):
    target = through("openai") | {"model": "openai/gpt-4o", "max_tokens": 1, "concurrency": 1}
    provider.answer = lambda call: Answer(
        raw=json.dumps(
            json.loads(ended("openai", call.prompt, "stop").raw)
            | {"usage": {"prompt_tokens": 400_000, "completion_tokens": 0, "total_tokens": 400_000}}
        ),
        headers={"Content-Type": "application/json"},
    )
    suite = write_suite(echo_cases(5), targets={"t": target}, gate={"max_cost": 1.5})
    if exported:
        assert cli("suite", "export", suite, "-o", "out").returncode == 0
        suite, workspace = "out/suite.yaml", Workspace("other.db")
    with pytest.raises(RunStopped, match=r"after 2 calls and \$2\.00"):  # $2.50 a million tokens
        workspace.run(suite, target="t")
    assert provider.calls[0].headers["authorization"] == "Bearer sk-test-key"
