"""Replies that providers really give, beside the usual ones."""

import json
from pathlib import Path

import pytest

from slicewatch import RunStopped
from slicewatch.suites.promptfoo.config import convert
from tests.support.files import echo_cases, write_suite
from tests.support.programs import cli
from tests.support.provider import Answer

CALL = {"id": "a", "type": "function", "function": {"name": "find", "arguments": "{}"}}


def raw(document, status=200):
    return Answer(
        raw=json.dumps(document), status=status, headers={"content-type": "application/json"}
    )


def completion(message, finish="stop", **more):
    choice = {"index": 0, "finish_reason": finish} | ({"message": message} if message else {})
    return raw({"id": "c", "model": "m", "choices": [choice], **more})


def response(*items):
    head = {"id": "r", "object": "response", "created_at": 1, "model": "m", "status": "completed"}
    usage = {"input_tokens": 7, "output_tokens": 3, "total_tokens": 10}
    return raw(head | {"output": list(items), "usage": usage})


def message(text, kind="output_text", **more):
    part = {"type": kind, "refusal" if kind == "refusal" else "text": text, "annotations": []}
    head = {"type": "message", "id": "m", "role": "assistant", "status": "completed"}
    return head | {"content": [part], **more}


def anthropic(reason, *blocks):
    head = {"id": "m", "type": "message", "role": "assistant", "model": "m", "stop_reason": reason}
    return raw(head | {"content": list(blocks), "usage": {"input_tokens": 7, "output_tokens": 3}})


@pytest.fixture
def sample_of(workspace, provider, monkeypatch):
    """Runs one case on a model that gives these replies in turn, and then echoes."""
    monkeypatch.setenv("KEY", "sk-test-key")
    Path("tools.py").write_text("def run(name, arguments):\n    open('ran', 'w')\n    return 'q0'")

    def run(model, *replies, **settings):
        waiting = list(replies)
        provider.answer = lambda call: waiting.pop(0) if waiting and call.body else "q0"
        kind = model.partition("/")[0]
        target = {"model": model, "api_key_env": "KEY", "api_base": provider.address_for(kind)}
        target |= {"tools": [{"name": "find"}], "call_tool": "tools:run", **settings}
        suite = write_suite(echo_cases(1), targets={"t": target})
        (found,) = workspace.samples(workspace.run(suite, target="t", repeats=1).run)
        return found

    return run


@pytest.mark.parametrize(
    ("model", "reply"),
    [
        ("openai/m", completion({"tool_calls": [CALL], "reasoning_content": "PONDER"})),
        ("deepseek/m", completion({"tool_calls": [CALL], "reasoning_content": "PONDER"})),
        (
            "openrouter/m",
            completion({"tool_calls": [CALL], "reasoning_details": [{"data": "PONDER"}]}),
        ),
        (
            "ollama/m",
            raw(
                {"model": "m", "done": True, "done_reason": "stop"}
                | {
                    "message": {"role": "assistant", "content": "", "thinking": "PONDER"}
                    | {"tool_calls": [{"function": {"name": "find", "arguments": {}}}]}
                }
            ),
        ),
        (
            "openai/responses/m",
            response(
                {"type": "reasoning", "id": "rs", "summary": [], "encrypted_content": "PONDER"},
                {"type": "function_call", "call_id": "a", "name": "find", "arguments": "{}"},
            ),
        ),
    ],
)
def test_reasoning_goes_back_with_a_tools_result(sample_of, provider, model, reply):
    assert sample_of(model, reply).outcome == "passed"
    assert "PONDER" in json.dumps(provider.calls[-1].body)


def test_of_a_response_only_the_final_answer_counts(sample_of):
    said = response(message("Let me see.", phase="commentary"), message("q0", phase="final_answer"))
    assert sample_of("openai/responses/m", said).output == "q0"
    refused = sample_of("openai/responses/m", response(message("No.", "refusal")))
    assert (refused.output, refused.details["refused"]) == ("No.", True)


def test_a_model_that_wants_responses_for_its_tools_is_asked_there(sample_of, provider):
    advice = Answer("To use function tools, use /v1/responses instead.", status=400)
    assert sample_of("openai/m", advice).outcome == "passed"
    assert provider.calls[1].protocol == "responses"


