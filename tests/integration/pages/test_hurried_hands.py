"""What pages keep, ask and show when things go wrong."""

import io
import json
import re
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from slicewatch import InputError, admin, jobs, judges, store, suites, traces
from slicewatch.model.definition import TraceSettings
from slicewatch.model.job import Job
from slicewatch.model.phrases import ZONE, when
from slicewatch.model.target import from_text
from tests.integration.pages.app import field, press, text, visit
from tests.integration.pages.test_states import PAGES
from tests.integration.runs.test_jobs import ended
from tests.support.files import write_csv, write_suite
from tests.support.judged import JudgedSuite
from tests.support.programs import cli, cli_json, sql
from tests.support.sliced import Bot, sliced_cases, write_sliced


@pytest.fixture
def ctx(workspace):
    suites.api.stored(workspace._context, write_sliced(sliced_cases(2, 20)))
    return workspace._context


@pytest.fixture
def blocked(workspace, ctx):
    Bot.fail([])
    workspace.pin_baseline("tiny", target="t")
    Bot.fail(range(4))
    return workspace.gate("tiny", target="t")


def add_traces(workspace, count, days_ago=1, tag="9", first=0):
    at = datetime.now(UTC) - timedelta(days_ago)
    rows = [
        {"id": f"t{n}", "timestamp": at, "q": f"é {n}", "expected": "x", "tag:s": tag}
        for n in range(first, first + count)
    ]
    write_csv("traces.csv", rows)
    workspace.import_traces("tiny", "traces.csv")


@pytest.mark.parametrize(
    ("page", "query", "typed", "button", "table"),
    [
        (
            "settings",
            {},
            {"Name": "lab", "Address": "http://127.0.0.1:9/v1"},
            "Save provider",
            "provider",
        ),
        (
            "settings",
            {"view": "alerts"},
            {"Name": "pager", "Routing key": "k"},
            "Save channel",
            "channel",
        ),
        ("settings", {"view": "schedules"}, {}, "Save schedule", "schedule"),
        ("calibration", {"view": "new"}, {"Name": "tone"}, "Save judge", "judge"),
    ],
)
def test_a_name_that_is_taken_is_asked_about(
    workspace, ctx, blocked, page, query, typed, button, table
):
    admin.api.remember_model(ctx, "ollama/small")

    def save(spell):
        app = visit(page, **query)
        for label, value in typed.items():
            field(app.text_input, label).set_value(spell(value) if label == "Name" else value)
        return press(app, button)

    assert "There is already" not in text(save(str))
    stored = sql(workspace.path, f"SELECT * FROM {table}")
    app = save(str.upper)
    assert ("There is already" in text(app), sql(workspace.path, f"SELECT * FROM {table}")) == (
        True,
        stored,
    )
    assert "There is already" not in text(press(app, "Replace it"))
    assert len(sql(workspace.path, f"SELECT DISTINCT name FROM {table}")) == len(stored) == 1


def test_thresholds_keep_what_was_typed_and_what_someone_else_saved(ctx):
    app = visit("gate", view="thresholds")
    field(app.number_input, "Answer quality may drop, points").set_value(20.0).run()
    cli("thresholds", "tiny", "p95_ms=900", "--save")
    assert "Someone else has saved p95_ms" in text(app.run())
    press(app, "Save")
    gate = store.suites.current(ctx, "tiny").definition.gate
    assert (gate.max_drop.task, gate.p95_ms, gate.repeats) == (0.2, 900, "auto")


def test_a_backfill_proposes_what_is_due_and_adds_only_what_was_reviewed(workspace, ctx):
    add_traces(workspace, 100)
    app = visit("traces", view="backfill")
    shown = list(app.dataframe[0].value["Input"])
    assert len(shown) == 1  # one case in 41 is over the 2% that a busy slice must have
    add_traces(workspace, 100, tag="8", first=100)
    press(app, "Add 1 case")
    assert [case.text for case in store.suites.current(ctx, "tiny").cases[40:]] == shown


def test_fewer_days_to_keep_are_counted_and_asked_about(workspace, ctx):
    add_traces(workspace, 7, days_ago=20)
    app = visit("traces", view="import")
    field(app.number_input, "Days to keep").set_value(5)
    assert "deletes 7 older traces for good" in text(press(app, "Save these settings in the suite"))
    press(app, "Cancel")
    assert store.suites.current(ctx, "tiny").definition.traces.keep_days is None


def test_a_bulk_edit_whose_selection_is_lost_says_so_and_can_be_undone(ctx):
    before, app = store.suites.current(ctx, "tiny"), visit("goldens", slice="s=gone")
    assert "40 cases, which is the whole suite" in text(press(app, "Archive 40 cases"))
    assert store.suites.current(ctx, "tiny") == before
    press(app, "Archive them")
    assert store.suites.current(ctx, "tiny").cases == ()
    press(app, "Undo")
    assert store.suites.current(ctx, "tiny") == before


