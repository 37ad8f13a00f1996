"""A judge's trust covers only answers like those that it was tried on."""

import csv
from collections import defaultdict
from pathlib import Path
from statistics import fmean

import pytest

from tests.support.files import write_csv, write_recorded_suite
from tests.support.programs import cli, cli_json, public_data
from tests.support.styled import label, write_styled


def draw(release, name="spot", *more):
    words = ("--name", name, "--dimension", "task", "--rater", "ada", *more)
    return cli_json("audit", "draw", release.release, *words)


def again(workspace, release):
    return workspace.gate("suite.yaml", run=release.candidate.run, baseline=release.baseline.run)


def test_a_loss_that_the_judge_hides_is_held_and_then_blocked(workspace, provider):
    held = workspace.gate(write_styled(provider), target="bluffer")
    assert held.headline.startswith("Held: the task judge was never tried on answers of bluffer")
    assert held.headline.endswith(". Labels on 40 cases would tell; the model changed")
    assert f"audit draw {held.release} --name" in " ".join(
        cli("releases", held.release).stdout.split()
    )
    assert draw(held)["items"] == draw(held)["items"] == 80
    assert again(workspace, held).verdict == "hold"
    rows = label("spot")
    assert {key for row in rows for key in row} <= {"id", "input", "output", "rater:ada"}
    blocked = again(workspace, held)
    (check,) = blocked.spot_checks
    assert (blocked.verdict, check.judged) == ("block", pytest.approx(0.1))
    assert check.corrected == pytest.approx(-0.4, abs=0.15)
    workspace.export_receipt(blocked.release, "bundle.zip", bundle=True)
    assert cli_json("receipt", "verify", "bundle.zip")["valid"]
    assert workspace.gate("suite.yaml", target="bluffer").verdict == "block"


def test_an_equal_model_passes_and_is_covered_from_then_on(workspace, provider):
    held = workspace.gate(suite := write_styled(provider), target="equal")
    draw(held)
    label("spot")
    assert again(workspace, held).verdict == "pass"
    usual = provider.answer
    provider.answer = lambda call: usual(call) + "." * (call.body["model"] == "equal")
    later = workspace.gate(suite, target="equal")
    assert (later.verdict, later.spot_checks) == ("pass", ())
    assert cli_json("false-alarms", "tiny")["passed"] == 2


@pytest.mark.parametrize(
    ("settings", "target", "verdict"),
    [
        ({}, "old", "pass"),
        ({}, "wordy", "hold"),
        ({"audited": "old"}, "wordy", "hold"),
        ({"audited": "old"}, "equal", "hold"),
        ({"audited": "openai/equal"}, "equal", "pass"),
        ({"allow_uncalibrated": True}, "equal", "pass"),
    ],
)
def test_which_answers_are_new(workspace, provider, settings, target, verdict):
    suite = write_styled(provider, usual_limits=False, **settings)
    assert workspace.gate(suite, target=target).verdict == verdict


def test_skipping_the_bad_answers_or_a_models_labels_pass_nothing(workspace, provider):
    held = workspace.gate(write_styled(provider), target="bluffer")
    draw(held)
    label("spot", lambda row: 1 if "[right]" in row["output"] else "skip")
    assert "were skipped" in again(workspace, held).reasons[0]
    label("spot", lambda row: 1)
    cli(
        "audit", "import", "labels.csv", "--name", "spot", "--dimension", "task", "--model-labelled"
    )
    assert again(workspace, held).verdict == "hold"


def test_an_unclear_check_asks_for_more_and_keeps_its_labels(workspace, provider):
    held = workspace.gate(write_styled(provider), target="bluffer")
    draw(held)
    cli("audit", "export", "spot", "-o", "first.csv")
    with Path("first.csv").open(encoding="utf-8-sig") as file:
        disliked = sorted({row["input"] for row in csv.DictReader(file)})[:3]
    label("spot", lambda row: int(not (row["input"] in disliked and "Surely" in row["output"])))
    unclear = again(workspace, held)
    assert (unclear.verdict, unclear.spot_checks[0].size) == ("hold", 80)
    grown = draw(unclear)
    assert (grown["items"], grown["labels"]) == (160, {"ada": 80})


def test_with_all_labels_the_difference_on_real_answers_is_peoples(workspace):
    with (public_data("trivia") / "answers.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    rater = next(name for name in rows[0] if name.startswith("rater:"))
    systems = defaultdict(dict)
    for row in rows:
        system, _, question = row["id"].partition("/")
        systems[system][question] = row
    old, new = systems["evigen"], systems["davinci-fewshot-n64"]
    old, new = ({q: side[q] for q in sorted(old.keys() & new.keys())} for side in (old, new))
    # Two systems may give one answer, so each carries its id for the judge and the rater.
    said = {f"{r['id']}: {r['output']}": r for r in (*old.values(), *new.values())}
    write_csv("bem.csv", [{"output": text, "score": r["judge:bem"]} for text, r in said.items()])
    Path("bem.py").write_text(
        "import csv\n"
        "SAID = dict(csv.reader(open('bem.csv', encoding='utf-8')))\n"
        "def score(output, case):\n    return float(SAID[output])\n"
    )
    suite = write_recorded_suite(
        [{"id": q, "q": row["input"], "expected": row["expected"]} for q, row in old.items()],
        *({q: f"{r['id']}: {r['output']}" for q, r in side.items()} for side in (old, new)),
        scorers={"task": {"type": "judge", "judge": "bem"}},
        judges={"bem": {"python": "bem:score", "scale": "binary"}},
        gate={"allow_uncalibrated": True},
    )
    release = workspace.gate(suite, baseline="old", target="new")
    draw(release, "spot", "--size", 301)
    label("spot", lambda row: said[row["output"]][rater])
    (check,) = again(workspace, release).spot_checks
    by_people = fmean(float(new[q][rater]) - float(old[q][rater]) for q in old)
    by_bem = fmean(float(new[q]["judge:bem"]) - float(old[q]["judge:bem"]) for q in old)
    assert check.judged == pytest.approx(by_bem) == pytest.approx(-7 / 295)
    assert check.corrected == pytest.approx(by_people) == pytest.approx(27 / 295)
