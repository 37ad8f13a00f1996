import hashlib
import hmac
import threading
from datetime import UTC, datetime, timedelta

import pytest
import time_machine

from slicewatch.monitoring import alerts as monitoring_alerts
from slicewatch.monitoring.api import run_due
from slicewatch.store import alerts
from tests.support.banking import Banking
from tests.support.judged import JudgedSuite
from tests.support.programs import cli, cli_json, stored_bytes
from tests.support.receiver import receiver

ROUTING_KEY = "r0uting-key-0123456789"


@pytest.fixture
def clock():
    with time_machine.travel(datetime(2027, 1, 6, 12, 30, 20, tzinfo=UTC)) as traveller:
        yield lambda **span: traveller.shift(timedelta(**span))


@pytest.fixture
def judged(clock, provider):
    return JudgedSuite(provider)


@pytest.fixture
def pager(workspace):
    with receiver() as server:
        monitoring_alerts.save_channel(
            workspace._context, "pager", "pagerduty", server.address, ROUTING_KEY
        )
        yield server


def due(status=0):
    found = cli_json("jobs", "run-due", status=status)["jobs"]
    return [(each["schedule"], each["status"]) for each in found]


def told(server):
    taken = [each.json for each in server.posts if each.status == 202]
    return [(each["event_action"], each["payload"]["class"]) for each in taken]


def test_a_week_passes_the_judge_is_retired_one_page_arrives_and_the_gate_holds(
    workspace, clock, judged, pager
):
    pager.answer = lambda _: (202 if pager.posts else 500, b"")
    judged.lax = True
    clock(days=6, hours=23)
    assert due() == []
    clock(hours=1)
    assert (due(), due()) == ([("calibrate:strict", "retired")], [])
    assert [each.status for each in pager.posts] == [500, 202]
    page = pager.posts[1].json
    assert (page["routing_key"], page["payload"]["severity"]) == (ROUTING_KEY, "error")
    assert '"strict" was retired' in page["payload"]["summary"]
    assert workspace.gate(judged.file, target="t").verdict == "hold"
    assert cli_json("log", "--action", "retirement")["events"][0]["who"] == "scheduler"
    clock(days=7)
    assert due() == [("calibrate:strict", "retired")]
    judged.lax = False
    clock(days=7)
    assert due() == [("calibrate:strict", "trusted")]
    assert told(pager) == [("trigger", "retired"), ("resolve", "retired")]
    assert len({each.json["dedup_key"] for each in pager.posts}) == 1
    assert ROUTING_KEY.encode() not in stored_bytes()


def test_missed_turns_run_once_also_with_two_schedulers(workspace, clock, judged, pager):
    cli("jobs", "add", "gate", judged.file, "--target", "t")
    clock(days=30)
    threads = [threading.Thread(target=run_due, args=[workspace._context]) for _ in range(2)]
    for step in ("start", "join"):
        for thread in threads:
            getattr(thread, step)()
    assert due() == []
    assert [each.verdict for each in workspace.releases()] == ["pass"]
    assert [row["next_at"] for row in cli_json("jobs", "list")["schedules"]] == [
        "2027-02-10T12:30:00Z",
        "2027-02-06T02:00:00Z",
    ]
    assert pager.posts == []


def test_a_blocked_nightly_gate_and_a_stale_judge_alert_until_they_clear(clock, judged, pager):
    cli("jobs", "add", "gate", "tiny", "--target", "t")
    cli("jobs", "remove", "calibrate:strict")
    for judged.broken, verdict in ((True, "block"), (True, "block"), (False, "pass")):
        clock(days=1)
        assert due() == [("gate:tiny:t", verdict)]
    cli("jobs", "remove", "gate:tiny:t")
    clock(days=6)
    assert due() == []
    cli("calibrate", "strict", "--audit-set", "set")
    due()
    assert told(pager) == [
        *[("trigger", "gate"), ("resolve", "gate"), ("trigger", "stale"), ("resolve", "stale")]
    ]


def test_a_due_backfill_and_a_failed_job_alert(workspace, clock, provider, pager):
    banking = Banking()
    suite = banking.suite(provider)
    workspace.import_traces(suite, banking.traffic("now.csv", 100, 0.12))
    cli("jobs", "add", "coverage", suite, "--cron", "0 * * * *")
    clock(hours=1)
    assert due() == [("coverage:tiny", "backfill")]
    suite.write_text("name: [")
    clock(hours=1)
    assert due(status=1) == [("coverage:tiny", "error")]
    cli("restratify", banking.suite(provider), "--accept")
    due()
    assert told(pager) == [("trigger", "backfill"), ("trigger", "job"), ("resolve", "backfill")]


def test_an_alert_outlasts_an_outage_but_a_refusal_waits_for_a_new_key(
    workspace, clock, pager, monkeypatch
):
    monkeypatch.setattr(monitoring_alerts, "_QUICK_PAUSES", (0, 0, 0))
    store, pager.answer = workspace._context, lambda _: (503, ROUTING_KEY.encode())
    alerts.settle(store, "job x", "Down")
    alerts.settle(store, "job x", None)
    assert (
        monitoring_alerts.deliver(store),
        monitoring_alerts.deliver(store),
        len(pager.posts),
    ) == (2, 2, 3)
    assert "HTTP 503 [hidden key]" in cli("alerts", "list").stdout
    pager.answer = lambda _: (400, b"")
    for _ in range(2):
        clock(hours=2)
        assert (monitoring_alerts.deliver(store), len(pager.posts)) == (2, 4)
    pager.answer = lambda _: (202, b"")
    monitoring_alerts.save_channel(store, "pager", "pagerduty", pager.address, "another")
    assert monitoring_alerts.deliver(store) == 0
    assert told(pager) == [("trigger", "job"), ("resolve", "job")]


def test_slack_gets_text_as_text_and_a_webhook_is_signed(workspace):
    store = workspace._context
    alerts.settle(store, "job x", "<!channel> & " * 400)
    with receiver() as server:
        monitoring_alerts.save_channel(store, "chat", "slack", f"{server.address}/secret-path")
        monitoring_alerts.save_channel(store, "hook", "webhook", server.address, "shared")
        monitoring_alerts.deliver(store)
        assert cli("alerts", "test", "hook").returncode == 0
    slack, hook, test = server.posts
    text = slack.json["blocks"][0]["text"]["text"]
    assert (text[:21], len(text) <= 3000) == ("&lt;!channel&gt; &amp", True)
    signature = hmac.new(b"shared", hook.body, hashlib.sha256).hexdigest()
    assert hook.headers["x-slicewatch-signature"] == f"sha256={signature}"
    assert (hook.json["event"], test.json["kind"]) == ("trigger", "test")
    assert b"secret-path" not in stored_bytes()
    assert "no answer from 127.0.0.1" in cli("alerts", "test", "chat").stderr


@pytest.mark.parametrize("cron", ["nightly", "61 * * * *", "0 0 30 2 *", "* * * * * *"])
def test_a_time_that_never_comes_is_refused(cron):
    cli("suite", "create", "s", "--prompt", "{{q}}")
    assert "is no cron time" in cli("jobs", "add", "coverage", "s", "--cron", cron).stderr
