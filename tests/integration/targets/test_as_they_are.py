"""Providers, apps and functions as they really behave."""

import asyncio
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from slicewatch import RunStopped
from slicewatch.providers import relay
from tests.support.files import echo_cases, write_recorded_suite, write_suite
from tests.support.programs import SLICEWATCH, cli, cli_json, wait_until
from tests.support.provider import Answer

JSON = {"Content-Type": "application/json"}


def error(status, headers=None, /, **fields):
    return Answer(status=status, raw=json.dumps({"error": fields}), headers=JSON | (headers or {}))


def run_one(workspace, target, cases=1, **settings):
    suite = write_suite(echo_cases(cases), targets={"t": target}, **settings)
    return list(workspace.samples(workspace.run(suite, target="t", repeats=1).run))


@pytest.fixture(params=["direct", "litellm"])
def openai(request, provider, monkeypatch):
    if request.param == "direct":
        return provider.target()
    monkeypatch.setenv("OPENAI_BASE_URL", provider.address_for("openai"))
    monkeypatch.setenv("OPENAI_API_KEY", "sk-test-key")
    return {"model": "openai/gpt-4o-mini"}


def test_a_pause_in_milliseconds_is_waited_for(workspace, provider, openai):
    limited = error(429, {"retry-after-ms": "900"}, message="Slow down", code="rate_limit_exceeded")
    provider.answer = lambda call: limited if len(provider.calls) == 1 else call.prompt
    assert run_one(workspace, openai)[0].outcome == "passed"
    assert provider.calls[1].at - provider.calls[0].at >= 0.9


def test_geminis_pause_is_in_its_body_and_its_word_billing_stops_nothing(
    workspace, provider, monkeypatch
):
    monkeypatch.setenv("GEMINI_API_KEY", "test-key")
    details = [{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "0.9s"}]
    said = "You exceeded your current quota, please check your plan and billing details."
    limited = error(429, code=429, message=said, status="RESOURCE_EXHAUSTED", details=details)
    provider.answer = lambda call: limited if len(provider.calls) == 1 else call.prompt
    target = {"model": "gemini/gemini-2.5-flash", "api_base": provider.address_for("gemini")}
    assert run_one(workspace, target)[0].outcome == "passed"
    assert provider.calls[1].at - provider.calls[0].at >= 0.9


@pytest.mark.parametrize("status", [429, 402])
def test_an_empty_account_stops_the_run_at_once(workspace, provider, openai, status):
    code = "insufficient_quota" if status == 429 else "payment_required"
    provider.answer = lambda call: error(status, message="No more.", code=code)
    with pytest.raises(RunStopped, match="Check its billing"):
        run_one(workspace, openai | {"concurrency": 1}, cases=5)
    assert len(provider.calls) == 1


def test_a_model_that_refuses_max_tokens_is_given_the_newer_name(workspace, provider, openai):
    said = "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."
    refusal = error(400, message=said, code="unsupported_parameter")
    provider.answer = lambda call: refusal if "max_tokens" in call.body else call.prompt
    found = run_one(workspace, openai | {"max_tokens": 9, "concurrency": 1}, cases=2)
    assert [each.outcome for each in found] == ["passed"] * 2
    assert [call.body.get("max_completion_tokens") for call in provider.calls] == [None, 9, 9]


def test_a_model_of_the_responses_api_alone_is_asked_there(workspace, provider, openai):
    said = "This model is only supported in v1/responses and not in v1/chat/completions."
    provider.answer = lambda call: (
        error(404, message=said, type="invalid_request_error")
        if call.protocol == "openai"
        else Answer(call.prompt, truncated=call.prompt == "q1")
    )
    whole, cut = run_one(workspace, openai | {"concurrency": 1}, cases=2)
    assert (whole.outcome, whole.output_tokens, cut.truncated) == ("passed", 3, True)
    assert [call.protocol for call in provider.calls] == ["openai", "responses", "responses"]


