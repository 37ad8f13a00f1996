"""A page acts on what it showed, and no figure says more than is known."""

import csv
import io
import random
from datetime import UTC, datetime
from pathlib import Path

import pytest

from slicewatch import (
    InputError,
    compare,
    curation,
    gate,
    jobs,
    judges,
    monitoring,
    reports,
    runs,
    store,
    suites,
    traces,
)
from slicewatch.compare.api import ComparisonRequest
from slicewatch.disk.tables.table import Layout
from slicewatch.judges.audit_import import Choices
from slicewatch.judges.audit_set import RaterLabel
from slicewatch.reports.transcripts import paired_steps
from slicewatch.runs.browse import prompt_of
from slicewatch.runs.case_grid import GridFilter
from tests.integration.pages.app import field, press, text, visit
from tests.support.files import (
    echo_cases,
    write_csv,
    write_recorded_suite,
    write_suite,
    write_suite_in_store,
)
from tests.support.programs import cli, cli_json, public_data, wait_until
from tests.support.provider import Answer


@pytest.fixture
def ctx(workspace, provider):
    """With a stored suite of ten cases, and a provider whose model "bad" fails half of them."""
    store.providers.save(workspace._context, "local", address=provider.address + "/v1")
    write_suite_in_store(workspace._context, "tiny", echo_cases(10))
    provider.answer = lambda call: (
        "wrong" if call.body["model"] == "bad" and call.prompt[-1] in "01234" else call.prompt[-2:]
    )
    return workspace._context


def compared(ctx, *models, **asked):
    targets = [f"local/{each}" for each in models]
    return compare.api.compare(ctx, "tiny", ComparisonRequest(targets=targets, **asked))


def test_compare_gates_the_prompt_that_was_compared_and_its_winner_can_be_promoted(ctx, workspace):
    workspace.pin_baseline("tiny", target="local/good", repeats=1)
    name = compared(ctx, "good", "bad")
    suites.editing.set_prompt(ctx, "tiny", "Say {{q}}")
    run = compare.api.gate_entry(ctx, name, 0)
    assert prompt_of(ctx, run).text == "{{q}}"
    release = store.standing.of_run(ctx, run).line.id
    with pytest.raises(InputError, match="Save that prompt"):
        workspace.promote(release)
    suites.editing.set_prompt(ctx, "tiny", "{{q}}")
    assert workspace.promote(release).run == run
    assert workspace.gate("tiny", target="local/good").moved == ()


def test_compare_refuses_to_gate_a_target_that_has_changed(workspace, provider):
    targets = {name: provider.target(model=f"openai/{name}") for name in "ab"}
    workspace.pin_baseline(write_suite(echo_cases(3), targets=targets), target="a", repeats=1)
    name = workspace.compare("suite.yaml", targets=["a", "b"]).comparison
    write_suite(echo_cases(3), targets=targets | {"b": provider.target(model="openai/c")})
    with pytest.raises(InputError, match='The model of "b" changed'):
        compare.api.gate_entry(workspace._context, name, 1)


def test_a_trial_asks_only_the_entrys_own_failures_once_and_says_so(ctx, provider):
    name = compared(ctx, "good", "bad")
    failures = GridFilter(show="failures")
    assert compare.api.cases_to_try(ctx, name, 0, failures) == []
    cases = compare.api.cases_to_try(ctx, name, 1, failures)
    page = visit("compare", comparison=name, outcome="failures", entry="local/bad")
    assert "Trying it takes 5 calls" in text(page)
    provider.calls.clear()
    tried = compare.api.try_prompt(ctx, name, 1, "Say {{q}}", cases)
    assert sorted(call.prompt for call in provider.calls) == [f"Say q{n}" for n in range(5)]
    assert [each.cases for each in compare.api.ranking_of(ctx, tried).entries] == [5, 5]


