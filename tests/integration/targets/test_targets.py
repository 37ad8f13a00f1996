import csv
import json
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest

from slicewatch import InputError, RunStopped
from tests.support.files import echo_cases, write_csv, write_recorded_suite, write_suite
from tests.support.programs import SLICEWATCH, cli, cli_json, public_data
from tests.support.provider import Answer


def python_suite(source, cases=None, **target):
    Path("bot.py").write_text(source)
    targets = {"t": {"python": "bot:answer", "retries": 0, **target}}
    return write_suite(cases or echo_cases(1), targets=targets, gate={"repeats": 1})


def first_sample(workspace, suite, target="t"):
    return next(workspace.samples(workspace.run(suite, target=target).run))


@pytest.mark.parametrize("keyword", ["def", "async def"])
def test_a_function_gets_variables_and_context_but_not_the_answer(workspace, keyword):
    source = (
        f"{keyword} answer(v):\n    return {{'output': str(sorted(v.items())), 'context': 'doc'}}"
    )
    sample = first_sample(workspace, python_suite(source, echo_cases(1, context='["a", "b"]')))
    assert sample.output == str([("context", "a\n\nb"), ("q", "q0")])
    assert sample.context == ("doc",)


@pytest.mark.parametrize(
    ("body", "error"),
    [
        ("return 1 / 0", "ZeroDivisionError: division by zero (bot.py, line 2)"),
        ("return None", "returned NoneType. Return text"),
        ("raise SystemExit(0)", "SystemExit"),
        ("raise ValueError(__import__('os').environ['A_TOKEN'])", "ValueError: [hidden key]"),
    ],
)
def test_a_function_that_fails_gives_an_error_sample(workspace, monkeypatch, body, error):
    monkeypatch.setenv("A_TOKEN", "secret-0123456789")
    sample = first_sample(workspace, python_suite(f"def answer(v):\n    {body}"))
    assert sample.outcome == "error"
    assert error in sample.error


def test_an_async_function_that_is_cancelled_inside_gives_an_error_sample(workspace):
    source = "import asyncio\nasync def answer(v):\n    raise asyncio.CancelledError"
    assert "CancelledError" in first_sample(workspace, python_suite(source)).error


def test_a_function_that_prints_and_hangs_spoils_neither_json_nor_exit():
    source = "import time\nprint('loading')\ndef answer(v):\n    print('hi')\n    time.sleep(9999)"
    assert (
        cli_json("run", python_suite(source, timeout=0.2), "--target", "t", command=SLICEWATCH)[
            "errors"
        ]
        == 1
    )


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("def answers(v): ...", 'no function "answer". Did you mean "answers"'),
        ("def answer(v:", "bot.py, line 1"),
        ("import not_installed", "No module named 'not_installed'"),
    ],
)
def test_code_that_cannot_be_loaded_is_refused_before_a_run_exists(workspace, source, message):
    with pytest.raises(InputError, match=message):
        workspace.run(python_suite(source), target="t")
    assert not workspace.path.exists()


def test_an_edited_helper_module_moves_the_hash_and_is_used(workspace):
    suite = python_suite("from words import WORD\ndef answer(v):\n    return WORD")
    runs = []
    for word in ("q0", "q1"):
        Path("words.py").write_text(f"WORD = '{word}'")
        runs.append(workspace.run(suite, target="t"))
    assert [run.passed for run in runs] == [1, 0]
    assert runs[1].manifest.moved_since(runs[0].manifest) == ["model"]


def test_a_run_is_not_resumed_with_other_code(workspace):
    source = (
        "import asyncio, slicewatch\nasync def answer(v):\n    workspace = slicewatch.Workspace()\n"
        "    workspace.cancel(workspace.runs()[0].run)\n    await asyncio.sleep(600)"
    )
    with pytest.raises(RunStopped) as stopped:
        workspace.run(python_suite(source), target="t")
    python_suite("def answer(v): return 'other'")
    with pytest.raises(InputError, match=r"model of .t. changed since"):
        workspace.resume(stopped.value.run)


def test_recorded_rows_are_repeats_and_gaps_are_errors(workspace):
    rows = [
        {"id": "c0", "output": "q0", "latency_ms": "300"},
        {"id": "c1", "output": "", "error": "timed out"},
        {"id": "c0", "output": "no", "latency_ms": "4,5"},
        {"id": "stranger", "output": "x"},
    ]
    run = workspace.run(write_recorded_suite(echo_cases(3), rows, rows), target="new")
    found = [(s.case, s.outcome, s.latency_ms, s.error) for s in workspace.samples(run.run)]
    assert found == [
        ("c0", "passed", 300, None),
        ("c0", "failed", 4.5, None),
        ("c1", "error", None, "timed out"),
        ("c2", "error", None, "new.csv has no row for this case. Add one with its id."),
    ]


def test_recorded_content_is_the_model_whatever_the_file_and_order(workspace):
    rows = [{"id": "c0", "output": "a"}, {"id": "c1", "output": "b"}]
    suite = write_recorded_suite(echo_cases(2), rows, rows[::-1])
    assert workspace.gate(suite, baseline="old", target="new").moved == ()


@pytest.mark.parametrize(
    ("rows", "scorer", "message"),
    [
        (
            [{"id": "c0", "answer": "x"}],
            "exact",
            'there is no "output" column. Columns: id, answer',
        ),
        ([{"id": "0", "output": "x"}], "exact", "none of its ids"),
        ([{"id": "c0", "output": "x"}], "recorded", 'no "score:task" column'),
        ([{"id": "c0", "output": "x", "score:task": "9"}], "recorded", "row 2: score:task is .9."),
    ],
)
def test_a_bad_recorded_file_is_refused(workspace, rows, scorer, message):
    suite = write_recorded_suite(echo_cases(1), rows, rows, scorers={"task": scorer})
    with pytest.raises(InputError, match=message):
        workspace.run(suite, target="new")


