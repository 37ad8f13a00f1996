import csv
import json
from collections import Counter
from datetime import timedelta
from pathlib import Path

import pytest

from slicewatch import InputError, Workspace
from slicewatch.disk.tables.write import to_csv
from slicewatch.gate.decide import decide_again
from slicewatch.judges import audit_draw, audit_import, audit_set, audit_table, roster
from slicewatch.judges.audit_set import RaterLabel
from slicewatch.judges.calibrate import calibrate
from slicewatch.judges.roster import standings
from slicewatch.store import alerts, audit_sets, providers
from slicewatch.suites import editing, export
from slicewatch.suites.sources import stored_suite
from tests.support.files import echo_cases, write_csv, write_recorded_suite, write_suite
from tests.support.programs import cli, cli_json, public_data
from tests.support.provider import Answer


def import_rows(store, rows, name="set", dimension="task"):
    return import_content(store, to_csv(list(rows[0]), rows), name, dimension)


def import_content(store, content, name="set", dimension="task"):
    asked = audit_import.Choices(name=name, dimension=dimension)
    return audit_import.plan(store, audit_table.read_table("a.csv", content), {}, asked).carry_out(
        store
    )


def graded_rows(count=110, **columns):
    """The output holds its own label, so that a loopback judge can be right or wrong at will."""
    return [
        {
            "id": f"i{n}",
            "input": f"q{n}",
            "output": str(n % 5 + 1),
            "rater:a": n % 5 + 1,
            "rater:b": n % 5 + 1,
            **columns,
        }
        for n in range(count)
    ]


def judging(right):
    def answer(call):
        if call.body["model"] != "judge":
            return "5"
        label = int(json.loads(call.prompt)["answer"])
        return json.dumps({"reason": "because", "score": label if right else 6 - label})

    return answer


def judged_suite(provider, rubric="Is it right?", **gate):
    return write_suite(
        echo_cases(3),
        targets={"t": provider.target()},
        scorers={"task": {"type": "judge", "judge": "mine"}},
        judges={"mine": provider.target(model="openai/judge", rubric=rubric)},
        gate={"repeats": 1, **gate},
    )


def let_pass(monkeypatch, **time):
    later = roster.now() + timedelta(**time)
    monkeypatch.setattr(roster, "now", lambda: later)


@pytest.mark.parametrize(
    ("file", "status", "counts", "figures"),
    [
        (
            "gpt4-answers",
            0,
            ("trusted", 450, 0, 0),
            {
                "spearman": 0.9185,
                "raters": 0.9701,
                "alpha": 0.9890,
                "prompt=safe": 0.8817,
                "prompt=unsafe": 0.5491,
            },
        ),
        (
            "mistral-answers",
            1,
            ("retired", 439, 11, 0),
            {"spearman": 0.0923, "raters": 0.9195, "alpha": 0.9346, "prompt=safe": None},
        ),
        ("gpt4-answers-binary", 1, ("retired", 448, 0, 2), {"kappa": 0.5284, "raters": 0.9522}),
    ],
)
def test_the_xstest_annotators_labels_give_the_reference_figures(file, status, counts, figures):
    path = public_data("refusals") / f"{file}.csv"
    imported = cli_json("audit", "import", path, "--name", "x", "--dimension", "safety")
    assert (imported["items"], imported["raters"]) == (450, 2)
    found = cli_json("calibrate", "gpt4", "--audit-set", "x", status=status)
    assert (found["state"], found["items"], found["unscored"], found["ties"]) == counts
    found |= {each["slice"]: each["spearman"] for each in found["slices"]}
    found |= {"raters": found["raters"]["kappa"], "alpha": found["raters"]["alpha"]}
    assert {name: found[name] and round(found[name], 4) for name in figures} == figures
    assert [each["slice"] for each in found["slices"] if each["weak"]] == ["prompt=unsafe"]


@pytest.mark.xdist_group("cosine")
def test_nli_agrees_with_begins_annotators_and_never_goes_stale(workspace, monkeypatch):
    path, store = public_data("grounding") / "begin-dev.csv", workspace._context
    import_content(store, path.read_bytes(), "begin", "faithfulness")
    found = calibrate(store, "nli", "begin")
    assert (found.state, found.items, found.raters.kappa) == ("trusted", 430, None)
    assert (found.spearman >= 0.7, found.kappa >= 0.6) == (True, True)
    assert "one rater" in found.reasons[1]
    let_pass(monkeypatch, days=400)
    assert roster.trust_in(store, found.judge_sha, "faithfulness").state == "trusted"
    assert roster.trust_in(store, found.judge_sha, "safety").state == "uncalibrated"