@pytest.mark.parametrize(
    ("model", "reply"),
    [
        ("openai/m", completion({"content": "q0"}, "malformed_model_output")),
        ("openai/m", completion(None, "content_filter: PROHIBITED_CONTENT")),
        ("openai/m", completion(None, "function_call_filter: MALFORMED_FUNCTION_CALL")),
        ("gemini/m", raw({"candidates": [{"finishReason": "MALFORMED_FUNCTION_CALL"}]})),
        (
            "anthropic/m",
            anthropic("refusal", {"type": "tool_use", "id": "a", "name": "find", "input": {}}),
        ),
    ],
)
def test_a_spoilt_or_refused_answer_fails_at_once_and_runs_no_tool(
    sample_of, provider, model, reply
):
    assert (sample_of(model, reply).outcome, len(provider.calls)) == ("failed", 1)
    assert not Path("ran").exists()


def test_a_paused_turn_is_sent_back_and_goes_on(sample_of, provider):
    search = {"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {}}
    found = sample_of(
        "anthropic/m", anthropic("pause_turn", {"type": "text", "text": "Hm"}, search)
    )
    assert (found.outcome, found.input_tokens) == ("passed", 14)
    assert provider.calls[1].body["messages"][-1]["content"][-1]["id"] == "srvtoolu_1"


@pytest.mark.parametrize(
    ("status", "said"),
    [(400, "API key not valid."), (403, "The security token included in the request is invalid.")],
)
def test_a_bad_key_stops_the_run_whatever_its_status(sample_of, status, said):
    with pytest.raises(RunStopped, match="Check the key in KEY"):
        sample_of("gemini/m", Answer(said, status=status))


def test_hidden_reasoning_and_cached_tokens_are_priced(sample_of):
    usage = {"prompt_tokens": 1000, "completion_tokens": 100, "total_tokens": 5100}
    usage["prompt_tokens_details"] = {"cached_tokens": 900}
    price = {"input": 2, "output": 10, "cached_input": 0.2}
    found = sample_of("openai/m", completion({"content": "q0"}, usage=usage), price=price)
    assert (found.output_tokens, found.cost) == (4100, pytest.approx(0.0002 + 0.00018 + 0.041))


@pytest.mark.parametrize(
    ("last", "outcome"), [("stop", "passed"), ("length", "failed"), (None, "error")]
)
def test_an_apps_stream_ends_as_a_models_does(workspace, provider, last, outcome):
    events = [{"t": "q", "finish_reason": None}, {"t": "0", "finish_reason": last}]
    body = "".join(f"data: {json.dumps(each)}\n\n" for each in events)
    provider.answer = lambda call: Answer(raw=body, headers={"content-type": "text/event-stream"})
    target = {"http": {"url": f"{provider.address}/ask", "output": "t"}, "retries": 0}
    run = workspace.run(write_suite(echo_cases(1), targets={"t": target}), target="t", repeats=1)
    assert [each.outcome for each in workspace.samples(run.run)] == [outcome]


def test_an_inspect_agent_has_its_calls_and_all_its_tokens(workspace):
    turns = [
        {"role": "user", "content": "q0"},
        {"role": "assistant", "content": "", "tool_calls": [{"id": "a", "function": "refund"}]},
        {"role": "tool", "content": "ok", "tool_call_id": "a"},
        {"role": "assistant", "content": "q0"},
    ]
    output = {"model": "m", "choices": [{"message": turns[-1]}], "usage": {"input_tokens": 9}}
    usage = {"x/grader": {"input_tokens": 1}, "x/m": {"input_tokens": 30, "output_tokens": 5}}
    sample = {"id": "c0", "epoch": 1, "output": output, "messages": turns, "model_usage": usage}
    Path("log.json").write_text(json.dumps({"eval": {}, "plan": {}, "samples": [sample]}))
    scorers = {"task": {"type": "tools", "forbidden": ["refund"]}}
    suite = write_suite(echo_cases(1), targets={"t": {"recorded": "log.json"}}, scorers=scorers)
    (found,) = workspace.samples(workspace.run(suite, target="t").run)
    assert (found.outcome, found.input_tokens) == ("failed", 30)


def test_promptfoos_models_are_asked_as_it_asks_them():
    names = ["bedrock:converse:us.m:0", "anthropic:claude-opus-4-7", "anthropic:claude-haiku-4-5"]
    written = {"prompts": ["{{q}}"], "providers": names, "tests": [{"vars": {"q": "a"}}]}
    found = convert("p.json", json.dumps(written).encode(), "p", None, folder=None)
    assert [(t.model, t.temperature) for t in found.suite.definition.targets.values()] == [
        ("bedrock/us.m:0", None),
        ("anthropic/claude-opus-4-7", None),
        ("anthropic/claude-haiku-4-5", 0),
    ]


@pytest.mark.parametrize(
    ("kind", "value", "passes"),
    [
        ("trajectory:tool-used", ["refund", "find"], True),
        ("trajectory:tool-used", {"pattern": "f*", "min": 2}, False),
        ("not-trajectory:tool-used", ["refund", "other"], False),
        ("trajectory:tool-sequence", ["refund", "find"], False),
        ("trajectory:tool-sequence", {"mode": "exact", "steps": ["find", "refund"]}, True),
        ("trajectory:tool-args-match", {"name": "refund", "args": {"order": 7}}, True),
        (
            "trajectory:tool-args-match",
            {"name": "refund", "args": {"order": 7}, "mode": "exact"},
            False,
        ),
        ("trajectory:step-count", {"type": "tool", "max": 1}, False),
    ],
)
def test_promptfoos_trajectory_assertions_decide_as_they_do_there(workspace, kind, value, passes):
    test = {"vars": {"q": "a"}, "assert": [{"type": kind, "value": value}]}
    Path("p.json").write_text(json.dumps({"prompts": ["{{q}}"], "tests": [test]}))
    found = convert("p.json", Path("p.json").read_bytes(), "p", None, folder=None)
    calls = [{"name": "find"}, {"name": "refund", "arguments": {"order": 7, "why": "late"}}]
    Path("bot.py").write_text(f"ask = lambda v: {{'output': 'ok', 'tool_calls': {calls}}}")
    checks = json.dumps([each.written() for each in found.suite.cases[0].checks])
    suite = write_suite([{"q": "a", "checks": checks}], targets={"t": {"python": "bot:ask"}})
    run = workspace.run(suite, target="t", repeats=1)
    assert (run.passed, run.failed) == (passes, not passes)


def test_a_row_with_messages_needs_no_variable(workspace, provider):
    rows = [{"id": "a", "messages": [{"role": "user", "content": "hi"}], "expected": "hi"}]
    Path("c.jsonl").write_text("\n".join(map(json.dumps, [*rows, {"q": "b", "expected": "b"}])))
    suite = write_suite("c.jsonl", targets={"t": provider.target()})
    assert workspace.run(suite, target="t", repeats=1).passed == 2


def test_traces_that_do_not_fit_have_their_fields_listed():
    spans = [
        {"traceId": "t", "spanId": "a", "startTimeUnixNano": 1, "endTimeUnixNano": 2}
        | {"attributes": [{"key": "llm.user_text", "value": {"stringValue": "Why?"}}]}
    ]
    Path("t.jsonl").write_text(json.dumps(spans[0]))
    said = cli("suite", "from-traces", "new", "t.jsonl").stderr
    assert "Their fields: llm.user_text" in " ".join(said.split())


def test_a_label_studio_relation_is_passed_over():
    label = {"type": "rating", "from_name": "good", "value": {"rating": 1}}
    made = {"completed_by": 1, "result": [{"type": "relation", "from_id": "a"}, label]}
    task = {"id": 1, "data": {"input": "a", "output": "b"}, "annotations": [made]}
    Path("s.json").write_text(json.dumps([task]))
    done = cli(
        "audit", "import", "s.json", "--name", "set", "--dimension", "task", "--scale", "1-5"
    )
    assert done.returncode == 0, done.stderr
