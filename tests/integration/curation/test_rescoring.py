import json

from tests.support.files import echo_cases, write_suite
from tests.support.programs import cli, cli_json
from tests.support.provider import Answer

SAID = {"q0": "q0", "q1": "It is q1.", "q2": "no", "q3": Answer("down", 400)}


def test_another_scorer_flips_cases_with_no_call_and_errors_stay_errors(workspace, provider):
    provider.answer = lambda call: SAID[call.prompt]
    suite = write_suite(echo_cases(4), targets={"t": provider.target()})
    run = workspace.run(suite, target="t", repeats=2)
    provider.calls.clear()
    tried = cli_json("rescore", run.run, "--scorer", "contains")
    assert tried["flips"] == [{"case": "c1", "dimension": "task", "before": 0, "after": 1}]
    assert [tried[name] for name in ("passed", "failed", "errors", "status")] == [
        4,
        2,
        2,
        "finished",
    ]
    assert [
        name for name, sha in tried["manifest"].items() if sha != run.to_dict()["manifest"][name]
    ] == ["judge"]
    assert cli_json("rescore", run.run)["flips"] == []

    cases = echo_cases(4)
    cases[2]["expected"], cases[0]["q"] = "no", "reworded"
    write_suite(cases, targets={})
    mended = cli_json("rescore", run.run)
    assert ([each["case"] for each in mended["flips"]], mended["samples"]) == (["c2"], 6)
    assert (provider.calls, workspace.runs(), workspace.get_run(run.run).passed) == ([], [run], 2)
    assert cli("baseline", "pin", suite, "--run", tried["run"]).returncode == 2


def test_a_rubric_is_tried_without_becoming_the_judges(workspace, provider):
    def answer(call):
        if call.body["model"] != "judge":
            return call.prompt
        is_strict = "Be strict" in call.body["messages"][0]["content"]
        return (
            "Hmm."
            if is_strict and "q1" in call.prompt
            else json.dumps({"score": 1 if is_strict else 5})
        )

    provider.answer = answer
    suite = write_suite(
        echo_cases(2),
        targets={"t": provider.target()},
        scorers={"task": {"type": "judge", "judge": "j"}},
        judges={"j": provider.target(model="openai/judge", rubric="Is it right?")},
    )
    run, before = workspace.run(suite, target="t", repeats=1).run, cli_json("judges", "list")
    said = cli("rescore", run, "--rubric", "Be strict.").stdout
    assert "2 cases would flip: 1 pass less and 1 lose their score. c0, c1" in said
    assert cli_json("judges", "list") == before
