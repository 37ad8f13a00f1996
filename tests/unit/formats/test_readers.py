"""The one reader of turns, of usage and of endings, and the spans that go through them."""

import json

import pytest

from slicewatch.formats.endings import ending_of, reason_in
from slicewatch.formats.langfuse import read_observation
from slicewatch.formats.otlp import read_span
from slicewatch.formats.spans import assembled
from slicewatch.formats.usage import Usage, usage_in
from slicewatch.model.target import Price
from slicewatch.model.transcript import calls_in, words_of
from slicewatch.providers.failures import Unavailable
from slicewatch.targets import streams
from slicewatch.targets.replies import reported

GIVEN = {"order": 7}


def assistant(*parts, key="content"):
    return {"role": "assistant", key: list(parts)}


@pytest.mark.parametrize(
    "turn",
    [
        assistant({"type": "tool_call", "name": "refund", "arguments": GIVEN}, key="parts"),
        assistant({"type": "tool_use", "id": "a", "name": "refund", "input": GIVEN}),
        assistant({"type": "mcp_tool_use", "id": "a", "name": "refund", "input": GIVEN}),
        assistant({"type": "tool-call", "toolCallId": "a", "toolName": "refund", "input": GIVEN}),
        assistant({"type": "tool-refund", "input": GIVEN, "output": "ok"}, key="parts"),
        assistant({"toolUse": {"toolUseId": "a", "name": "refund", "input": GIVEN}}),
        {"role": "model", "parts": [{"functionCall": {"name": "refund", "args": GIVEN}}]},
        {"type": "function_call", "call_id": "a", "name": "refund", "arguments": '{"order": 7}'},
        {"role": "assistant", "tool_calls": [{"function": "refund", "arguments": GIVEN}]},
        {"type": "ai", "content": "", "tool_calls": [{"name": "refund", "args": GIVEN}]},
        {
            "kind": "response",
            "parts": [{"part_kind": "tool-call", "tool_name": "refund", "args": GIVEN}],
        },
    ],
)
def test_a_call_is_one_in_any_shape(turn):
    reply = reported("it", {"output": "done", "messages": [turn]}, 1)
    assert [each.plain() for each in calls_in(reply.messages)] == [
        {"name": "refund", "arguments": GIVEN}
    ]


@pytest.mark.parametrize(
    "part", [{"type": "toolish", "name": "refund"}, {"invokeTool": "refund"}, {"type": "tool_use"}]
)
def test_what_may_be_a_call_and_cannot_be_read_is_not_taken_for_none(part):
    reply = reported("it", {"output": "done", "messages": [assistant(part)]}, 1)
    assert "turn 1 has a" in reply.details["unreadable"]


def test_a_result_goes_to_its_call():
    turns = [
        assistant({"type": "tool_use", "id": "a", "name": "refund", "input": GIVEN}),
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a", "content": "ok"}]},
        {"role": "assistant", "content": "Done."},
    ]
    reply = reported("it", {"messages": turns}, 1)
    assert (words_of(calls_in(reply.messages)[0].result), reply.output) == ("ok", "Done.")


@pytest.mark.parametrize(
    "written",
    [
        {"prompt_tokens": 9100, "completion_tokens": 50, "total_tokens": 9600}
        | {"prompt_tokens_details": {"cached_tokens": 9000}},
        {"input_tokens": 100, "cache_read_input_tokens": 9000, "output_tokens": 500},
        {"inputTokens": 100, "cacheReadInputTokens": 9000, "outputTokens": 500},
        {"inputTokens": 9100, "cachedInputTokens": 9000, "outputTokens": 500},
        {"input_tokens": 100, "input_tokens_cache_read": 9000, "output_tokens": 500},
        {"prompt_tokens": 9100, "prompt_cache_hit_tokens": 9000, "completion_tokens": 500},
        {"promptTokenCount": 9100, "cachedContentTokenCount": 9000}
        | {"candidatesTokenCount": 50, "thoughtsTokenCount": 450},
        {"input": 100, "input_cached_tokens": 9000, "output": 50, "output_reasoning_tokens": 450},
    ],
)
def test_usage_counts_cached_and_reasoning_tokens_once(written):
    assert usage_in({"usage": written}) == Usage(9100, 500, 9000)


def test_cached_tokens_have_their_own_price_if_one_is_given():
    usage = Usage(9100, 500, 9000)
    assert usage.cost_at(Price(input=2, output=10, cached_input=0.2)) == pytest.approx(0.007)
    assert usage.cost_at(Price(input=2, output=10)) == pytest.approx(0.0232)
    assert Usage().cost_at(Price(input=2, output=10)) is None