def test_saving_from_compare_does_not_replace_a_colleagues_prompt_unasked(ctx):
    app = visit("compare", comparison=compared(ctx, "good", "bad"))
    field(app.text_area, "Prompt").set_value("{{nope}}").run()
    suites.editing.set_prompt(ctx, "tiny", "Theirs {{q}}")
    assert "Someone else" in text(press(press(app, "Save as a version"), "Save it"))
    assert suites.history.prompt_history(ctx, "tiny")[0].text == "Theirs {{q}}"
    assert "{{nope}}" in text(press(press(app, "Save as a version"), "Save it"))


def test_one_entry_leads_and_never_one_with_errors(ctx, provider):
    odd = {("flaky", "q0"): Answer("no", 400), ("b", "q1"): "wrong"}
    provider.answer = lambda call: odd.get((call.body["model"], call.prompt), call.prompt)
    ranking = compare.api.ranking_of(ctx, compared(ctx, "flaky", "a", "b"))
    words = ["incomplete", "leads", "can't be told from it"]
    assert [ranking.word_for(each) for each in ranking.entries] == words
    assert ranking.to_dict()["best"] == ["local/a", "local/b"]


def test_the_grid_goes_by_the_dimension_that_is_ranked_by(workspace):
    scorers = {"task": "contains", "safety": {"type": "contains", "value": "!", "negate": True}}
    old, new = {"c0": "q0", "c1": "q1"}, {"c0": "q0!", "c1": "no"}
    suite = write_recorded_suite(echo_cases(2), old, new, scorers=scorers)
    ctx, name = workspace._context, workspace.compare(suite, targets=["old", "new"]).comparison
    grids = (compare.api.grid(ctx, store.comparisons.get(ctx, name), d) for d in scorers)
    assert [each.find(GridFilter(show="failures")) for each in grids] == [["c1"], ["c0"]]


def test_a_hanging_model_starves_no_other_and_a_cancel_leaves_a_ranking(ctx, provider, workspace):
    store.providers.save(ctx, "local", concurrency=2)
    provider.answer = lambda call: Answer(call.prompt, delay=600 * (call.body["model"] == "hangs"))
    behind = ctx.copy_with(waits=False)
    run = runs.api.run(behind, "tiny", "local/hangs")
    wait_until(lambda: len(provider.calls) == 2)
    assert workspace.run("tiny", target="local/other", repeats=1).passed == 10
    jobs.api.cancel(ctx, run)
    name = compared(behind, "hangs", "good")
    good = store.comparisons.get(ctx, name).entries[1].run
    wait_until(lambda: workspace.get_run(good).status == "finished")
    jobs.api.cancel(ctx, jobs.lifecycle.latest(ctx, name).job)
    wait_until(lambda: not jobs.lifecycle.active(ctx))
    assert "local/good is the only one that could be ranked" in text(
        visit("compare", comparison=name)
    )


def test_a_model_that_never_answers_stops_its_run(workspace, provider):
    provider.answer = lambda call: Answer("late", delay=5)
    target = provider.target(timeout=0.05, retries=0, concurrency=8)
    done = cli("run", write_suite(echo_cases(200), targets={"t": target}), "-t", "t")
    assert "calls in a row got no answer" in done.stdout + done.stderr
    assert len(provider.calls) < 50


def test_the_scorer_that_is_kept_is_the_one_in_the_form(ctx, workspace):
    run = workspace.run("tiny", target="local/bad", repeats=1).run
    suites.api.change_case(ctx, ctx.find("tiny").suite, {"id": "c1", "q": "Reworded"})
    trial = curation.api.rescore(ctx, run, scorer={"type": "contains"})
    app = visit("failures", of=run, view="rescore", trial=trial)
    assert field(app.selectbox, "Scorer").value == "contains"
    assert "reworded or archived after the run: c1" in text(app)
    press(press(app, "Keep the contains scorer"), "Keep it")
    assert ctx.find("tiny").suite.definition.scorer_of("task").type == "contains"