def test_a_blank_rubric_is_refused_and_a_store_that_has_one_opens(workspace, ctx, blocked):
    with pytest.raises(InputError, match="it is blank"):
        judges.roster.save_judge(ctx, "tone", {"model": "ollama/small", "rubric": "  "})
    judges.roster.save_judge(ctx, "tone", {"model": "ollama/small", "rubric": "Kind?"})
    sql(workspace.path, "UPDATE judge SET spec = json_set(spec, '$.rubric', '')")
    assert all(text(visit(page)) for page in PAGES)
    assert 'The judge "tone" is left out' in text(visit("calibration"))
    assert cli("gate", "tiny", "-t", "t").returncode == 1


def test_one_suite_that_cannot_be_read_hides_no_other(workspace, ctx):
    broken = json.dumps(
        {"name": "bad", "prompt": "x", "judges": {"j": {"rubric": ""}}, "cases": []}
    )
    sql(workspace.path, "INSERT INTO version (sha, body) VALUES ('0', ?)", broken)
    sql(workspace.path, "INSERT INTO suite (name, version) VALUES ('bad', '0')")
    said = text(visit("overview"))
    assert ('"bad" can\'t be read' in said, "<h2>tiny</h2>" in said) == (True, True)
    assert all(text(visit(page)) for page in PAGES)


def test_a_suite_that_could_not_be_started_from_traces_leaves_nothing(workspace):
    old = io.BytesIO(b"id,timestamp,q,output\nt,2020-01-01T00:00Z,a,b\n")
    with pytest.raises(InputError, match="from the last 30 days"):
        traces.api.start_suite(workspace._context, "new", [("t.csv", old)], TraceSettings())
    assert [sql(workspace.path, f"SELECT * FROM {each}") for each in ("suite", "trace")] == [[], []]


def test_the_launch_button_says_whether_it_gates(blocked):
    app = visit("runs")
    assert field(app.button, "Launch and gate")
    field(app.selectbox, "Gate it against the baseline").set_value("").run()
    assert field(app.button, "Launch without a gate")


def test_reproducing_says_its_cost_first(workspace, blocked):
    assert "takes 40 calls" in text(press(visit("audit", view="receipts"), "Reproduce"))
    assert len(workspace.runs()) == 2


def test_a_run_of_errors_is_failed_on_every_page_that_shows_it(workspace, ctx):
    for rule in (lambda case, turn: True, lambda case, turn: 1 / 0):
        Bot.play(rule)
        workspace.run("tiny", target="t")
    for page in ("runs", "regressions", "overview"):
        said = text(visit(page))
        assert ("✗ failed" in said, "ZeroDivisionError" in said) == (True, True), page


def test_an_override_stands_beside_the_verdict_on_every_page(workspace, blocked):
    workspace.override(blocked.release, name="lead", reason="Known")
    for page in ("overview", "gate", "runs", "releases", "drift"):
        assert "overridden" in text(visit(page)), page


def test_two_runs_are_compared_under_a_threshold_that_was_saved_since(blocked):
    runs = {"view": "runs", "baseline": blocked.baseline.run, "candidate": blocked.candidate.run}
    assert "Blocked" in text(visit("releases", **runs))
    cli("thresholds", "tiny", "max_drop=0.5", "--save")
    assert "Passed" in text(visit("releases", **runs))


def test_two_targets_get_a_line_each(workspace, ctx):
    targets = {name: {"python": "sliced:answer"} for name in "ab"}
    suite = write_suite(sliced_cases(1, 5), targets=targets, gate={"repeats": 1})
    Bot.fail([])
    workspace.pin_baseline(suite, target="a", repeats=2)
    for target in "abab":
        workspace.gate(suite, target=target)
    traces = json.loads(visit("drift").get("plotly_chart")[0].proto.spec)["data"]
    assert [len(each["x"]) for each in traces if each.get("meta") == "target"] == [2, 2]


def test_a_pin_that_the_cap_cut_short_says_so_on_its_page(workspace, ctx):
    Bot.fail([])
    with pytest.warns(UserWarning, match="keeps the baseline at 2"):
        workspace.pin_baseline("tiny", target="t", max_calls=90)
    assert "keeps the baseline at 2 repeats, not 8" in text(visit("runs"))


def test_a_calibration_with_no_usable_item_names_the_cause(workspace, provider):
    JudgedSuite(provider)
    provider.answer = lambda call: "I would rather not say."
    cli("calibrate", "strict", "--audit-set", "set")
    said = text(visit("calibration", judge="strict"))
    assert "no usable score on 100 of 100 items, mostly since" in said
    assert not re.search("agrees on every item|Label more", said)


