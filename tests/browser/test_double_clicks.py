"""Every button that creates or pays, double-clicked.

Those that need a long story first are pressed with `press_twice` where it is told.
"""

import re
from datetime import UTC, datetime
from pathlib import Path

from playwright.sync_api import expect

from slicewatch import admin, jobs
from tests.browser.steps import (
    choose,
    fill,
    open_link,
    photograph,
    press,
    press_twice,
    sees,
    settle,
    upload,
)
from tests.support.authority import authority
from tests.support.banking import USUAL, Banking
from tests.support.files import echo_cases, write_csv, write_suite
from tests.support.judged import JudgedSuite
from tests.support.programs import cli, cli_json, dashboard, sql, wait_until
from tests.support.receiver import receiver


class Hurried:
    def __init__(self, page, workspace, address):
        self.page, self._workspace, self._address = page, workspace, address

    def open(self, link):
        open_link(self.page, f"{self._address}/{link}")

    def twice(self, button, rows, more=1, milliseconds=120):
        """`rows` names a table, perhaps with a condition."""

        def count():
            return sql(self._workspace.path, f"SELECT count(*) FROM {rows}")[0][0]

        before = count()
        press_twice(self.page, button, milliseconds)
        wait_until(lambda: count() > before, 45)
        wait_until(lambda: not jobs.lifecycle.active(self._workspace._context), 120)
        settle(self.page)
        assert count() - before == more, button


def test_writing_and_running_cases(page, workspace, provider):
    suite = write_suite(echo_cases(3), targets={"t": provider.target()}, gate={"repeats": 1})
    write_csv("more.csv", [{"id": "new", "q": "a", "expected": "a"}])
    Path("old.yaml").write_text(
        "prompts: ['{{q}}']\ntests: [{vars: {q: a}, assert: [{type: equals, value: a}]}]\n"
    )
    with dashboard(suite) as address:
        user = Hurried(page, workspace, address)
        user.open("goldens")
        user.twice("Run all", "run")
        user.twice("Run q0", "run")
        press(page, "These 3 cases")
        user.twice("Run 3 cases", "run")
        user.open("goldens?view=import")
        upload(page, "more.csv")
        user.twice("Import 1 case", "revision")
        user.open("goldens?case=c0")
        user.twice("Duplicate", "revision", milliseconds=900)  # a list has slid under the pointer
        user.twice("Save and run", "run")
        user.open("goldens?view=add")
        for label in ("q", "Expected output"):
            fill(page, label, "b")
        user.twice(re.compile("Save$"), "revision")
        user.open("goldens?view=new")
        fill(page, "Name", "second")
        fill(page, "Prompt", "{{q}}")
        user.twice("Create suite", "revision")
        user.open("goldens?view=new")
        page.get_by_text("Or move over").click()
        upload(page, "old.yaml")
        user.twice("Move it over", "revision")
        user.open("goldens?suite=tiny")
        press(page, "Several suites")
        user.twice("Run these", "run")  # the other two have no such target


def test_gating_and_judging(page, workspace, provider):
    judged = JudgedSuite(provider)
    judged.broken = True
    Path("b.csv").write_text("id,rater:b\n1,0\n")
    with dashboard() as address:
        user = Hurried(page, workspace, address)
        user.open("runs")
        user.twice("Launch and gate", "run")
        user.open("releases")
        user.twice("Decide again", "release")
        press(page, "Review")
        fill(page, "Your name", "lead")
        page.get_by_label("Your name").press("Enter")
        user.twice("False alarm", "review")
        assert sql(workspace.path, "SELECT kind FROM review") == [("false_alarm",)]
        press(page, "Review")
        fill(page, "Reason", "Known")
        user.twice("Override", "review")
        user.open("releases?view=runs")
        user.twice("Record as a release", "release")
        judged.broken = False
        user.open(f"releases?release={workspace.gate('tiny', target='t').release}")
        press(page, "Promote to baseline")
        user.twice("Pin it", "job")
        user.open("audit?view=receipts")
        with authority("tsa") as stamper:
            cli("receipt", "settings", "--authority", stamper)
            user.twice("Timestamp", "receipt WHERE timestamp IS NOT NULL")
            cli("receipt", "settings", "--authority", "")
        press(page, "Reproduce")
        user.twice("Run it again", "run")
        user.open("calibration?judge=strict")
        user.twice("Calibrate", "job")
        admin.api.remember_model(workspace._context, "ollama/small")
        user.open("calibration?view=new")
        fill(page, "Name", "tone")
        user.twice("Save judge", "judge")
        user.open("labelling?view=new")
        fill(page, "Name", "drawn")
        user.twice("Draw", "audit")
        user.open("labelling?view=progress&audit=drawn")
        user.twice("Freeze this version", "freeze")
        user.open("labelling?view=new")
        upload(page, "b.csv")
        fill(page, "Audit set", "set")
        photograph(page, "audit-import")
        user.twice("Import", "label")