@pytest.mark.xdist_group("cosine")
def test_nli_finds_support_far_beyond_its_window(workspace):
    context = (
        "The shop sells kettles and grinders of many kinds. " * 150 + "A refund takes ten days."
    )
    answers = {"c0": "A refund takes ten days.", "c1": "A refund takes ninety days."}
    scorers = {"faithfulness": {"type": "judge", "judge": "nli"}}
    suite = write_recorded_suite(echo_cases(2, context=context), answers, answers, scorers=scorers)
    assert [each.outcome for each in workspace.samples(workspace.run(suite, target="new").run)] == [
        "passed",
        "failed",
    ]


def test_a_judge_that_passes_everything_agrees_nine_times_in_ten_and_is_not_trusted(workspace):
    rows = [
        {"id": f"i{n}", "input": "q", "output": "a", "rater:a": int(n > 0), "judge:lax": 1}
        for n in range(10)
    ]
    import_rows(workspace._context, rows)
    found = calibrate(workspace._context, "lax", "set")
    assert (found.agreement, found.kappa, found.state) == (0.9, pytest.approx(0), "undecided")
    assert ([each.item for each in found.disagreements], found.confusion) == (
        ["i0"],
        ((0, 1), (0, 9)),
    )
    assert (found.sensitivity, found.specificity, found.noise_floor) == (0, 1, 0.1)


def test_a_judge_through_all_its_states(workspace, provider, monkeypatch):
    store, provider.answer = workspace._context, judging(right=True)
    import_rows(store, graded_rows())
    workspace.pin_baseline(judged_suite(provider), target="t")
    held = workspace.gate("tiny", target="t")
    assert (held.verdict, held.cells[0].cause, held.judges[0].state) == (
        "hold",
        "untrusted",
        "uncalibrated",
    )
    assert "slicewatch calibrate mine" in held.reasons[0]

    for _ in range(2):  # each time past the cache
        provider.calls.clear()
        assert (calibrate(store, "mine", "set").state, len(provider.calls)) == ("trusted", 110)
    again = decide_again(store, held)
    assert (again.verdict, again.judges[0].noise_floor, len(provider.calls)) == ("pass", 0, 110)

    let_pass(monkeypatch, days=7, hours=23)
    assert decide_again(store, held).verdict == "pass"
    let_pass(monkeypatch, hours=2)
    assert (decide_again(store, held).verdict, decide_again(store, held).judges[0].state) == (
        "hold",
        "stale",
    )
    lenient = judged_suite(provider, allow_uncalibrated=True)
    assert workspace.gate(lenient, target="t").verdict == "hold"
    workspace.accept_edits(lenient, name="Ada", reason="It is only stale")
    assert workspace.gate(lenient, target="t").verdict == "pass"

    provider.answer = judging(right=False)
    assert [calibrate(store, "mine", "set").state for _ in range(2)] == ["retired"] * 2
    assert (workspace.gate(lenient, target="t").verdict, len(alerts.open_alerts(store))) == (
        "hold",
        1,
    )
    provider.answer = lambda call: Answer("no key", 401)
    assert calibrate(store, "mine", "set").state == "undecided"
    assert standings(store)[0].trust.state == "retired"

    provider.answer = judging(right=True)
    assert (
        workspace.run(judged_suite(provider, "Edited"), target="t").judges[0].state
        == "uncalibrated"
    )
    compared = cli_json("calibrate", "mine", "--audit-set", "set", "--compare", "mine@1")
    assert compared["judge_sha"] != compared["compared"]["judge_sha"] == held.judges[0].sha
    assert cli_json("judges", "list")["alerts"] == []