def test_expecting_an_answer_takes_its_calls_where_those_are_scored(ctx, workspace, provider):
    write_suite_in_store(ctx, "agent", [{"id": "a", "q": "Refund", "expected": "[]"}])
    suites.editing.set_scorer(ctx, "agent", {"type": "tools"})
    provider.answer = lambda call: Answer("One moment.", tool=("refund", {"order": 7}))
    run = workspace.run("agent", target="local/m", repeats=1).run
    expected = suites.editing.accept_output(ctx, run, "a").expected
    assert expected == '[{"name": "refund", "arguments": {"order": 7}}]'


def with_traces(workspace, *asked):
    now = datetime.now(UTC)
    rows = [{"id": f"t{n}", "timestamp": now, "q": q, "output": "a"} for n, q in enumerate(asked)]
    write_csv("t.csv", rows)
    workspace.import_traces("tiny", "t.csv")


def test_an_incidents_case_follows_its_correction(ctx, workspace):
    with_traces(workspace, "Where?")
    incident = traces.api.record_incident(ctx, "tiny", "Lost", "k=a", trace="t0", expected="Hre")
    traces.incidents.make_case(ctx, incident)
    traces.incidents.change(ctx, incident, expected="Here", slice_name="k=b")
    case = ctx.find("tiny").suite.by_id[incident]
    assert (case.expected, case.tags["k"]) == ("Here", ("b",))


def test_searches_look_only_at_users_text_in_any_case(ctx, workspace, provider):
    with_traces(workspace, "Ein Nädelchen", "The output")
    found = (
        store.traces.matching(ctx, "tiny", each) for each in ("output", "NÄDELCHEN", "variables")
    )
    assert list(found) == [{"t1"}, {"t0"}, set()]
    provider.answer = lambda call: "Nädelchen" if call.prompt == "q3" else ""
    run = workspace.run("tiny", target="local/m", repeats=1).run
    assert store.samples.matching(ctx, run, "NÄDELCHEN") == {("c3", 0)}


def test_regressions_keep_their_history_and_are_not_green_on_errors(ctx, workspace, provider):
    def trend():
        return monitoring.regressions.trends(ctx)[0]

    provider.answer = lambda call: call.prompt
    workspace.run("tiny", target="local/m", repeats=1)
    suites.api.change_case(ctx, ctx.find("tiny").suite, {"id": "c9", "scorer": "contains"})
    provider.answer = lambda call: "wrong" if call.prompt < "q5" else call.prompt
    workspace.run("tiny", target="local/m", repeats=1)
    assert (trend().mean, trend().last) == (0.75, 0.5)
    provider.answer = lambda call: call.prompt if call.prompt == "q0" else Answer("no", 400)
    workspace.run("tiny", target="local/m", repeats=1)
    assert "Too many calls of the last run" in text(visit("regressions"))
    assert b",incomplete," in reports.spreadsheets.trends_csv([trend()])


def test_a_mistyped_model_leaves_the_headline_once_another_was_run(ctx, workspace, provider):
    provider.answer = lambda call: (
        Answer("no", 400) if call.body["model"] == "tpyo" else call.prompt
    )
    workspace.run("tiny", target="local/tpyo", repeats=1)
    assert "Every call of the last run" in text(visit("regressions"))
    workspace.run("tiny", target="local/typo", repeats=1)
    assert "No prompt scores below" in text(visit("regressions"))


def test_a_suite_is_renamed_with_its_runs_until_a_receipt_names_it(ctx, workspace):
    run = workspace.pin_baseline("tiny", target="local/good", repeats=1).run
    name = compared(ctx, "good", "bad")
    assert cli("suite", "rename", "tiny", "small").returncode == 0
    assert (store.suites.names(ctx), store.comparisons.get(ctx, name).suite) == (["small"], "small")
    release = workspace.gate("small", target="local/good")
    assert (release.baseline.run, release.moved, release.edits) == (run, (), ())
    assert "Receipts have signed" in cli("suite", "rename", "small", "other").stderr
    press(press(visit("goldens"), "Delete this suite"), "Delete it")
    assert store.suites.names(ctx) == []


