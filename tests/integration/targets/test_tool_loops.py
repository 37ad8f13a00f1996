import json
from pathlib import Path

import pytest

from slicewatch import InputError, RunStopped
from tests.support.files import write_recorded_suite, write_suite
from tests.support.programs import cli, cli_json
from tests.support.provider import SIGNATURE, Answer
from tests.support.shop import ORDER, TOOLS, ran, results_in, write_shop

BOTH = (("find", {"order": 7}), ("refund", {"order": 7}))
RESULTS = [{"did": "find 7", "nth": 1}, {"did": "refund 7", "nth": 2}]


def only_sample(workspace, suite):
    (sample,) = workspace.samples(workspace.run(suite, target="t", repeats=1).run)
    return sample


def as_openai(body):
    asked, *answered = body["messages"][1:]
    assert [each["id"] for each in asked["tool_calls"]] == [t["tool_call_id"] for t in answered]
    assert {key for turn in answered for key in turn} <= {"role", "content", "tool_call_id", "name"}
    return body["tools"][0]["function"]["parameters"], [json.loads(t["content"]) for t in answered]


def as_anthropic(body):
    uses, results = (turn["content"] for turn in body["messages"][1:])
    assert [each["id"] for each in uses] == [each["tool_use_id"] for each in results]
    return body["tools"][0]["input_schema"], [json.loads(each["content"]) for each in results]


def as_gemini(body):
    calls, results = (turn["parts"] for turn in body["contents"][1:])
    assert calls[0]["thoughtSignature"] == SIGNATURE
    answers = [each["function_response"] for each in results]
    assert [each["name"] for each in answers] == ["find", "refund"]
    declared = body["tools"][0]["function_declarations"][0]
    return declared["parameters"], [each["response"] for each in answers]


def as_ollama(body):
    asked, *answered = body["messages"][1:]
    assert [each["function"]["arguments"] for each in asked["tool_calls"]] == [{"order": 7}] * 2
    return body["tools"][0]["function"]["parameters"], [json.loads(t["content"]) for t in answered]


@pytest.mark.parametrize(
    ("kind", "read"),
    [
        ("openai-compatible", as_openai),
        ("openai", as_openai),
        ("anthropic", as_anthropic),
        ("gemini", as_gemini),
        ("ollama", as_ollama),
    ],
)
def test_each_providers_own_format_carries_parallel_calls(
    workspace, provider, monkeypatch, kind, read
):
    target = provider.target()
    if kind != "openai-compatible":
        variable = "BASE_URL" if kind in ("openai", "anthropic") else "API_BASE"
        monkeypatch.setenv(f"{kind.upper()}_{variable}", provider.address_for(kind))
        monkeypatch.setenv(f"{kind.upper()}_API_KEY", "sk-not-a-real-key")
        target = {"model": f"{kind}/small"}
    provider.answer = lambda call: "done" if "nth" in str(call.body) else Answer(None, tools=BOTH)
    wanted = json.dumps([{"name": name, "arguments": given} for name, given in BOTH])
    cases = [{"id": "c0", "q": "7", "expected": "done", "expected:tools": wanted}]
    suite = write_shop(
        target | {"price": {"input": 1, "output": 1}}, cases, metrics={"tools": "tools"}
    )
    sample = only_sample(workspace, suite)
    assert (sample.error, sample.output, sample.scores) == (None, "done", {"task": 1, "tools": 1})
    assert read(provider.calls[-1].body) == (ORDER, RESULTS)
    assert [t["role"] for t in sample.messages] == [
        "user",
        "assistant",
        "tool",
        "tool",
        "assistant",
    ]
    assert (sample.input_tokens, sample.output_tokens, sample.cost) == (14, 6, pytest.approx(20e-6))
    assert sample.latency_ms == pytest.approx(sum(t["latency_ms"] for t in sample.messages[1:]))


def test_each_sample_has_its_own_state_and_a_retry_runs_no_tool_twice(workspace, provider):
    failures = [Answer("busy", 503)] * 2

    def answer(call):
        if not (results := results_in(call)):
            return Answer(None, tool=BOTH[0])
        return failures.pop() if failures else results[0]

    provider.answer = answer
    run = workspace.run(write_shop(provider.target()), target="t", repeats=4)
    assert [json.loads(each.output) for each in workspace.samples(run.run)] == RESULTS[:1] * 4
    assert ran() == ["find"] * 4


@pytest.mark.parametrize(
    ("call", "said"),
    [
        (("find", '{"order": 7'), "no JSON object"),
        (("delete", {}), 'no tool "delete". Tools: find'),
    ],
)
def test_the_model_is_told_of_a_bad_call_and_a_check_fails_it(workspace, provider, call, said):
    provider.answer = lambda each: "done" if results_in(each) else Answer(None, tool=call)
    checked = {"valid": {"type": "tools", "schemas": "tools.json"}}
    sample = only_sample(workspace, write_shop(provider.target(), metrics=checked))
    assert said in results_in(provider.calls[-1])[0]
    assert (
        json.loads(provider.calls[-1].body["messages"][1]["tool_calls"][0]["function"]["arguments"])
        == {}
    )
    assert (sample.outcome, sample.scores, ran()) == ("failed", {"task": 1, "valid": 0}, [])


