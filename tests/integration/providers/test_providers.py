"""Saved providers, their keys and their limits, in all five wire formats."""

import itertools
import json
import os
import stat
import subprocess
from pathlib import Path

import keyring
import pytest

from slicewatch import InputError, RunStopped
from slicewatch.model.environment import KINDS
from slicewatch.store import providers, vault
from tests.support.files import echo_cases, write_suite
from tests.support.programs import SLICEWATCH, cli_json, free_port, running, stored_bytes
from tests.support.provider import Answer, Provider

KEY = "sk-saved-0123456789/abcdef"
every_kind = pytest.mark.parametrize("kind", KINDS)


def suite_on(workspace, provider, kind, cases, task="exact", **target):
    providers.save(workspace._context, "mine", kind, provider.address_for(kind), KEY, concurrency=4)
    targets = {"t": {"model": "mine/small", **target}}
    return write_suite(cases, targets=targets, scorers={"task": task}, gate={"repeats": 1})


@every_kind
def test_errors_of_each_kind_stop_no_other_case(workspace, provider, kind):
    limited = iter([Answer("slow down", 429, {"Retry-After": "1"})])
    script = {
        "q1": lambda: next(limited, "q1"),
        "q2": lambda: Answer(f"broke on {KEY}", 500),
        "q3": lambda: Answer("late", delay=60),
        "q4": lambda: Answer("q4", truncated=True),
        "q5": lambda: f"my key is {KEY}",
    }
    provider.answer = lambda call: script.get(call.prompt, lambda: call.prompt)()
    suite = suite_on(workspace, provider, kind, echo_cases(6), timeout=2, retries=1)
    samples = list(workspace.samples(workspace.run(suite, target="t").run))
    assert [each.outcome for each in samples] == [
        "passed",
        "passed",
        "error",
        "error",
        "failed",
        "failed",
    ]
    assert "broke on [hidden key]" in samples[2].error
    assert "No answer within 2 s" in samples[3].error
    assert (samples[4].truncated, samples[5].output) == (True, "my key is [hidden key]")
    first, second = (call.at for call in provider.calls if call.prompt == "q1")
    assert second - first >= 0.99
    assert {call.protocol for call in provider.calls} - {"listing"} == {KINDS[kind].route}
    assert all(KEY in str(call.headers) and KEY not in call.path for call in provider.calls)
    assert KEY.encode() not in stored_bytes()


@every_kind
def test_a_refused_key_stops_the_run_and_shows_nowhere(workspace, provider, kind, capfd):
    provider.answer = lambda call: Answer(f"invalid key {KEY}", 401)
    with pytest.raises(RunStopped, match='key saved for "mine"') as stopped:
        workspace.run(suite_on(workspace, provider, kind, echo_cases(30)), target="t")
    with pytest.raises(InputError, match=r"HTTP 401.*hidden key.*Check the key") as refused:
        providers.test_connection(workspace._context, "mine")
    assert sum(call.protocol != "listing" for call in provider.calls) <= 4
    assert "invalid key [hidden key]" in next(workspace.samples(stopped.value.run)).error
    assert KEY not in f"{stopped.value} {refused.value} {capfd.readouterr()}"
    assert KEY.encode() not in stored_bytes()


@every_kind
def test_models_are_listed_and_tool_calls_are_scored_as_json(workspace, provider, kind):
    provider.answer = lambda call: Answer("", tool=("refund", {"euros": 30}))
    calls = [[{"name": "refund", "arguments": {"euros": euros}}] for euros in (30.0, 300)]
    cases = [{"q": str(n), "expected": json.dumps(each)} for n, each in enumerate(calls)]
    suite = suite_on(workspace, provider, kind, cases, task={"type": "json", "of": "tool_calls"})
    right, wrong = workspace.samples(workspace.run(suite, target="t").run)
    assert (right.outcome, wrong.outcome, right.details["tool_calls"]) == (
        "passed",
        "failed",
        calls[0],
    )
    assert providers.test_connection(workspace._context, "mine") == ["small"]
    assert KEY in str(provider.calls[-1].headers)


def test_a_server_that_is_not_there_is_named(workspace):
    providers.save(workspace._context, "ollama", address=f"http://127.0.0.1:{free_port()}")
    with pytest.raises(InputError, match="that the server is running"):
        providers.test_connection(workspace._context, "ollama")


