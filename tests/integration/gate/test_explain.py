import random
from pathlib import Path

import pytest

from slicewatch import InputError
from tests.support.files import echo_cases, write_recorded_suite, write_suite
from tests.support.programs import cli_json

CASES = [case | {"tag:k": "ab"[n % 2]} for n, case in enumerate(echo_cases(60))]
IN_A = {case["q"] for case in CASES if case["tag:k"] == "a"}


def effects(found, name="k=a"):
    causes = found["causes"] if isinstance(found, dict) else map(vars, found.causes)
    return {each["input"]: each["effect"] for each in causes if each["slice"] == name}


def two_models(provider, **settings):
    targets = {
        "old": provider.target(model="openai/old"),
        "new": provider.target(model="openai/new", prompt="terse {{q}}"),
    }
    return write_suite(CASES, targets=targets, **settings)


def test_the_prompt_alone_is_at_fault_though_the_model_changed_too(workspace, provider):
    draw = random.Random(0)

    def answer(call):
        question = call.prompt.split()[-1]
        chance = 0.55 if "terse" in call.prompt and question in IN_A else 0.97
        return question if draw.random() < chance else "no"

    provider.answer = answer
    suite = two_models(provider)
    workspace.pin_baseline(suite, target="old", repeats=8)
    release = workspace.gate(suite, target="new").release
    provider.calls.clear()
    planned = cli_json("explain", release, "--estimate")["estimate"]["calls"]
    with pytest.raises(InputError, match="over the cap"):
        workspace.explain(release, max_calls=planned - 1)
    assert provider.calls == []
    found = cli_json("explain", release)
    cell = found["cells"][0]
    drop = cell["candidate"] - cell["baseline"]
    assert sum(effects(found).values()) == pytest.approx(drop)
    assert effects(found)["prompt"] / drop >= 0.9
    assert found["headline"].startswith("The prompt explains")
    # Two combinations of 8 repeats, on the slice that fell and not on all of the total.
    assert len(provider.calls) == planned == 2 * 8 * 30
    assert cli_json("explain", release) == found
    assert len(provider.calls) == planned


def test_a_loss_that_takes_both_inputs_is_shared(workspace, provider):
    def answer(call):
        question = call.prompt.split()[-1]
        both = "terse" in call.prompt and call.body["model"] == "new"
        return "no" if both and question in IN_A else question

    provider.answer = answer
    release = workspace.gate(two_models(provider), baseline="old", target="new")
    assert effects(workspace.explain(release.release, repeats=1)) == {"model": -0.5, "prompt": -0.5}


def test_the_judge_alone_is_at_fault_though_the_model_changed_too(workspace, provider):
    def answer(call):
        if call.body["model"] != "judge":
            return call.prompt.split()[-1]
        harsh = "strictly" in str(call.body) and any(
            f"{q}" in call.prompt.replace('"', " ").split() for q in IN_A
        )
        return f'{{"score": {int(not harsh)}}}'

    def suite(rubric):
        judge = provider.target(model="openai/judge", scale="binary", rubric=rubric)
        scorers = {"task": {"type": "judge", "judge": "j"}}
        gate = {"allow_uncalibrated": True}
        return two_models(provider, judges={"j": judge}, scorers=scorers, gate=gate)

    provider.answer = answer
    workspace.pin_baseline(suite("Is it right?"), target="old", repeats=2)
    release = workspace.gate(suite("Is it strictly right?"), target="new")
    assert release.verdict == "pass"
    found = workspace.explain(release.release, repeats=1)
    assert effects(found) == {"judge": -1, "model": 0, "prompt": 0}


def test_new_hard_cases_are_the_datasets_share(workspace):
    old = {case["id"]: case["q"] for case in CASES}
    new = old | {"c0": "no"} | {f"h{n}": "no" for n in range(10)}
    workspace.pin_baseline(write_recorded_suite(CASES, old, new), target="old")
    harder = CASES + [{"id": f"h{n}", "q": "h", "expected": "h", "tag:k": "a"} for n in range(10)]
    release = workspace.gate(write_recorded_suite(harder, old, new), target="new")
    found = effects(workspace.explain(release.release))
    assert found == pytest.approx({"model": -1 / 30, "dataset": 29 / 40 - 29 / 30})


@pytest.mark.parametrize(
    ("signature", "expected"),
    [("v, retrieval", {"model": 0, "retrieval": -1}), ("v", {"model+retrieval": -1})],
)
def test_retrieval_is_told_apart_only_if_the_function_takes_it(workspace, signature, expected):
    Path("bot.py").write_text(
        "def reply(v, embedder): return v['q'] if embedder == 'good' else 'no'\n"
        + "".join(
            f"def {name}({signature}): return reply(v, "
            + ("retrieval['embedder'])\n" if "," in signature else f"'{embedder}')\n")
            for name, embedder in (("old", "good"), ("new", "bad"))
        )
    )
    targets = {
        name: {"python": f"bot:{name}", "retrieval": {"embedder": embedder}, "deterministic": True}
        for name, embedder in (("old", "good"), ("new", "bad"))
    }
    release = workspace.gate(write_suite(CASES[:20], targets=targets), baseline="old", target="new")
    found = workspace.explain(release.release)
    assert effects(found) == expected
    assert ("The model and retrieval can't be separated." in found.notes) == (len(expected) == 1)