def test_a_preview_counts_only_this_changes_flips(ctx, workspace):
    workspace.pin_baseline("tiny", target="local/good")
    release = workspace.gate("tiny", target="local/bad", layer="full")
    suite = ctx.find("tiny").suite
    wide = gate.thresholds.changed(suite, suite.definition.gate, {"max_drop.task": 0.9})
    wider = gate.thresholds.changed(suite, wide, {"max_calls": 999})
    assert gate.thresholds.preview(ctx, release.release, wide, suite.definition.gate).differs
    assert not gate.thresholds.preview(ctx, release.release, wider, wide).differs


def test_what_loses_a_key_or_a_guard_is_asked_first(ctx):
    store.providers.save(ctx, "local", key="a-key-of-some-length")
    app = visit("settings", provider="local")
    field(app.text_input, "Address").set_value("http://127.0.0.1:9/v1")
    assert "so it is deleted" in text(press(app, "Save provider"))
    assert store.providers.every(ctx)["local"].saved_key
    assert "CI no longer fails" in text(press(visit("gate"), "Only warn"))
    assert ctx.find("tiny").suite.definition.gate.mode == "block"


def test_a_suite_files_judge_is_not_said_to_be_replaced(workspace, provider):
    workspace._context.stored(write_suite(echo_cases(1), judges={"j": provider.target()}))
    with pytest.raises(InputError, match="Edit it there"):
        judges.roster.save_judge(workspace._context, "j", {"model": "a/b"})


def test_a_link_to_an_unknown_receipt_shows_no_other(ctx, workspace):
    workspace.gate("tiny", target="local/good", baseline="local/good")
    said = text(visit("audit", view="receipts", release="rel-0000000000"))
    assert ("rel-0000000000" in said, "Fingerprint" in said) == (True, False)


def test_a_hold_of_failed_calls_blames_no_price(workspace, provider, pinned):
    price = {"price": {"input": 1, "output": 1}}
    suite = pinned(echo_cases(5), repeats=1, target=price, gate={"max_cost_rise": 0.5})
    provider.answer = lambda call: Answer("no", 400)
    release = workspace.gate(suite, target="t")
    assert (release.verdict, "No price" in " ".join(release.reasons)) == ("hold", False)


def imported(ctx, name, content):
    table = judges.audit_table.read_table(name, content.encode())
    asked = Choices(name=judges.api.likely_name(ctx, table), dimension="task")
    planned = judges.api.plan_import(ctx, table, {}, asked)
    return judges.api.import_planned(ctx, planned), planned.summary


def test_a_sheet_without_ids_keeps_its_comments_and_its_export_finds_it_again(ctx):
    audit, said = imported(ctx, "Round 1.csv", "input,output,rater:a,Comment,Date\nq,a,2,Odd,May")
    assert (audit.labels, "left out: Date" in said) == ({"a": {"1": RaterLabel(2, "Odd")}}, True)
    exported = judges.audit_table.export_audit(audit, "x.csv").decode()
    assert imported(ctx, "Round-1-labels (2).csv", exported)[0].name == "Round 1"


def test_scores_past_what_the_raters_used_count_and_no_guess_earns_trust(ctx):
    people = [n % 9 + 1 for n in range(108)]
    judged = [10 if label == 1 and n < 54 else label for n, label in enumerate(people)]
    rows = [
        {"id": n, "input": n, "output": n, "rater:a": a, "judge:j": j, "judge:share": a / 10}
        for n, (a, j) in enumerate(zip(people, judged, strict=True))
    ]
    write_csv("set.csv", rows)
    cli_json("audit", "import", "set.csv", "--name", "set", "--dimension", "task")
    found = cli("calibrate", "j", "--audit-set", "set", "--min-spearman", 0.8, "--json").stdout
    assert ('"items": 108' in found, '"state": "retired"' in found) == (True, True)
    assert '"undecided"' in cli("calibrate", "share", "--audit-set", "set", "--json").stdout
    app = visit("calibration", judge="share")
    field(app.text_input, "Its scale").set_value("0-1")
    press(app, "Calibrate")
    wait_until(lambda: not jobs.lifecycle.active(ctx))
    assert "share is trusted" in text(app.run())


