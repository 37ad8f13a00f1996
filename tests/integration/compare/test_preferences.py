import pytest

from slicewatch import compare, judges
from tests.support.files import write_csv
from tests.support.lineup import answer, calls_to, write_lineup
from tests.support.programs import cli, cli_json, public_data


@pytest.mark.parametrize(
    ("judge", "right", "same", "kappa", "state"),
    [("gpt-4", 238, 264, 0.6923, "trusted"), ("chatgpt", 89, 180, -0.0076, "retired")],
)
def test_llmbar_gives_its_published_figures(judge, right, same, kappa, state):
    table = public_data("pairs") / "llmbar.csv"
    cli_json("audit", "import", table, "--name", "llmbar", "--dimension", "preference")
    asked = ("calibrate", judge, "--audit-set", "llmbar")
    found = cli_json(*asked, status=int(state != "trusted"))
    assert (found["accuracy"] * 285, found["consistency"] * 285) == pytest.approx((right, same))
    assert (round(found["kappa"], 4), found["state"]) == (kappa, state)
    assert ("position bias" in " ".join(cli(*asked).stdout.split())) == (state == "retired")


def overall(ranking):
    (found,) = (each for each in ranking.preferences if each.slice == "all")
    return found.wins, found.losses, found.ties, found.unjudged


def test_each_pair_is_judged_in_both_orders_and_a_flip_is_a_tie(workspace, provider):
    suite = write_lineup(provider, cases=60, scorers={})
    fair = workspace.compare(suite, targets=["good", "expert"], judge="fair")
    # good alone answers the 40 easy cases, and expert alone 10 of the 20 hard ones.
    assert (overall(fair), calls_to(provider, "fair")) == ((40, 10, 10, 0), 2 * 50)
    assert fair.headline == "good is the best in preference, at 75.0"
    assert {each.slice: each.win_rate for each in fair.preferences}["level=hard"] == 0.25
    assert fair.judge.state == "uncalibrated"
    biased = workspace.compare(suite, targets=["good", "expert"], judge="biased")
    assert (overall(biased), biased.judge.leanings.first_wins) == ((0, 0, 60, 0), 1)
    assert [each.place for each in biased.entries] == ["best", "best"]


def test_an_unreadable_verdict_or_a_missing_answer_is_no_tie_and_no_win(workspace, provider):
    suite = write_lineup(provider, cases=12, scorers={})
    found = workspace.compare(suite, targets=["shaky", "poor"], judge="fair")
    assert overall(found) == (4, 0, 2, 6)  # poor answers q0 and q10
    provider.answer = lambda call: "Both!" if call.body["model"] == "fair" else answer(call)
    found = workspace.compare(suite, targets=["twin", "expert"], judge="fair")
    assert overall(found) == (0, 0, 2, 10)
    assert "named no winner" in found.judge.problem


def test_people_label_blind_pairs_and_the_judge_is_held_against_them(workspace, provider):
    suite, ctx = write_lineup(provider, cases=150, scorers={}), workspace._context
    found = workspace.compare(suite, targets=["good", "expert"], judge="fair")
    cli_json(
        "audit",
        "draw",
        found.comparison,
        "--name",
        "pairs",
        "--dimension",
        "preference",
        "--size",
        120,
    )
    items = judges.audit_set.load(ctx, "pairs").sheet.items
    easy = [item for item in items if "level=easy" in item.slices]
    assert 0.3 < sum("can't" in item.output for item in easy) / len(easy) < 0.7
    rows = [
        {"id": item.id, "input": item.input, "output_a": item.output, "output_b": item.other}
        | {"rater:a": "b" if "can't" in item.output else "a"}
        for item in items
    ]
    write_csv("labelled.csv", rows)
    cli_json("audit", "import", "labelled.csv", "--name", "done", "--dimension", "preference")
    assert cli_json("calibrate", "fair", "--audit-set", "done")["kappa"] == 1
    assert compare.api.ranking_of(ctx, found.comparison).judge.state == "trusted"