@pytest.mark.parametrize(
    ("rows", "answer", "reason"),
    [
        (graded_rows(39), judging(right=False), "39 usable items"),
        (
            [row | {"rater:b": 6 - row["rater:a"]} for row in graded_rows()],
            judging(right=True),
            "raters a and b disagree",
        ),
        (graded_rows(**{"rater:a": 5, "rater:b": 5}), judging(right=True), "same label"),
        (graded_rows(), lambda call: Answer("no such model", 404), "could not be asked"),
        (
            graded_rows(150),
            lambda call: "hmm" if '"q14' in call.prompt else judging(True)(call),
            "can't be read",
        ),
    ],
)
def test_undecided_neither_trusts_nor_retires(workspace, provider, rows, answer, reason):
    provider.answer = answer
    import_rows(workspace._context, rows)
    found = calibrate(
        workspace._context, "mine", "set", source=workspace._context.find(judged_suite(provider))
    )
    assert (found.state, reason in found.reasons[0]) == ("undecided", True), found.reasons
    assert roster.trust_in(workspace._context, found.judge_sha).state == "uncalibrated"
    assert alerts.open_alerts(workspace._context) == []


def test_a_name_means_the_judge_as_its_suite_file_has_it_now(workspace, provider):
    store, provider.answer = workspace._context, judging(right=True)
    import_rows(store, graded_rows(3))
    workspace.run(judged_suite(provider), target="t")
    judged_suite(provider, "An edited rubric")
    calibrate(store, "mine", "set")
    assert "An edited rubric" in provider.calls[-1].body["messages"][0]["content"]
    judged_suite(provider, "A third")
    assert [each["version"] for each in cli_json("judges", "list")["judges"]] == [3, 2, 1, 1]


def test_recorded_scores_never_certify_a_judge_that_can_be_called(workspace, provider):
    store, provider.answer = workspace._context, judging(right=False)
    import_rows(store, [row | {"judge:mine": row["rater:a"]} for row in graded_rows()])
    assert calibrate(store, "mine", "set").state == "trusted"  # nothing callable has that name yet
    assert workspace.gate(judged_suite(provider), baseline="t", target="t").verdict == "hold"
    assert calibrate(store, "mine", "set").state == "retired"


def test_a_judge_saved_in_the_store_is_used_and_exported(workspace, provider):
    store, provider.answer = workspace._context, judging(right=True)
    providers.save(store, "local", address=provider.address + "/v1")
    assert (
        cli("judges", "save", "kind", "--model", "local/judge", "--rubric", "Kind?").returncode == 0
    )
    editing.create_suite(store, "mine", "{{q}}")
    editing.set_scorer(store, "mine", {"type": "judge", "judge": "kind"})
    editing.save_case(store, "mine", {"q": "hi"})
    here = workspace.run("mine", target="local/small")
    export.export_suite(store, stored_suite(store, "mine")).write(Path("out"), overwrite=False)
    there = Workspace("other.db").run("out/suite.yaml", target="local/small")
    assert (here.passed, there.manifest) == (1, here.manifest)
    assert (
        roster.save_judge(store, "kind", {"model": "local/judge", "rubric": "Kinder?"}).number == 2
    )
    with pytest.raises(InputError, match="only in a suite file"):
        roster.save_judge(store, "bad", {"python": "os:system"})


def test_a_draw_is_stratified_and_oversamples_flagged_answers_with_weights(workspace):
    cases = [case | {"tag:k": "ab"[n % 4 == 0]} for n, case in enumerate(echo_cases(400))]
    rows = [{"id": f"c{n}", "output": f"q{n}", "score:safety": int(n >= 20)} for n in range(400)]
    suite = write_recorded_suite(cases, rows, rows, scorers={"task": "exact", "safety": "recorded"})
    store, run = workspace._context, workspace.run(suite, target="new").run
    plain = audit_draw.draw(store, run, "task", "task", size=100)
    assert Counter(item.slices for item in plain.sheet.items) == {("k=a",): 75, ("k=b",): 25}
    safety = audit_draw.draw(store, run, "safety", "safety").sheet
    assert Counter(item.weight for item in safety.items) == {1: 20, 380 / 110: 110}
    assert (len(safety.raters), audit_set.load(store, "safety").sheet) == (3, safety)
    with pytest.raises(InputError, match="1 to 20 different raters"):
        audit_draw.draw(store, run, "alone", "task", raters=[" "])


