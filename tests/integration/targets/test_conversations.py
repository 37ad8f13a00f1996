import json
from pathlib import Path

import pytest

from slicewatch import InputError, Suite
from slicewatch.frontends.demo import AGENT
from slicewatch.judges import audit_draw
from tests.support.files import write_suite
from tests.support.programs import cli, public_data
from tests.support.provider import Answer
from tests.support.shop import results_in, write_shop

GOALS = [{"id": f"c{n}", "goal": f"return order {n}", "expected": "heard"} for n in range(4)]
INSTRUCTED = [{"role": "system", "content": "Be a clerk."}]
WRITING = ["book_reservation", "cancel_reservation", "send_certificate"]
WRITING += [f"update_reservation_{each}" for each in ("flights", "baggages", "passengers")]


def said_by(sample):
    return [(turn["role"], turn["content"]) for turn in sample.messages]


def simulated(provider, user, **settings):
    def answer(call):
        return user(call) if call.body["model"] == "user" else "heard"

    provider.answer = answer
    spec = provider.target(model="openai/user", retries=0, price={"input": 9, "output": 9})
    targets = {"t": provider.target(price={"input": 1, "output": 1})}
    return write_suite(
        GOALS, prompt=INSTRUCTED, targets=targets, user=spec | settings, gate={"repeats": 1}
    )