@pytest.mark.parametrize("name", ["anthropic", "gemini", "ollama"])
def test_other_providers_go_through_litellm_in_their_own_format(
    workspace, provider, monkeypatch, name
):
    def chats():
        return [call for call in provider.calls if call.protocol != "listing"]

    monkeypatch.setenv(f"{name.upper()}_API_KEY", "key-0123456789")
    limited = Answer("slow down", 429, {"Retry-After": "1"})
    provider.answer = lambda call: limited if chats() == [call] else Answer(call.prompt, delay=0.1)
    prompt = [{"role": "system", "content": "Be brief"}, {"role": "user", "content": "{{q}}"}]
    targets = {"t": {"model": f"{name}/{name}-9-pro", "api_base": provider.address}}
    suite = write_suite(echo_cases(1), prompt=prompt, targets=targets, gate={"repeats": 1})
    sample = first_sample(workspace, suite)
    assert (sample.outcome, sample.input_tokens, sample.output_tokens) == ("passed", 7, 3)
    assert sample.prompt == [prompt[0], {"role": "user", "content": "q0"}]
    assert sample.latency_ms >= 100
    first, second = chats()
    assert (second.protocol, provider.strays) == (name, [])
    assert second.at - first.at >= 0.99
    assert "Be brief" in json.dumps(second.body)
    assert "temperature" not in json.dumps(second.body)


def http_suite(provider, cases=None, **changes):
    http = {"url": f"{provider.address}/ask?q={{{{q}}}}", "body": {"q": "{{q}}", "k": 2}}
    http |= {"output": "answer.text", "context": "sources.text"} | changes
    targets = {"t": {"http": http, "api_key_env": "APP_KEY", "key_header": "X-Key"}}
    return write_suite(cases or echo_cases(1), targets=targets, gate={"repeats": 1})


def test_an_http_app_gets_values_as_text_and_its_context_is_kept(workspace, provider, monkeypatch):
    monkeypatch.setenv("APP_KEY", "key-0123456789")
    tricky = 'a", "admin": true & b=/{{q}}'
    sample = first_sample(workspace, http_suite(provider, [{"q": tricky, "expected": tricky}]))
    (call,) = provider.calls
    assert (call.body, call.headers["x-key"]) == ({"q": tricky, "k": 2}, "key-0123456789")
    assert parse_qs(urlsplit(call.path).query) == {"q": [tricky]}
    assert (sample.outcome, sample.context) == ("passed", ("doc",))
    wrong_path = first_sample(workspace, http_suite(provider, output="answer.txt"))
    assert 'no "answer.txt". Correct "output"' in wrong_path.error


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"url": "http://{{q}}/ask"}, "host holds no"),
        ({"headers": {"Authorization": "Bearer x"}}, "a key is never stored"),
        ({"body": {"q": "{{tone}}"}}, 'no "tone" column'),
        ({}, "APP_KEY is not set"),
    ],
)
def test_a_bad_http_target_is_refused_before_any_call(workspace, provider, changes, message):
    with pytest.raises(InputError, match=message):
        workspace.run(http_suite(provider, **changes), target="t")
    assert provider.calls == []


def test_an_unknown_provider_is_refused(workspace):
    suite = write_suite(echo_cases(1), targets={"t": {"model": "antropic/x"}})
    with pytest.raises(InputError, match='Did you mean "anthropic"'):
        workspace.run(suite, target="t")


@pytest.mark.xdist_group("ollama")
@pytest.mark.parametrize(("route", "path"), [("ollama", ""), ("openai", "/v1")])
def test_ten_primes_on_a_real_ollama(ollama, route, path):
    with (public_data("primes") / "cases.csv").open(newline="") as file:
        write_csv("cases.csv", list(csv.DictReader(file))[495:505])
    assert cli("providers", "add", "ollama", "--address", ollama).returncode == 0
    assert cli_json("providers", "test", "ollama")["models"] == ["smol:latest"]
    target = {
        "model": f"{route}/smol",
        "api_base": ollama + path,
        "max_tokens": 12,
        "concurrency": 1,
    }
    scorers = {"task": {"type": "contains", "ignore_case": True}}
    suite = write_suite("cases.csv", prompt="{{question}}", scorers=scorers, targets={"t": target})
    run = cli_json("run", suite, "--target", "t", "--repeats", "1")
    assert (run["samples"], run["passed"] + run["failed"], run["errors"]) == (10, 10, 0)
    samples = cli_json("samples", run["run"])["samples"]
    assert any(sample["output"].strip() for sample in samples)
    for sample in samples:
        assert sample["latency_ms"] > 0
        assert sample["input_tokens"] > 10
        assert 0 < sample["output_tokens"] <= 12


def test_a_function_may_return_its_transcript(workspace):
    Path("bot.py").write_text(
        "def answer(v):\n  return {'messages': [{'role': 'tool', 'content': 'looked'}, "
        "{'role': 'assistant', 'content': v['q']}]}"
    )
    suite = write_suite(echo_cases(1), targets={"t": {"python": "bot:answer"}})
    (sample,) = workspace.samples(workspace.run(suite, target="t", repeats=1).run)
    assert (sample.output, sample.outcome) == ("q0", "passed")
    assert [turn["content"] for turn in sample.to_dict()["messages"]] == ["q0", "looked", "q0"]