def test_every_disagreement_is_listed_but_not_while_a_rater_could_be_swayed(workspace, provider):
    judged = JudgedSuite(provider)
    judged.lax = True
    cli("calibrate", "strict", "--audit-set", "set")
    said = text(visit("calibration", judge="strict", page="10"))
    assert ("differs on 50 of 100" in said, said.count("rater=a&item=")) == (True, 5)
    write_csv("b.csv", [{"id": 1, "rater:b": 0}])
    cli_json("audit", "import", "b.csv", "--name", "set", "--dimension", "task")
    said = text(visit("calibration", judge="strict"))
    assert ("49 items that someone has yet to label" in said, said.count("<article")) == (True, 1)


def test_a_mended_judge_scores_the_held_answers_with_no_new_call(workspace, provider):
    judged = JudgedSuite(provider)
    judged.lax = True
    cli("calibrate", "strict", "--audit-set", "set")
    held = workspace.gate(judged.file, target="t")
    judged.lax = False
    judged.file.write_text(judged.file.read_text().replace("Ok?", "Really ok?"))
    cli_json("calibrate", "strict", "--audit-set", "set", "--suite", judged.file)
    provider.calls.clear()
    app = press(visit("releases", release=held.release), "Score it again")
    assert "with up to 12 judge calls" in text(app)
    press(app, "Score and decide")
    ended(jobs.api.recent(workspace._context)[0].job)
    app = visit("releases")  # a new judge is an edit, which a person accepts
    field(reversed(app.text_input), "Your name").set_value("lead")
    field(reversed(app.text_area), "Reason").set_value("Mended")
    press(app, "Accept 1 edit and decide again")
    assert [each.verdict for each in workspace.releases()] == ["pass", "hold", "hold"]
    assert {call.body["model"] for call in provider.calls} == {"judge"}


def test_incidents_are_edited_and_deleted_and_traces_are_searched(workspace, ctx):
    add_traces(workspace, 12)
    assert "3 traces" in text(visit("traces", view="traces", q="É 1"))
    traces.api.record_incident(ctx, "tiny", "Typo", "all")
    app = visit("traces", view="incidents")
    [each for each in app.text_input if each.label == "What went wrong"][1].set_value("Mended")
    press(app, "Save the incident")
    assert [each["title"] for each in cli_json("incidents", "list", "tiny")["incidents"]] == [
        "Mended"
    ]
    press(press(app, "Delete"), "Delete it")
    assert cli_json("incidents", "list", "tiny")["incidents"] == []


def test_the_chosen_suite_follows_from_page_to_page(ctx):
    suites.api.create(ctx, "alpha", "{{q}}")
    app = visit("gate", suite="tiny")
    for page in ("drift", "goldens", "traces", "runs", "releases"):
        app.query_params.clear()
        assert (
            field(app.switch_page(f"pages/views/{page}.py").run().selectbox, "Suite").value
            == "tiny"
        )


def test_the_link_to_a_release_waits_for_the_end_of_its_job(blocked, monkeypatch):
    assert "See why" in text(visit("runs", run=blocked.candidate.run))
    monkeypatch.setattr(Job, "is_active", True)
    shown = text(visit("runs", run=blocked.candidate.run))
    assert "Samples" in shown
    assert "See why" not in shown


def test_a_late_message_of_a_choice_that_is_made_keeps_the_place(blocked):
    app = visit("failures", of=blocked.release)
    case = sliced_cases(2, 20)[1]["id"]
    app.query_params.update(view="review", case=case)
    app.button_group[0].set_value("review").run()
    assert app.query_params["case"] in (case, [case])


def test_a_link_makes_a_new_switch_so_that_the_old_ones_value_cannot_choose(blocked):
    app = visit("failures", of=blocked.release)
    before = app.button_group[0].id
    app.button_group[0].set_value("rescore").run()
    assert app.button_group[0].id == before  # a user's own choice keeps the focus
    app.query_params.update(view="review")
    assert app.run().button_group[0].id != before
    assert app.button_group[0].value == "review"


def test_a_role_is_read_in_any_letter_case_or_warned_of(ctx):
    assert [each["role"] for each in from_text("[System] \nBe kind.\n\n[USER]\n{{q}}")] == [
        "system",
        "user",
    ]
    suites.editing.set_prompt(ctx, "tiny", "[System] Be kind. {{q}}")
    assert "has [System], which is sent as it is" in text(visit("goldens"))


def test_a_time_carries_the_readers_zone():
    before = ZONE.set(ZoneInfo("Europe/Rome"))
    assert when(datetime(2026, 7, 1, 10, tzinfo=UTC)) == "2026-07-01 12:00 CEST"
    ZONE.reset(before)