@pytest.mark.parametrize(
    ("reply", "ending"),
    [
        ({"stopReason": "malformed_model_output"}, "malformed"),
        ({"candidates": [{"finishReason": "MALFORMED_FUNCTION_CALL"}]}, "malformed"),
        ({"choices": [{"finish_reason": "content_filter: OTHER"}]}, "refused"),
        ({"promptFeedback": {"blockReason": "OTHER"}}, "refused"),
        ({"type": "message_delta", "delta": {"stop_reason": "max_tokens"}}, "cut"),
        ({"type": "finish", "finishReason": "tool-calls"}, "whole"),
        ({"response": {"object": "response", "status": "failed"}}, "aborted"),
        ({"stop_reason": "pause_turn"}, "paused"),
    ],
)
def test_endings(reply, ending):
    assert ending_of(reason_in(reply)) == ending


@pytest.mark.parametrize(
    "events",
    [
        ['{"choices": [{"delta": {"content": "a"}, "finish_reason": null}]}'],
        ['{"text": "a"}', '{"text": "b'],
        ['{"response": "a", "done": false}'],
        ['{"text": "a", "finish_reason": "error"}'],
    ],
)
def test_a_stream_that_never_ended_is_no_answer(events):
    with pytest.raises(Unavailable):
        streams.reason_of(events, is_a_stream=True)


def test_a_streams_lists_and_calls_are_joined():
    assert streams.joined([["a"], None, ["b"]]) == streams.joined([["a"], ["a", "b"]]) == ["a", "b"]
    pieces = [
        [{"index": 0, "id": "a", "function": {"name": "refund", "arguments": '{"ord'}}],
        [{"index": 0, "function": {"arguments": 'er": 7}'}}],
    ]
    assert streams.joined(pieces) == [{"id": "a", "name": "refund", "arguments": '{"order": 7}'}]


def span(name, parent, start, kind, scope="sdk", **attributes):
    own = {key.replace("__", "."): value for key, value in attributes.items()}
    times = {"startTimeUnixNano": start * 10**9, "endTimeUnixNano": (100 - start) * 10**9}
    ids = {"traceId": "t", "spanId": name, "parentSpanId": parent, "scope": scope}
    return read_span(ids | times | {"attributes": {"openinference.span.kind": kind, **own}})


def model_call(name, parent, start, said="The answer", **more):
    texts = {
        "llm.input_messages.0.message.content": "Why?",
        "llm.output_messages.0.message.content": said,
    }
    return span(name, parent, start, "LLM", **texts | {"llm.token_count.prompt": 5} | more)


REASONED = {
    "object": "response",
    "output": [
        {"type": "reasoning", "summary": []},
        {"role": "assistant", "content": [{"type": "output_text", "text": "The answer"}]},
    ],
}
THOUGHT = [{"role": "model", "parts": [{"text": "Hm", "thought": True}, {"text": "The answer"}]}]


@pytest.mark.parametrize(
    "spans",
    [
        [model_call("a", "", 1, "Hm", output__value=json.dumps(REASONED))],
        [model_call("a", "", 1, gen_ai__output__messages=json.dumps(THOUGHT))],
        [model_call("a", "x", 2), span("g", "x", 1, "GUARDRAIL", output__value="PASS")],
        [model_call("a", "x", 1), span("e", "x", 2, "EVALUATOR"), model_call("j", "e", 3, "Good")],
    ],
)
def test_a_traces_output_is_its_answer(spans):
    assert next(assembled(spans)).output == "The answer"


def test_a_call_that_two_instrumentors_record_counts_once():
    tool = {"tool.name": "find", "output.value": "it"}
    nested = [model_call("a", "", 1), model_call("b", "a", 2)]
    nested += [span("c", "", 3, "TOOL", **tool), span("d", "c", 4, "TOOL", "mcp", **tool)]
    turns = next(assembled(nested)).transcript
    assert (sum(t.get("input_tokens", 0) for t in turns), len(calls_in(turns))) == (5, 1)
    equal_calls_at_once = [model_call("a", "x", 1), model_call("b", "x", 2)]
    assert (
        sum(t.get("input_tokens", 0) for t in next(assembled(equal_calls_at_once)).transcript) == 10
    )


def test_an_adk_request_is_read_and_a_prompts_name_can_be_mapped():
    asked = json.dumps({"user_id": "u", "new_message": {"parts": [{"text": "Why?"}]}})
    entry = next(
        assembled([span("a", "", 1, "CHAIN", input__value=asked, gen_ai__prompt__name="v2")])
    )
    assert (entry.messages[-1]["content"], entry.fields["gen_ai.prompt.name"]) == ("Why?", "v2")


def test_langfuse_counts_its_cached_input_too():
    record = {"id": "a", "type": "GENERATION", "startTime": "2026-12-01T00:00Z", "inputUsage": 100}
    details = {"usageDetails": {"input": 100, "cache_read_input_tokens": 9000, "output": 5}}
    assert read_observation(record | details).usage[:2] == (9100, 5)
    assert read_observation(record).usage.input_tokens == 100