def test_a_tool_that_raises_or_hangs_and_an_endless_loop_each_end_one_sample(workspace, provider):
    def answer(call):
        order = int(call.body["messages"][0]["content"])
        is_done = order == 7 and results_in(call)
        return "done" if is_done else Answer("done", tool=("find", {"order": order}))

    provider.answer = answer
    cases = [{"id": f"c{n}", "q": n, "expected": "done"} for n in (13, 99, 1, 7)]
    run = workspace.run(
        write_shop(provider.target(max_steps=4, timeout=2), cases), target="t", repeats=1
    )
    raised, hung, endless, fine = workspace.samples(run.run)
    assert [each.outcome for each in (raised, hung, endless, fine)] == [
        *["error"] * 2,
        "failed",
        "passed",
    ]
    assert raised.error.startswith("The tool \"find\" raised KeyError: 'unlucky' (shop.py, line")
    assert raised.messages[-1]["tool_calls"][0]["function"]["name"] == "find"
    assert hung.error.startswith('The tool "find" gave no result within 2 s')
    assert "after 4 steps, its max_steps" in endless.reasons["task"]
    assert len(provider.calls) == 1 + 1 + 4 + 2


def test_every_step_counts_against_the_cap(workspace, provider):
    provider.answer = lambda call: Answer(None, tool=BOTH[0])
    cases = [{"id": f"c{n}", "q": n, "expected": "done"} for n in range(5)]
    with pytest.raises(RunStopped, match="after 6 calls"):
        workspace.run(
            write_shop(provider.target(max_steps=3), cases),
            target="t",
            repeats=1,
            concurrency=1,
            max_calls=5,
        )


@pytest.mark.parametrize(
    ("tools", "said"),
    [({}, "a list of 1 to"), ([{"description": "x"}], 'no "name"'), ([TOOLS[0]] * 2, "two tools")],
)
def test_bad_definitions_are_refused_before_any_call(workspace, provider, tools, said):
    with pytest.raises(InputError, match=said):
        workspace.run(write_shop(provider.target(), tools=tools), target="t")


def test_tools_are_in_the_manifest_whatever_their_format_and_explain_names_them(
    workspace, provider
):
    def answer(call):
        is_clear = call.body["tools"][1]["function"]["description"] == "refund"
        return "done" if is_clear else "no"

    provider.answer = answer
    cases = [{"id": f"c{n}", "q": n, "expected": "done"} for n in range(12)]
    suite = write_shop(provider.target(), cases, gate={"repeats": 1})
    pinned = workspace.pin_baseline(suite, target="t", repeats=4)
    workspace.export_baseline(suite, "base.json")
    in_openais = [{"type": "function", "function": each} for each in TOOLS]
    write_shop(provider.target(), cases, in_openais, gate={"repeats": 1})
    assert workspace.gate(suite, target="t", baseline="base.json").moved == ()
    vague = [TOOLS[0], TOOLS[1] | {"description": "a thing"}]
    write_shop(provider.target(), cases, vague, prompt="Order {{q}}", gate={"repeats": 1})
    release = workspace.gate(suite, target="t")
    assert (release.verdict, release.moved) == ("block", ("prompt", "tools"))
    assert workspace.get_release(release.release).baseline.manifest == pinned.manifest
    assert workspace.explain(release.release).headline.startswith("The tools explain 100%")
    workspace.export_receipt(release.release, "bundle.zip", bundle=True)
    assert cli("receipt", "verify", "bundle.zip").returncode == 0
    assert {"tools.json", "shop.py"} <= {*cli_json("suite", "export", suite, "-o", "out")["files"]}


@pytest.mark.parametrize(
    "returned",
    [
        {"output": "", "tool_calls": [{"name": "find", "arguments": {"order": 7}}]},
        {"tool_calls": [{"id": "a", "function": {"name": "find", "arguments": '{"order": 7.0}'}}]},
        {
            "messages": [
                {"role": "assistant", "tool_calls": [{"name": "find", "args": {"order": 7}}]}
            ]
        },
    ],
)
def test_blank_text_with_a_call_is_an_answer_from_a_function_or_an_app(
    workspace, provider, returned
):
    Path("bot.py").write_text(f"def old(v): return 'I will look'\ndef new(v): return {returned!r}")
    provider.answer = lambda call: Answer(raw=json.dumps(returned))
    app = {"url": f"{provider.address}/ask", **{name: name for name in returned}}
    targets = {"old": {"python": "bot:old"}, "t": {"python": "bot:new"}, "app": {"http": app}}
    cases = [{"id": "c0", "q": "7", "expected": '[{"name": "find", "arguments": {"order": 7}}]'}]
    scoring = {
        "scorers": {"safety": {"type": "tools", "forbidden": ["refund"]}},
        "metrics": {"m": "tools"},
    }
    suite = write_suite(cases, targets=targets, **scoring)
    assert [workspace.run(suite, target=name).value("m") for name in targets] == [0, 1, 1]
    assert workspace.gate(suite, baseline="old", target="t").silences == ()


def test_long_and_unreadable_transcripts_each_have_a_clear_outcome(workspace):
    step = [
        {"role": "assistant", "tool_calls": [{"name": "find"}]},
        {"role": "tool", "content": "x"},
    ]
    rows = [
        {"id": "long", "messages": json.dumps(step * 1_000)},
        {"id": "too-long", "messages": json.dumps(step * 2_501)},
        {"id": "unanswered", "messages": '[{"role": "user", "content": "Hi"}]'},
        {"id": "broken", "messages": "[{"},
        {"id": "foreign", "messages": '[{"type": "ai"}]', "output": "ok"},
    ]
    cases = [{"id": row["id"], "q": row["id"]} for row in rows]
    suite = write_recorded_suite(
        cases, rows, rows, scorers={"task": {"type": "tools", "max_steps": 20}}
    )
    found = list(workspace.samples(workspace.run(suite, target="old").run))
    assert [each.outcome for each in found] == ["failed", "error", "error", "error", "unscored"]
    said = ["takes 1,000 steps", "5,002 turns", "assistant has no turn", "not JSON", 'no "role"']
    for sample, words in zip(found, said, strict=True):
        assert words in (sample.error or sample.reasons["task"])