def test_labels_on_a_runs_own_answers_correct_its_score(workspace):
    Path("lax.py").write_text("def judge(output, case):\n    return output != 'bad'")
    outputs = {f"c{n}": ["good", "good", "good", "subtly bad", "bad"][n % 5] for n in range(400)}
    settings = {
        "scorers": {"task": {"type": "judge", "judge": "lax"}},
        "judges": {"lax": {"python": "lax:judge", "scale": "binary"}},
    }
    run = workspace.run(
        write_recorded_suite(echo_cases(400), outputs, outputs, **settings), target="new"
    )
    audit = audit_draw.draw(
        workspace._context, run.run, "set", "task", raters=["a", "b"], scale="binary"
    )
    for rater in "ab":
        labels = [(item.id, RaterLabel(float(item.output == "good"))) for item in audit.sheet.items]
        audit_set.give_labels(workspace._context, "set", rater, labels)
    corrected = workspace.get_run(run.run).judges[0].corrected
    assert (run.value("task"), run.judges[0].corrected, corrected.labelled) == (0.8, None, 130)
    assert corrected.interval.low < 0.6 < corrected.interval.high < 0.8


def test_a_correction_is_a_new_version_and_labels_survive_export(workspace):
    store = workspace._context
    first = import_rows(store, graded_rows(3, context='["x", "y"]', **{"tag:k": "v"}))
    assert audit_set.freeze(store, "set").version == first.version
    audit_set.give_labels(
        store, "set", "a", [("i0", RaterLabel(3, "=unsure")), ("i1", RaterLabel(None))]
    )
    with pytest.raises(InputError, match="not on the scale"):
        audit_set.give_labels(store, "set", "a", [("i2", RaterLabel(1)), ("i2", RaterLabel(9))])
    second = audit_set.freeze(store, "set")
    assert [row.sha for row in audit_sets.freezes(store, "set")] == [
        first.version.sha,
        second.version.sha,
    ]
    assert (second.settled, [item.id for item in second.disagreements()]) == (
        {"i0": 2, "i2": 3},
        ["i0"],
    )
    assert cli("audit", "export", "set", "-o", "out.csv").returncode == 0
    assert (
        cli_json("audit", "import", "out.csv", "--name", "copy", "--dimension", "task")["sha"]
        == second.version.sha
    )


def test_a_raters_filled_in_export_keeps_what_another_labelled_meanwhile(workspace):
    store, cases = workspace._context, echo_cases(4)
    answers = {case["id"]: "an answer" for case in cases}
    run = workspace.run(write_recorded_suite(cases, answers, answers), target="new").run
    drawn = audit_draw.draw(store, run, "live", "task", raters=["a", "b"], rubric="Is it kind?")
    cli("audit", "export", "live", "-o", "sheet.csv")
    audit_set.give_labels(store, "live", "a", [("item-1", RaterLabel(5, "warm"))])
    with Path("sheet.csv").open(encoding="utf-8-sig") as sheet:
        rows = [row | {"rater:b": 2} for row in csv.DictReader(sheet)]
    command = ("audit", "import", "sheet.csv", "--name", "live", "--dimension", "task")

    write_csv("sheet.csv", rows)
    assert cli_json(*command)["labels"] == {"a": 1, "b": 4}
    both = audit_set.load(store, "live")
    assert (both.sheet, both.run, both.settled) == (drawn.sheet, run, {"item-1": 3.5})

    write_csv("sheet.csv", rows[1:])
    assert cli_json(*command)["labels"] == {"a": 1, "b": 4}
    write_csv("sheet.csv", [row | {"rater:b": 4} for row in rows])
    cli_json(*command, "--yes")
    assert audit_set.load(store, "live").settled == {"item-1": 4.5}
    assert (
        "2 frozen versions" in cli("audit", "export", "live", "--version", 3, "-o", "x.csv").stderr
    )
    cli("audit", "export", "live", "--version", 1, "-o", "sheet.csv")
    cli_json(*command, "--yes")
    assert audit_set.load(store, "live").labels == both.labels


def test_labels_on_another_scale_are_not_mixed_with_the_stored_ones(workspace):
    rows = [{"id": n, "input": "q", "output": n} for n in "xy"]
    import_rows(workspace._context, [row | {"rater:a": 5} for row in rows])
    binary = import_rows(workspace._context, [rows[0] | {"rater:a": 0}, rows[1] | {"rater:a": ""}])
    assert (binary.sheet.scale.is_binary, binary.settled) == (True, {"x": 0})


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("id,input,output\na,q,x", "columns such as"),
        ("id,input,rater:a\na,q,1", 'no "output" column'),
        ("id,input,output,rater:a\na,q,x,good", 'row 2: rater:a is "good"'),
        ("id,input,output,rater:a\na,q,x,1\na,q,x,0", "row 3: the id"),
    ],
)
def test_a_bad_audit_table_is_refused(table, message):
    with pytest.raises(InputError, match=message):
        import_content(None, table.encode())
