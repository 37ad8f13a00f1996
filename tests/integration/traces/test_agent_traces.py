import json
from pathlib import Path

import pytest

from slicewatch import InputError
from slicewatch.clock import now
from slicewatch.model.transcript import calls_in, words_of
from slicewatch.traces import traffic
from tests.support.files import write_suite
from tests.support.programs import public_data, stored_bytes
from tests.support.provider import Answer
from tests.support.shop import ran, results_in, write_shop

ASKED = {"role": "user", "content": "7"}
CALL = {"id": "a", "type": "function", "function": {"name": "find", "arguments": '{"order": 7}'}}
SAID = {"role": "assistant", "content": "done"}
CASES = [{"id": f"c{n}", "q": "7", "n": n, "expected": "done"} for n in range(12)]


def chat(result="packed", call=CALL):
    called = {"role": "assistant", "content": None, "tool_calls": [call]}
    return [ASKED, called, {"role": "tool", "tool_call_id": "a", "content": result}, SAID]


def imported(workspace, suite, records):
    Path("t.jsonl").write_text("".join(json.dumps(each) + "\n" for each in records))
    workspace.import_traces(suite, "t.jsonl")
    ctx = workspace._context
    return list(traffic.read(ctx, "tiny", list(traffic.recent(ctx, ctx.find(suite).suite, 36_500))))


def span(second, **attributes):
    start = (int(now().timestamp()) - 60 + second) * 10**9
    pairs = [
        {
            "key": key.replace("__", "."),
            "value": {"stringValue": v if isinstance(v, str) else json.dumps(v)},
        }
        for key, v in attributes.items()
    ]
    times = {"startTimeUnixNano": start, "endTimeUnixNano": start + 250 * 10**6}
    return {"traceId": "ab" * 16, "name": "span", "attributes": pairs, **times}


def in_each_format():
    use = {"type": "tool_use", "id": "a", "name": "find", "input": {"order": 7}}
    result = {
        "type": "tool_result",
        "tool_use_id": "a",
        "content": [{"type": "text", "text": "packed"}],
    }
    yield [{"messages": chat()}]
    yield [
        {
            "messages": [
                ASKED,
                {"role": "assistant", "content": [use]},
                {"role": "user", "content": [result]},
                SAID,
            ]
        }
    ]
    yield [
        {"messages": chat()[:3], "startTime": 1.7e9, "response": {"choices": [{"message": SAID}]}}
    ]
    part = {"type": "tool_call", "id": "a", "name": "find", "arguments": {"order": 7}}
    called = {"role": "assistant", "parts": [part]}
    answer = {
        "role": "tool",
        "parts": [{"type": "tool_call_response", "id": "a", "response": "packed"}],
    }
    yield [
        span(0, gen_ai__input__messages=[ASKED], gen_ai__output__messages=[called]),
        span(2, gen_ai__input__messages=[ASKED, called, answer], gen_ai__output__messages=[SAID]),
    ]
    asked = {
        "llm.input_messages.0.message.role": "user",
        "llm.input_messages.0.message.content": "7",
    }
    out = "llm.output_messages.0.message."
    function = {f"{out}tool_calls.0.tool_call.function.{k}": v for k, v in CALL["function"].items()}
    yield [
        span(0, openinference__span__kind="LLM", **asked, **function),
        span(1, openinference__span__kind="TOOL", tool__name="find", output__value="packed"),
        span(2, openinference__span__kind="LLM", **asked, **{f"{out}content": "done"}),
    ]
    steps = [
        {"type": "GENERATION", "input": [ASKED], "output": chat()[1], "usageDetails": {"input": 5}},
        {"type": "TOOL", "name": "find", "input": {"order": 7}, "output": "packed"},
        {"type": "GENERATION", "input": chat()[:3], "output": SAID},
    ]
    yield [
        each | {"traceId": "t", "startTime": f"2026-01-01T00:00:0{n}Z"}
        for n, each in enumerate(steps)
    ]