def test_the_usual_variables_work_with_nothing_saved(workspace, provider, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", provider.address_for("openai"))
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    run = workspace.run(write_suite(echo_cases(1)), target="openai/gpt-4o-mini", repeats=1)
    assert (run.passed, provider.calls[0].headers["authorization"]) == (1, f"Bearer {KEY}")
    assert run.cost == pytest.approx((7 * 0.15 + 3 * 0.60) / 1e6)


def test_a_key_goes_only_to_the_address_it_was_saved_for(workspace, provider, monkeypatch):
    elsewhere, store = Provider(), workspace._context
    suite = suite_on(
        workspace, provider, "openai-compatible", echo_cases(1), api_base=elsewhere.address + "/v1"
    )
    workspace.run(suite, target="t")
    assert providers.save(store, "mine", concurrency=2).key() == KEY
    assert providers.save(store, "mine", address=elsewhere.address + "/v1").key() is None
    workspace.run(suite, target="mine/small")
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    providers.save(store, "anthropic", address=elsewhere.address)
    with pytest.raises(InputError, match="needs a key"):
        workspace.run(suite, target="anthropic/small")
    elsewhere.close()
    assert [KEY in str(call.headers) for call in elsewhere.calls] == [False, False]
    with pytest.raises(InputError, match="can't be decrypted"):
        vault.unseal(vault.seal(KEY, "http://one"), "http://other")


def test_the_master_key_is_a_private_file_or_the_variable_or_the_keyring(monkeypatch):
    file = Path(os.environ["SLICEWATCH_HOME"]) / "master.key"
    sealed = vault.seal(KEY, "a")
    assert (vault.unseal(sealed, "a"), stat.S_IMODE(file.stat().st_mode)) == (KEY, 0o600)
    assert sealed != vault.seal(KEY, "a")
    file.chmod(0o644)
    with pytest.raises(InputError, match="chmod 600"):
        vault.unseal(sealed, "a")
    master = file.read_text()
    file.unlink()
    with pytest.raises(InputError, match="save the key again"):
        vault.unseal(sealed, "a")
    with monkeypatch.context() as patched:
        patched.setenv("SLICEWATCH_MASTER_KEY", master)
        assert vault.unseal(sealed, "a") == KEY

    kept = {}
    monkeypatch.setattr(keyring, "get_password", lambda *entry: kept.get(entry))
    monkeypatch.setattr(keyring, "set_password", lambda *entry: kept.update({entry[:2]: entry[2]}))
    assert (vault.unseal(vault.seal(KEY, "a"), "a"), len(kept), file.exists()) == (KEY, 1, False)


def test_a_providers_limits_hold_across_processes(workspace, provider):
    provider.answer = lambda call: Answer(call.prompt, delay=0.4)
    add = ["providers", "add", "mine", "--address", provider.address + "/v1", "--key"]
    subprocess.run(
        [*SLICEWATCH, *add, "--concurrency", "2"], input=KEY + "\n", text=True, check=True
    )
    listed = cli_json("providers", "list")["providers"][0]
    assert (listed["name"], listed["key_source"], KEY in str(listed)) == ("mine", "saved", False)
    suite = write_suite(echo_cases(8), gate={"repeats": 1})
    command = [*SLICEWATCH, "run", suite, "--target", "mine/small", "--concurrency", "8"]
    with running(command) as first, running(command) as second:
        assert (first.wait(), second.wait()) == (0, 0)
    assert (provider.most_at_once, len(provider.calls)) == (2, 16)
    assert provider.calls[0].headers["authorization"] == f"Bearer {KEY}"


def test_the_rate_limit_spaces_calls_and_is_not_a_timeout(workspace, provider):
    suite = suite_on(workspace, provider, "openai-compatible", echo_cases(4), timeout=1, retries=0)
    providers.save(workspace._context, "mine", per_minute=60)
    assert workspace.run(suite, target="t").passed == 4
    gaps = [later.at - earlier.at for earlier, later in itertools.pairwise(provider.calls)]
    assert sum(gaps) > 2.5  # three gaps of a second, less the first call's way to the server


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"name": "My/Server"}, "small letters"),
        ({"name": "x", "kind": "olama"}, 'Did you mean "ollama"'),
        ({"name": "x", "address": "localhost:1234"}, "full address"),
        ({"name": "openai", "kind": "gemini"}, "already a provider"),
        ({"name": "x", "key": "two\nlines"}, "line break"),
    ],
)
def test_a_bad_provider_is_refused(workspace, entry, message):
    with pytest.raises(InputError, match=message):
        providers.save(workspace._context, **entry)
    assert not any(each.saved for each in providers.every(workspace._context).values())
