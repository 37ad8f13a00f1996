import json

import pytest

from slicewatch import SlicewatchError
from slicewatch.judges import api, roster
from tests.support.files import echo_cases, write_csv, write_suite
from tests.support.programs import cli, cli_json
from tests.support.provider import Answer
from tests.support.teachable import Teachable


@pytest.fixture
def judge(provider):
    (found := Teachable(provider)).label(100)
    return found


def calibrated(label, name="set", status=0):
    return cli_json("calibrate", label, "--audit-set", name, status=status)


def test_a_tuned_judge_is_better_on_items_that_it_never_saw(workspace, provider, judge):
    found = judge.tune()
    assert (found["version"], found["is_better"], found["after"]["items"]) == (2, True, 50)
    assert found["before"]["kappa"] < 0.5 < 0.8 < found["after"]["kappa"]
    assert "-Right?" in found["diff"]
    asked = [json.loads(each.prompt) for each in provider.calls]
    shown = {e["input"] for each in asked for e in each.get("mistakes", ())}
    tested = {each["input"]["input"] for each in asked[-100:]}
    assert len(tested) == 50
    assert shown.isdisjoint(tested)
    assert roster.find(workspace._context, "strict").number == 1
    assert calibrated("strict@2")["items"] == 50
    assert "tuned_on" in cli("judges", "use", "strict@2").stdout
    assert roster.find(workspace._context, "strict").number == 2


def test_its_items_count_for_no_descendant_under_any_name(workspace, provider, judge):
    judge.tune()
    rubric = roster.find(workspace._context, "strict@2").spec.rubric
    cli("audit", "import", "audit.csv", "--name", "again", "--dimension", "task")
    settings = provider.target(model="openai/judge", scale="binary")
    copies = {
        "copy": settings | {"rubric": f"Be fair.\n{rubric}"},
        "new": settings | {"rubric": "Ok?"},
    }
    write_suite(
        echo_cases(2), judges=copies | {"strict": settings | {"rubric": "[rude] [guess] [upsell]"}}
    )
    workspace._context.stored("suite.yaml")
    assert [calibrated(each, "again")["items"] for each in ("copy", "strict")] == [50, 50]
    assert calibrated("new", "again", status=1)["items"] == 100


def test_repeated_tries_take_stronger_evidence_and_use_the_held_out_items_up(judge):
    assert [judge.tune()["attempt"] for _ in range(3)] == [1, 2, 3]
    refused = cli("judges", "tune", "strict", "--audit-set", "set")
    assert (refused.returncode, "used up" in refused.stderr) == (2, True)
    judge.label(30, first=100)
    assert judge.tune()["after"]["items"] == 30


def test_a_cap_that_cannot_hold_it_is_refused_before_any_call(provider, judge):
    refused = cli(
        "judges", "tune", "strict", "--audit-set", "set", "--suite", judge.file, "--max-cost", 1
    )
    assert (refused.returncode, provider.calls) == (2, [])


def test_labels_that_are_coin_tosses_teach_nothing(provider):
    (judge := Teachable(provider, coin_toss=True)).label(60)
    assert judge.tune()["is_better"] is False


def test_an_unusable_reply_adds_nothing_and_is_counted(judge):
    judge.rewrite = lambda _: "I would rather not."
    found = judge.tune()
    assert found["unusable_replies"] >= 1
    assert "rather" not in str(found["diff"])


@pytest.mark.parametrize("after", [32, 51, 83])
def test_a_tuning_that_was_stopped_pays_for_nothing_twice(workspace, provider, judge, after):
    answer = provider.answer
    provider.answer = lambda call: (
        answer(call) if len(provider.calls) <= after else Answer(status=401)
    )
    with pytest.raises(SlicewatchError):
        api.tune(workspace._context, "strict", "set", judge.file)
    paid, provider.answer = [str(e.body["messages"]) for e in provider.calls[:after]], answer
    provider.calls.clear()
    assert judge.tune()["attempt"] == 1
    again = [e for e in provider.calls if str(e.body["messages"]) in paid]
    assert again == []


def test_one_rater_with_forty_labels_gets_a_verdict_or_is_served_more(workspace, provider):
    def answer(call):
        if call.body["model"] != "judge":
            return call.prompt
        return json.dumps(
            {"reason": "read", "score": int(json.loads(call.prompt)["answer"][1:]) % 2}
        )

    provider.answer = answer
    judges = {"strict": provider.target(model="openai/judge", scale="binary", rubric="Odd?")}
    scorers = {"task": {"type": "judge", "judge": "strict"}}
    suite = write_suite(
        echo_cases(120), scorers=scorers, judges=judges, targets={"t": provider.target()}
    )
    run = workspace.run(suite, target="t", repeats=1).run
    cli_json(
        "audit",
        "draw",
        run,
        "--name",
        "set",
        "--dimension",
        "task",
        "--size",
        30,
        "--scale",
        "binary",
    )

    def label_all():
        for item in api.sheet(workspace._context, "set").items:
            cli(
                "audit",
                "label",
                "set",
                item.id,
                "--rater",
                "rater-1",
                "--value",
                int(item.output[1:]) % 2,
            )

    label_all()
    assert calibrated("strict", status=3)["labels_needed"] == 10
    assert cli("audit", "more", "set", "--size", 10).stdout.startswith("10 wait")
    label_all()
    found = calibrated("strict")
    assert (found["items"], found["raters"]["kappa"]) == (40, None)
    assert "unknown" in found["reasons"][-1]
    assert len({item.output for item in api.sheet(workspace._context, "set").items}) == 40


@pytest.mark.parametrize(("step", "is_fair"), [(3, True), (5, False)])
def test_imported_labels_correct_each_slice_if_they_are_a_fair_sample(
    workspace, provider, step, is_fair
):
    """The judge fails every fifth answer. People also fail all of kind b."""

    def answer(call):
        if call.body["model"] != "judge":
            return call.prompt
        return json.dumps(
            {"reason": "", "score": int(int(json.loads(call.prompt)["answer"][1:]) % 5 > 0)}
        )

    provider.answer = answer
    cases = [case | {"tag:kind": "ab"[n >= 200]} for n, case in enumerate(echo_cases(300))]
    judges = {"strict": provider.target(model="openai/judge", scale="binary", rubric="Ok?")}
    scorers = {"task": {"type": "judge", "judge": "strict"}}
    suite = write_suite(cases, scorers=scorers, judges=judges, targets={"t": provider.target()})
    run = workspace.run(suite, target="t", repeats=1).run
    rows = [
        {"id": n, "input": f"q{n}", "output": f"q{n}", "rater:a": int(n % 5 > 0 and n < 200)}
        for n in range(0, 300, step)
    ]
    write_csv("labels.csv", rows)
    cli_json(
        "audit", "import", "labels.csv", "--name", "set", "--dimension", "task", "--scale", "binary"
    )
    found = workspace.get_run(run).judges[0].corrected
    assert bool(found) == is_fair
    if found:
        scores = {name: each.value for name, each in found.slices.items()}
        assert scores == pytest.approx({"kind=a": 0.8, "kind=b": 0}, abs=0.02)
        assert "task, corrected" in cli("run", "--resume", run).stdout