def test_scoring_again_and_naming_new_traffic(page, workspace, provider):
    judged = JudgedSuite(provider)
    judged.lax = True
    cli("calibrate", "strict", "--audit-set", "set")
    held = workspace.gate(judged.file, target="t")
    judged.lax = False
    judged.file.write_text(judged.file.read_text().replace("Ok?", "Really ok?"))
    cli_json("calibrate", "strict", "--audit-set", "set", "--suite", judged.file)
    with dashboard() as address:
        user = Hurried(page, workspace, address)
        user.open(f"releases?release={held.release}")
        press(page, "Score it again")
        user.twice("Score and decide", "release")

        banking = Banking()
        suite = banking.suite(provider, embedder="sentence-transformers/all-MiniLM-L6-v2")
        known = [q for name in USUAL for q in banking.questions[name][20:24]]
        asked = known + banking.questions["age_limit"][:40]
        write_csv("t.csv", [{"timestamp": datetime.now(UTC), "q": q} for q in asked])
        workspace.import_traces(suite, "t.csv")
        user.open("traces?suite=tiny")
        user.twice("Infer tags", "job")
        fill(page, "Its tag", "intent=age")
        press_twice(page, "Make it a slice")
        sees(page, "intent=age")
        expect(page.get_by_text("There is no candidate slice")).to_have_count(0)


def test_traces_and_settings(page, workspace, provider):
    suite = write_suite(echo_cases(3), targets={"t": provider.target()}, gate={"repeats": 1})
    workspace.pin_baseline(suite, target="t", repeats=1)
    at = datetime.now(UTC)
    write_csv("t.csv", [{"id": f"t{n}", "timestamp": at, "q": n, "expected": n} for n in range(30)])
    with dashboard() as address, receiver() as pager:
        user = Hurried(page, workspace, address)
        user.open("traces?view=import")
        upload(page, "t.csv")
        user.twice(re.compile("Import$"), "job")
        user.open("traces?view=backfill")
        user.twice("Add 10 cases", "stratification")
        user.open("traces?view=incidents&trace=t1")
        fill(page, "What went wrong", "Wrong")
        user.twice("Record it", "incident")
        user.twice("Make it a case", "revision")
        user.open("traces?view=new")
        fill(page, "Name", "started")
        upload(page, "t.csv")
        user.twice("Create suite", "job")
        user.open("settings")
        user.twice("Save provider", "event")
        user.open("settings?view=schedules")
        choose(page, "Suite", "tiny")
        user.twice("Save schedule", "event")
        user.open("settings?view=tokens")
        fill(page, "Name", "ci")
        user.twice("Create token", "event")
        sees(page, "Copy the token now")
        user.open("settings?view=alerts")
        fill(page, "Address, if not the usual one", pager.address)
        fill(page, "Routing key", "key")
        user.twice("Save channel", "event")
        press_twice(page, "Send a test")
        sees(page, "took the test")
        assert [each.json["event_action"] for each in pager.posts] == ["trigger", "resolve"]
        expect(page.get_by_role("dialog")).to_have_count(0)