@pytest.mark.parametrize("records", list(in_each_format()))
def test_every_format_gives_the_same_transcript(workspace, records):
    (trace,) = imported(workspace, write_suite(CASES), records)
    (call,) = calls_in(trace.transcript)
    assert (call.name, call.arguments, words_of(call.result)) == ("find", {"order": 7}, "packed")
    assert [turn["role"] for turn in trace.transcript] == ["user", "assistant", "tool", "assistant"]
    assert trace.output == trace.transcript[-1]["content"] == "done"


def test_a_step_keeps_its_time_and_tokens(workspace):
    usage = {"gen_ai.usage.input_tokens": "11", "gen_ai.usage.cost": "0.5"}
    record = span(0, gen_ai__input__messages=[ASKED], gen_ai__output__messages=[chat()[1]], **usage)
    (trace,) = imported(workspace, write_suite(CASES), [record])
    step = trace.transcript[1]
    assert (step["latency_ms"], step["input_tokens"], step["cost"]) == (250, 11, 0.5)


def test_real_exports_of_agents_keep_their_calls_and_results(workspace):
    files = public_data("exports").rglob("*.json")
    workspace.import_traces(suite := write_suite(CASES), *files)
    found = imported(workspace, suite, [{"messages": [ASKED, SAID]}])
    calls = [call for trace in found for call in calls_in(trace.transcript or [])]
    answered = {call.name: bool(call.result) for call in calls}
    jokes = (f"get_{kind}_suggestion" for kind in ("pun", "dad_joke", "one_liner"))
    expected = dict.fromkeys(["get_weather", "helm_list_releases", *jokes], True)
    assert answered == expected | {"final_result": False}


def test_masking_covers_arguments_and_results(workspace):
    given = json.dumps({"to": "x\nada@example.com", "card": 4111111111111111})
    call = CALL | {"function": {"name": "mail", "arguments": given}}
    turns = chat('{"phone": "+44 20 7946 0958", "ada\\u0040example.com": 1}', call)
    (trace,) = imported(workspace, write_suite(CASES, traces={"mask": True}), [{"messages": turns}])
    (masked,) = calls_in(trace.transcript)
    assert masked.arguments == {"to": "x\n[email]", "card": "[card]"}
    assert json.loads(masked.result["content"]) == {"phone": "[phone]", "[email]": 1}
    assert not any(each in stored_bytes() for each in (b"example.com", b"41111111", b"7946 0"))


def replayed(workspace, suite):
    workspace.pin_baseline(suite, target="t", repeats=2)
    imported(
        workspace, suite, [{"id": n, "messages": chat(), "expected": "done"} for n in range(12)]
    )
    release = workspace.gate(suite, target="t", layer="replay", repeats=1)
    return release, next(workspace.samples(release.replay.run))


@pytest.mark.parametrize(
    ("order", "gate", "verdict", "result", "real"),
    [
        (7, {}, "pass", "packed", 0),
        (8, {}, "hold", None, 0),
        (8, {"live_tools": True}, "pass", "find 8", 12),
    ],
)
def test_replay_answers_calls_from_the_recording(
    workspace, provider, order, gate, verdict, result, real
):
    provider.answer = lambda c: (
        "done" if results_in(c) else Answer(None, tool=("find", {"order": order}))
    )
    release, sample = replayed(workspace, write_shop(provider.target(), CASES, gate=gate))
    assert (release.verdict, len(ran()) - 3 * len(CASES)) == (verdict, real)
    if result:
        assert result in sample.messages[2]["content"]
    else:
        assert 'no result for find with {"order": 8}' in sample.reasons["task"]


def test_a_function_that_would_run_its_own_tools_is_not_replayed(workspace):
    Path("bot.py").write_text(
        "def own(variables): return 'done'\n"
        "def lent(variables, call_tool=lambda name, given: 'real'):\n"
        "    return {'output': 'done', 'context': call_tool('find', {'order': 7})}"
    )
    with pytest.raises(InputError, match='Let its function take "call_tool"'):
        replayed(workspace, write_suite(CASES, targets={"t": {"python": "bot:own"}}))
    _, sample = replayed(workspace, write_suite(CASES, targets={"t": {"python": "bot:lent"}}))
    assert sample.context == ("packed",)