def test_a_self_hosted_responses_server_is_not_sent_openais_key(workspace, provider, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-test-key")
    assert run_one(workspace, provider.target(model="openai/responses/small"))[0].output == "q0"
    assert "sk-test-key" not in str(provider.calls[0].headers)


def test_cached_tokens_are_priced_as_such_also_after_plain_calls(workspace, provider, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", provider.address_for("openai"))
    monkeypatch.setenv("OPENAI_API_KEY", "sk-test-key")

    def answer(call):
        cached = {"cached_tokens": 600 * (call.prompt == "q2")}
        usage = {"prompt_tokens": 1000, "completion_tokens": 10, "prompt_tokens_details": cached}
        choice = {"message": {"content": "."}, "finish_reason": "stop"}
        reply = {"model": "gpt-4o-mini", "choices": [choice], "usage": usage}
        return Answer(raw=json.dumps(reply), headers=JSON)

    provider.answer = answer
    found = run_one(workspace, {"model": "openai/gpt-4o-mini", "concurrency": 1}, cases=3)
    plain, halved = 1000 * 0.15 + 10 * 0.6, 400 * 0.15 + 600 * 0.075 + 10 * 0.6
    assert [each.cost * 1e6 for each in found] == pytest.approx([plain, plain, halved])


def test_a_run_through_litellm_outlives_another_and_the_relay(workspace, provider, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "test-key")
    target = {"model": "anthropic/claude-haiku-4-5", "api_base": provider.address}
    other_has_ended = threading.Event()

    async def answer(call):
        while call is provider.calls[0] and not other_has_ended.is_set():
            await asyncio.sleep(0.01)
        return call.prompt

    provider.answer = answer
    suite = write_suite(echo_cases(1), targets={"t": target | {"retries": 0}})
    with ThreadPoolExecutor() as threads:
        slow = threads.submit(workspace.run, suite, target="t", repeats=1)
        wait_until(lambda: provider.calls)
        assert workspace.run(suite, target="t", repeats=1).passed == 1
        other_has_ended.set()
        assert slow.result().passed == 1
    (ended := relay.start())._process.kill()
    wait_until(lambda: ended.has_ended)
    assert workspace.run(suite, target="t", repeats=1).passed == 1


HARMONY = "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant<|channel|>final<|message|>"


@pytest.mark.parametrize(
    ("said", "outcome"),
    [
        ("<think>a</think>\n<think>b</think>q0", "passed"),
        ("[THINK]a[/THINK]q0", "passed"),
        ("<reasoning>a</reasoning> q0", "passed"),
        (f"{HARMONY}q0<|return|>", "passed"),
        ("<|channel|>analysis<|message|>q0", "cut"),
        ("<think>a</think><think>q0", "cut"),
        ("Write <think>q0</think>q0", "failed"),
    ],
)
def test_only_the_final_answer_is_scored(workspace, said, outcome):
    suite = write_recorded_suite(echo_cases(1), {"c0": said}, {"c0": said})
    (sample,) = workspace.samples(workspace.run(suite, target="new").run)
    assert ("cut" if sample.truncated else sample.outcome, sample.output) == (outcome, said)


def test_reasoning_parts_and_a_marker_of_ones_own(workspace, provider):
    parts = [{"type": "reasoning", "text": "Hm. "}, {"type": "text", "text": "q0"}]
    provider.answer = lambda call: Answer(
        raw=json.dumps({"choices": [{"message": {"content": parts}}]})
    )
    assert run_one(workspace, provider.target())[0].outcome == "passed"
    provider.answer = lambda call: "Hm. FINAL: q0"
    (sample,) = run_one(workspace, provider.target(answer_after="FINAL:"))
    assert (sample.outcome, sample.details["reasoning"]) == ("passed", "Hm. ")


@pytest.mark.parametrize(
    ("verdict", "outcome"),
    [
        ("{'reason': 'Fine', 'score': 1}", "passed"),
        ('So: {"score": 0,}', "failed"),
        ("{'score': }", "unscored"),
    ],
)
def test_a_judges_loose_json_is_read(workspace, provider, verdict, outcome):
    provider.answer = lambda call: verdict if call.body["model"] == "judge" else call.prompt
    judged = {"task": {"type": "judge", **provider.target(model="openai/judge")}}
    assert run_one(workspace, provider.target(), scorers=judged)[0].outcome == outcome


def streaming(provider, *events, **paths):
    body = "".join(f"{each}\r\n\r\n" for each in events)
    provider.answer = lambda call: Answer(raw=body, headers={"Content-Type": "text/event-stream"})
    return {"http": {"url": f"{provider.address}/ask", **paths}}


def test_a_streamed_answer_is_joined_and_one_that_breaks_off_is_an_error(workspace, provider):
    events = [": ping", 'data: {"role": "a"}', 'data: {"t": "q"}', 'data:{"t": "0", "n": 4}']
    app = streaming(provider, *events, "data: [DONE]", output="t", output_tokens="n")
    (sample,) = run_one(workspace, app)
    assert (sample.output, sample.output_tokens) == ("q0", 4)
    assert 0 < sample.details["first_token_ms"] <= sample.latency_ms
    assert (
        run_one(workspace, streaming(provider, "data: a", "data:  b\r\ndata: c"))[0].output
        == "a b\nc"
    )
    broken = streaming(provider, *events, "event: error\r\ndata: overloaded", output="t")
    assert "broke off with: overloaded" in run_one(workspace, broken)[0].error
    assert "No event" in run_one(workspace, streaming(provider, *events, output="text"))[0].error


def test_a_coroutine_that_blocks_times_out_and_a_child_process_spoils_no_json():
    Path("bot.py").write_text(
        "import os, time\n"
        "async def blocks(case):\n    os.write(1, b'noise\\n')\n    time.sleep(600)\n"
    )
    suite = write_suite(
        echo_cases(1), targets={"t": {"python": "bot:blocks", "timeout": 0.3, "retries": 0}}
    )
    assert cli_json("run", suite, "-t", "t", "--repeats", 1, command=SLICEWATCH)["errors"] == 1


@pytest.mark.parametrize(("folder", "cosine"), [("static", 0), ("e5-small-own", 0.5)])
def test_a_static_embedder_works_and_an_e5_one_gets_its_prefix(workspace, folder, cosine):
    """Each word is one axis, so the word "query" is half of each of the two texts."""
    import numpy as np
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import StaticEmbedding
    from tokenizers import Tokenizer, models, pre_tokenizers

    words = Tokenizer(models.WordLevel({"q0": 0, "no": 1, "query:": 2}, unk_token="no"))
    words.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    SentenceTransformer(modules=[StaticEmbedding(words, np.eye(3, dtype="float32"))]).save(folder)
    scorers = {"task": {"type": "cosine", "model": folder}}
    suite = write_recorded_suite(echo_cases(1), {"c0": "no"}, {"c0": "no"}, scorers=scorers)
    (sample,) = workspace.samples(workspace.run(suite, target="new").run)
    assert sample.scores["task"] == pytest.approx(cosine, abs=1e-6)


def test_more_threads_than_the_machine_allows_are_refused_before_any_call():
    Path("bot.py").write_text("def ask(case):\n    open('called', 'w').close()\n")
    suite = write_suite(echo_cases(1024), targets={"t": {"python": "bot:ask"}})
    limited = ["sh", "-c", 'ulimit -s 8192; ulimit -v 4000000; exec "$@"', "sh", *SLICEWATCH]
    refused = cli("run", suite, "-t", "t", "--concurrency", 1024, command=limited)
    assert (refused.returncode, Path("called").exists()) == (2, False)
    assert "Lower it" in refused.stderr