def test_two_columns_with_semicolons_and_unknown_headers_are_split_rightly(ctx):
    (file, *_) = sorted(public_data("banking").glob("*.csv"))
    rows, suite = list(csv.reader(io.StringIO(file.read_text())))[1:], ctx.find("tiny").suite
    for draw in map(random.Random, range(100)):
        chosen, written = draw.sample(rows, draw.choice([3, 20, 100, 300])), io.StringIO()
        csv.writer(written, delimiter=";").writerows([["Frage", "Erwartet"], *chosen])
        table = suites.case_import.read_cases(suite, "f.csv", written.getvalue().encode())
        assert [list(row.cells.values()) for row in table.rows] == chosen


def test_the_separator_and_the_header_row_can_be_set(ctx):
    content = b"Title#of#it\nFrage#Erwartet\na, b#c\n"
    table = suites.case_import.read_cases(
        ctx.find("tiny").suite, "f.csv", content, Layout(None, "#", 2)
    )
    assert table.rows[0].cells == {"Frage": "a, b", "Erwartet": "c"}
    Path("f.csv").write_bytes(content)
    options = "--separator # --header-row 2 --map Frage=q --map Erwartet=expected"
    assert cli_json("cases", "import", "tiny", "f.csv", *options.split())["added"] == 1


def test_a_report_has_each_broken_case_once_and_some_of_every_slice(workspace):
    cases = [each | {"tag:k": "few" if n > 29 else "many"} for n, each in enumerate(echo_cases(36))]
    right, wrong = ({e["id"]: e["q"] + tail for e in cases} for tail in ("", "?"))
    metrics = {"again": {"type": "exact"}}
    suite = write_recorded_suite(cases, right, wrong, metrics=metrics)
    release = workspace.gate(suite, baseline="old", target="new")
    shown = [each.case for each in reports.api.html_section(workspace._context, release).broken]
    assert (len({e.id for e in shown}), {e.tags["k"][0] for e in shown}) == (20, {"few", "many"})
    assert (
        "The first 20 of 36,"
        in reports.api.of_release(workspace._context, release)["html"].content()
    )


def test_a_link_to_a_suite_that_is_gone_says_so(ctx):
    assert 'There is no suite "gone" any more' in text(visit("goldens", suite="gone"))


def test_a_fall_within_a_wide_limit_is_still_the_worst_slice(ctx, workspace):
    cli_json("thresholds", "tiny", "max_drop.task=0.9", "--save")
    workspace.pin_baseline("tiny", target="local/good")
    for model in ("bad", "good"):
        assert workspace.gate("tiny", target=f"local/{model}").verdict == "pass"
    assert monitoring.overview.summary(ctx, "tiny").lights[0].figure == "-50.0"


def test_only_a_version_in_use_raises_an_alert(ctx, provider):
    rows = [{"id": n, "input": n, "output": n, "rater:a": n % 2} for n in range(100)]
    write_csv("set.csv", rows)
    cli_json("audit", "import", "set.csv", "--name", "set", "--dimension", "task")
    provider.answer = lambda call: '{"reason": "Fine", "score": 1}'
    for model in ("old", "new"):
        judges.roster.save_judge(ctx, "j", {"model": f"local/{model}", "rubric": "builtin/safety"})
    for version, alerts in (("j@1", 0), ("j@2", 1)):
        assert '"retired"' in cli("calibrate", version, "--audit-set", "set", "--json").stdout
        assert len(store.alerts.open_alerts(ctx)) == alerts


def test_a_long_transcript_opens_at_the_step_where_the_sides_part():
    said = [{"role": ("user", "assistant")[n % 2], "content": f"step {n}"} for n in range(12)]
    steps, _ = paired_steps(said, [*said[:-1], {"role": "assistant", "content": "other"}])
    folded, shown = reports.html.macro("transcript.html", "view")(steps).split("step 10", 1)
    assert ("10 earlier steps" in folded, "They part here" in shown) == (True, True)
    assert folded.count("<details") - folded.count("</details>") == 1  # only step 10's own is open