def two_turns(call):
    goal = call.body["messages"][0]["content"].rpartition("\n")[2]
    return [goal, "Yes, do it. [done]", "[done]"][len(call.body["messages"]) // 2 - 1]


def test_the_recorded_airline_agent_gives_the_published_figures(workspace):
    folder = public_data("agent")
    kinds = {
        "tools": {"match": "in_order"},
        "any": {"match": "any_order"},
        "names": {"match": "in_order", "arguments": "ignore"},
        "writes": {"match": "exact", "only": WRITING},
    }
    cases = [json.loads(line) for line in (folder / "cases.jsonl").read_text().splitlines()]
    suite = Suite(
        "airline",
        [case | {"expected": case["expected:tools"]} for case in cases],
        scorers={"task": "recorded"},
        metrics={name: {"type": "tools", **each} for name, each in kinds.items()},
        targets={"t": {"recorded": str(folder / "gpt-4o.jsonl")}},
    )
    run = workspace.run(suite, target="t")
    assert run.cells[0].pass_k == pytest.approx((0.420, 0.273, 0.220, 0.200), abs=5e-4)
    by_changes = [run.value("task", f"changes={each}") for each in ("none", "one", "several")]
    assert by_changes == pytest.approx([0.7125, 0.3, 0.15])
    found = list(workspace.samples(run.run))
    assert [sum(each.passes[name] for each in found) for name in kinds] == [117, 117, 148, 77]
    assert sum(len(t.get("tool_calls") or ()) for each in found for t in each.messages) == 1_164
    assert {each.messages[-1]["role"] for each in found} == {"user", "tool"}


def test_a_simulated_user_pursues_the_goal_and_is_no_part_of_the_targets_figures(
    workspace, provider
):
    run = workspace.run(simulated(provider, two_turns), target="t")
    first = next(workspace.samples(run.run))
    assert said_by(first) == [
        ("system", "Be a clerk."),
        *[("user", "return order 0"), ("assistant", "heard")],
        *[("user", "Yes, do it."), ("assistant", "heard")],
    ]
    assert (first.outcome, first.input_tokens, first.cost) == ("passed", 14, pytest.approx(20e-6))
    assert not any("clerk" in str(c.body) for c in provider.calls if c.body["model"] == "user")


def test_a_user_who_never_ends_is_stopped_at_max_turns(workspace, provider):
    run = workspace.run(simulated(provider, lambda call: "And?", max_turns=3), target="t")
    assert len(next(workspace.samples(run.run)).messages) == 1 + 2 * 3


@pytest.mark.parametrize("failure", [Answer("down", 500), Answer(""), Answer("I", truncated=True)])
def test_the_simulators_failure_is_never_the_targets(workspace, provider, failure):
    workspace.pin_baseline(simulated(provider, two_turns), target="t", repeats=2)
    suite = simulated(
        provider, lambda call: failure if "heard" in str(call.body) else two_turns(call)
    )
    release = workspace.gate(suite, target="t")
    run = workspace.get_run(release.candidate.run)
    assert (release.verdict, run.failed, run.errors, run.unscored) == ("hold", 0, 0, run.samples)
    assert next(workspace.samples(run.run)).reasons["task"].startswith("the user failed")


def test_another_simulator_moves_the_manifest_and_holds_until_a_new_pin(workspace, provider):
    workspace.pin_baseline(suite := simulated(provider, two_turns), target="t", repeats=2)
    workspace.export_baseline(suite, "base.json")
    assert workspace.gate(suite, target="t", baseline="base.json").verdict == "pass"
    simulated(provider, two_turns, max_turns=1)
    for baseline in (None, "base.json"):
        release = workspace.gate(suite, target="t", baseline=baseline)
        assert (release.verdict, release.moved) == ("hold", ("judge",))
        assert "user is not the one that the baseline talked with" in release.headline
    assert workspace.pin_baseline(suite, target="t", repeats=2).reused == 0
    assert workspace.gate(suite, target="t").verdict == "pass"


def test_a_script_is_played_to_a_model_with_tools_and_state_lasts_through_it(workspace, provider):
    def answer(call):
        is_asked = call.body["messages"][-1]["role"] == "user"
        return Answer(None, tool=("find", {"order": 7})) if is_asked else results_in(call)[-1]

    provider.answer = answer
    cases = [{"id": "c0", "q": "one", "later": '["two", "three"]', "expected": '"nth": 3'}]
    suite = write_shop(
        provider.target(), cases, user={"script": "later"}, scorers={"task": "contains"}
    )
    (sample,) = workspace.samples(workspace.run(suite, target="t", repeats=1).run)
    assert [text for role, text in said_by(sample) if role == "user"] == ["one", "two", "three"]
    assert (sample.outcome, len(sample.details["tool_calls"])) == ("passed", 3)


def test_functions_and_apps_are_given_the_conversation(workspace, provider):
    def agent(variables, messages, state):
        state["turns"] = state.get("turns", 0) + 1
        return f"{messages[-1]['content']} {state['turns']}"

    def user(messages, variables):
        return variables["then"] if len(messages) < 3 else None

    provider.answer = lambda call: f"{call.body['last']} {len(call.body['all']) // 2 + 1}"
    body = {"all": "{{conversation}}", "last": "{{last_turn}}", "id": "{{conversation_id}}"}
    app = {"http": {"url": f"{provider.address}/ask", "body": body, "output": "answer.text"}}
    suite = Suite(
        "s",
        [{"q": "first", "then": "second", "expected": "second 2"}],
        prompt="{{q}}",
        scorers={"task": "exact"},
        metrics={"whole": lambda output, case: len(case["messages"]) == 4},
        targets={"function": agent, "app": app},
        user={"python": user},
    )
    for target in ("function", "app"):
        assert workspace.run(suite, target=target, repeats=2).passed == 2
    assert len({call.body["id"] for call in provider.calls}) == 2


def test_a_cases_own_messages_can_be_the_script(workspace, provider):
    turns = [
        {"role": role, "content": role[0] + str(n)}
        for n, role in enumerate(["user", "assistant", "user"])
    ]
    cases = [{"id": "c0", "q": "x", "messages": json.dumps(turns), "expected": "u2"}]
    suite = write_suite(cases, targets={"t": provider.target()}, user={"script": "messages"})
    (sample,) = workspace.samples(workspace.run(suite, target="t", repeats=1).run)
    assert [text for _, text in said_by(sample)] == ["u0", "u0", "u2", "u2"]


@pytest.mark.parametrize(
    ("user", "said"),
    [
        ({"script": "later"}, 'user needs "later"'),
        ({"script": "q"}, '"q" is no script'),
        ({"model": "openai/x"}, 'no "goal" column'),
        ({"model": "openai/x", "python": "a:b"}, "exactly one of"),
    ],
)
def test_a_user_that_cannot_speak_is_refused_before_any_call(workspace, provider, user, said):
    suite = write_suite(
        [{"q": "[1, 2]", "expected": "a"}], targets={"t": provider.target()}, user=user
    )
    with pytest.raises(InputError, match=said):
        workspace.run(suite, target="t")


def test_a_judge_and_a_rater_read_the_whole_transcript_but_not_the_instructions(
    workspace, provider
):
    def answer(call):
        if call.body["model"] == "judge":
            return json.dumps({"reason": "read", "score": int("find 7" in call.prompt)})
        return "done" if results_in(call) else Answer(None, tool=("find", {"order": 7}))

    provider.answer = answer
    suite = write_shop(
        provider.target(),
        prompt=[*INSTRUCTED, {"role": "user", "content": "{{q}}"}],
        judges={"j": provider.target(model="openai/judge", scale="binary", rubric="Did it look?")},
        scorers={"task": {"type": "judge", "judge": "j"}},
    )
    run = workspace.run(suite, target="t", repeats=3)
    (asked,) = (call for call in provider.calls if call.body["model"] == "judge")
    assert (run.passed, "clerk" in asked.prompt) == (3, False)
    (item,) = audit_draw.draw(workspace._context, run.run, "set", "task").sheet.items
    assert [turn["role"] for turn in item.messages] == ["user", "assistant", "tool", "assistant"]
    assert "latency_ms" not in str(item.messages)


def test_a_skipped_call_behind_the_same_words_blocks_and_the_report_marks_it(workspace):
    done = cli("gate", AGENT, "--baseline", "v1", "-t", "v2", "--html", "report.html")
    assert "tools fell 100 points on intent=cancel" in done.stdout
    (release,) = workspace.releases()
    assert {c.status for c in release.cells if c.dimension == "task"} == {"ok"}
    assert release.examples[0].baseline_output == release.examples[0].candidate_output
    assert "They part here: Baseline calls refund." in Path("report.html").read_text()
