"""Whole tasks on the pages, where nothing in them depends on a browser."""

import re
from pathlib import Path

import pytest

from slicewatch import RunStopped, jobs
from slicewatch.frontends.demo import AGENT
from slicewatch.store import providers
from tests.integration.gate import test_classes as classifier
from tests.integration.gate.test_churn import OLD, UNEVEN, gated
from tests.integration.gate.test_edits import BOT, CASES, TARGETS, edit
from tests.integration.pages.app import field, follow, press, text, visit
from tests.support.banking import GROWING, Banking
from tests.support.files import echo_cases, write_suite, write_suite_in_store
from tests.support.programs import cli, cli_json, wait_until
from tests.support.provider import Answer


def once_the_jobs_end(app, workspace):
    wait_until(lambda: not jobs.lifecycle.active(workspace._context))
    return text(app.run())


def test_the_release_marks_the_step_that_an_agent_skipped(workspace):
    release = workspace.gate(AGENT, baseline="v1", target="v2")
    said = text(visit("releases", release=release.release))
    assert "They part here: Baseline calls refund." in re.sub("<.*?>", "", said)
    assert "refund" in text(visit("runs", run=release.baseline.run, slice="intent=cancel"))


def test_a_fall_within_churn_is_named_and_can_be_made_to_block(workspace):
    said = text(visit("releases", release=gated(workspace, OLD, UNEVEN).release))
    assert ("but cases changed both ways" in said, "s=0, task: within churn" in said) == (
        True,
        True,
    )
    app = visit("gate", view="thresholds")
    field(app.selectbox, "A fall that may be chance").set_value("block").run()
    assert "1 of the last 1 release would be decided otherwise" in text(app)
    assert "Saved." in text(press(app, "Save"))
    saved = cli_json("thresholds", "tiny")["gate"]
    assert (saved["churn"], saved["repeats"]) == ("block", "auto")


def test_a_fall_in_precision_leads_to_the_cases_taken_for_the_class(workspace):
    sides = classifier.erring(1), classifier.greedy(classifier.erring(2))
    release = workspace.gate(classifier.write(*sides), baseline="old", target="new")
    app = visit("releases", release=release.release)
    assert 'is "k00", not' in text(app)
    app = follow(app, "The confusion matrix")
    assert "Class, worst first" in text(app)
    said = text(follow(app, "k01 taken for k00"))
    assert ("c47" in said, "c48" in said) == (True, False)


def test_several_suites_at_once(provider, workspace):
    store = workspace._context
    providers.save(store, "local", address=provider.address + "/v1")
    providers.test_connection(store, "local")
    write_suite_in_store(store, "first", echo_cases(3))
    write_suite_in_store(store, "second", echo_cases(2))
    provider.answer = lambda call: Answer("no", 400) if call.prompt == "q2" else call.prompt
    said = once_the_jobs_end(press(visit("goldens"), "Run these"), workspace)
    assert (said.count("2 passed"), "1 error" in said) == (2, True)


def test_a_blocked_run_a_run_against_itself_a_lowered_cap_and_a_new_baseline(workspace):
    def pinned():
        return cli_json("baseline", "list", "tiny")["baselines"][0]["run"]

    def with_pinning_open(app):
        app.session_state[f"pin-{run}"] = True  # AppTest can't click on a popover
        return app

    Path("bot.py").write_text(BOT)
    workspace.pin_baseline(edit(), target="old", repeats=3)
    blocked = workspace.gate("suite.yaml", target="new")
    run, first = blocked.candidate.run, blocked.baseline.run
    Path("dear.py").write_text("async def bot(v): return {'output': v['q'], 'cost': 1}")
    write_suite(CASES, targets=TARGETS | {"dear": {"python": "dear:bot", "concurrency": 1}})
    with pytest.raises(RunStopped) as stopped:
        workspace.gate("suite.yaml", target="dear", max_cost=1)
    cli("thresholds", "tiny", "max_calls=100", "--save")

    app = visit("releases", view="runs", baseline=run, candidate=run)
    assert "A run can't fail against itself" in text(app)
    assert "Record as a release" not in [each.label for each in app.button]

    app = with_pinning_open(visit("runs", run=run)).run()
    assert "nobody overrode it" in text(app)
    press(with_pinning_open(app), "Override and pin it")
    assert ("Give your name" in text(app), pinned()) == (True, first)
    field(app.text_input, "Your name").set_value("lead")
    field(app.text_area, "Reason").set_value("Known")
    once_the_jobs_end(press(with_pinning_open(app), "Override and pin it"), workspace)
    assert (pinned(), workspace.get_release(blocked.release).override.name) == (run, "lead")
    assert workspace.get_run(run).samples == 300 + 100

    workspace.resume(stopped.value.run, max_cost=999, max_calls=999)
    app = visit("releases", release=workspace.releases()[0].release)
    assert "has been pinned since this gate began" in text(app)
    said = once_the_jobs_end(press(app, "Decide against the baseline"), workspace)
    assert ("the total rose 6 points" in said, workspace.releases()[0].baseline.run) == (True, run)


def test_a_growing_intent_holds_the_gate_until_it_is_backfilled(workspace, provider):
    banking = Banking()
    suite = banking.suite(provider)
    workspace.pin_baseline(suite, target="t", repeats=2)
    workspace.import_traces(suite, banking.traffic("spring.csv", 100, 0.01, days_ago=60))
    app, recent = visit("traces", view="import"), Path(banking.traffic("now.csv", 200, 0.12))
    app.file_uploader[0].upload(recent.name, recent.read_bytes())
    said = once_the_jobs_end(press(app, "Import"), workspace)
    assert "Imported 200 traces" in said
    assert f"Backfill is due: intent={GROWING} is 8.3% of traffic but 1.0%" in said

    app = visit("releases", release=workspace.gate(suite, target="t", layer="replay").release)
    assert "Held in replay" in text(app)
    app = follow(follow(app, "Backfill on Traces"), "Review cases to backfill")
    assert "untick what does not belong" in text(app)
    (add,) = (each.label for each in app.button if re.match(r"Add \d+ cases", each.label))
    assert "The golden set covers every large slice" in text(press(app, add))

    app = follow(visit("traces", view="traces"), "Record an incident")
    field(app.text_input, "What went wrong").set_value("<b>wrong</b>")
    press(app, "Record it")
    assert any("&lt;b&gt;wrong" in each.proto.body for each in app.get("html"))
    assert "covered" in text(press(app, "Make it a case"))
    assert workspace.gate("tiny", target="t", layer="replay").verdict == "pass"
