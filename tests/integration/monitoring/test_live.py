import csv
import json
import os
import random
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import httpx
import pytest
import time_machine

from slicewatch.monitoring import live_view
from slicewatch.store import alerts, live
from tests.support.files import write_csv
from tests.support.front_ends import http_client
from tests.support.judged import JudgedSuite
from tests.support.programs import (
    SLICEWATCH,
    answers,
    cli,
    cli_json,
    free_port,
    public_data,
    running,
    stored_bytes,
    wait_until,
)
from tests.support.provider import Answer
from tests.support.traffic import Traffic, send, write_watched_suite

FEEDBACK = "/v1/suites/tiny/feedback"


@pytest.fixture
def traffic():
    write_watched_suite()
    return Traffic()


@pytest.fixture
def fall(workspace, traffic):
    send(workspace, traffic.rows(600) + traffic.rows(200, version="1.1", shipping=0.38))
    (found,) = scored(status=1)["falls"]
    return found


def scored(*words, status=0):
    return cli_json("traces", "score", "tiny", *words, status=status)


def raised(workspace):
    return [each.cause for each in alerts.open_alerts(workspace._context)]


def level(workspace, dimension, name="all"):
    return live_view.summary(workspace._context, "tiny").levels[name][dimension]


def test_a_fall_names_its_slice_its_time_its_size_and_the_version(workspace, traffic):
    before, after = traffic.rows(600), traffic.rows(200, version="1.1", shipping=0.38)
    send(workspace, after + before)
    found = scored(status=1)
    (fall,) = found["falls"]
    assert (found["scored"], found["unscored"]) == (800, 0)
    assert (fall["slice"], fall["dimension"]) == ("topic=shipping", "task")
    assert fall["came_in"] == "version 1.1"
    began = datetime.fromisoformat(after[0]["timestamp"])
    assert abs(datetime.fromisoformat(fall["since"]) - began) < timedelta(minutes=30)
    own = [
        ["gladly" in r["output"] for r in rows if r["tag:topic"] == "shipping"]
        for rows in (before, after)
    ]
    rates = [sum(each) / len(each) for each in own]
    assert [fall["before"], fall["after"]] == pytest.approx(rates, abs=0.05)
    assert (scored(status=1)["scored"], len(raised(workspace))) == (0, 1)


def test_the_real_primes_alert_on_composites_though_the_total_rises(workspace):
    def table(name):
        with (public_data("primes") / name).open(newline="", encoding="utf-8") as file:
            return {row["id"]: row for row in csv.DictReader(file)}

    cases, rows = table("cases.csv"), []
    for version in ("march", "june"):
        said = random.Random(0).sample(list(table(f"{version}.csv").values()), len(cases))
        rows += [cases[e["id"]] | e | {"id": version + e["id"], "version": version} for e in said]
    start = datetime.now(UTC) - timedelta(days=2)
    write_csv(
        "t.csv", [r | {"timestamp": start + timedelta(minutes=n)} for n, r in enumerate(rows)]
    )
    workspace.import_traces(public_data("primes") / "suite.yaml", "t.csv")
    falls = cli_json("traces", "score", "primes", status=1)["falls"]
    (fall,) = (each for each in falls if each["dimension"] == "task")
    assert (fall["slice"], fall["came_in"]) == ("kind=composite", "version june")
    assert [fall["before"], fall["after"]] == pytest.approx([0.988, 0.518], abs=0.02)
    assert "latency" in {each["dimension"] for each in falls}
    assert len(raised(workspace)) == 1


def test_a_change_of_mix_is_no_fall(workspace, traffic):
    rates = {"billing": 0.98, "shipping": 0.4}
    send(workspace, traffic.rows(800, (8, 1, 1), **rates) + traffic.rows(800, (1, 1, 8), **rates))
    assert scored()["falls"] == []


def test_a_fall_everywhere_is_one_alert(workspace, traffic):
    rates = dict.fromkeys(("billing", "returns", "shipping"), 0.4)
    send(workspace, traffic.rows(500) + traffic.rows(500, **rates))
    assert scored(status=1)["falls"]
    assert len(raised(workspace)) == 1


@pytest.mark.parametrize(
    ("dimension", "usual", "worse"),
    [
        ("errors", {}, {"error": "timed out"}),
        ("latency", {"latency_ms": 400}, {"latency_ms": 3000}),
        ("cost", {"cost": 0.001}, {"cost": 0.004}),
        ("thumbs", {"feedback:thumbs": 1}, {"feedback:thumbs": 0}),
    ],
)
def test_errors_latency_cost_and_feedback_are_watched(workspace, traffic, dimension, usual, worse):
    later = [r | (worse if r["tag:topic"] == "returns" else usual) for r in traffic.rows(600)[400:]]
    send(workspace, [row | usual for row in Traffic().rows(400)] + later)
    found = [(each["slice"], each["dimension"]) for each in scored(status=1)["falls"]]
    assert found == [("topic=returns", dimension)]


def test_a_fall_ends_when_the_slice_recovers(workspace, traffic, fall):
    send(workspace, traffic.rows(150, version="1.1", shipping=0.38))
    assert [each["id"] for each in scored(status=1)["falls"]] == [fall["id"]]
    send(workspace, traffic.rows(900, version="1.2"))
    assert (scored()["falls"], raised(workspace)) == ([], [])
    assert cli_json("traces", "fall", fall["id"])["state"] == "recovered"


def test_after_a_level_is_accepted_only_a_further_fall_alerts(workspace, traffic, fall):
    cli_json("traces", "fall", fall["id"], "--accept")
    send(workspace, traffic.rows(600, shipping=0.38))
    assert (scored()["falls"], raised(workspace)) == ([], [])
    send(workspace, traffic.rows(600, shipping=0))
    (further,) = scored(status=1)["falls"]
    assert (further["slice"], further["before"]) == (
        "topic=shipping",
        pytest.approx(0.38, abs=0.08),
    )


def test_a_fall_right_after_an_accepted_one_is_found(workspace, traffic, fall):
    cli_json("traces", "fall", fall["id"], "--accept")
    send(workspace, traffic.rows(600, shipping=0))
    assert [each["slice"] for each in scored(status=1)["falls"]] == ["topic=shipping"]


def test_a_fall_leads_to_its_traces_an_incident_and_a_reserve(workspace, fall):
    failing = cli_json("traces", "fall", fall["id"])["traces"]
    listed = {e["id"]: e for e in cli_json("traces", "list", "tiny", "--limit", 800)["traces"]}
    assert len(failing) > 30
    assert all(
        "go away" in listed[e]["output"] and listed[e]["scores"] == {"task": 0} for e in failing
    )
    first, again = (cli_json("traces", "fall", fall["id"], "--incident")["done"] for _ in range(2))
    assert "5 cases that must pass" in first[0]
    assert "already" in again[0]
    cli_json("traces", "fall", fall["id"], "--reserve")
    suite = workspace._context.stored("tiny").suite
    assert len(suite.cases) == 35
    assert len(suite.reserve) > 200
    assert all("topic=shipping" in case.slices for case in suite.reserve)


def test_a_rare_slice_is_sampled_more_and_weighted_back(workspace, traffic):
    rows = traffic.rows(4_000, (90, 5, 5), billing=1, returns=1, shipping=0)
    send(workspace, rows)
    found = scored("--sample", 0.25)
    assert found["scored"] == pytest.approx(1_000, rel=0.1)
    assert found["scored"] + found["passed_over"] == 4_000
    rare = sum(row["tag:topic"] == "shipping" for row in rows)
    assert level(workspace, "task", "topic=shipping").scored > 0.5 * rare
    assert level(workspace, "task").value == pytest.approx(1 - rare / 4_000, abs=0.01)


def judge_calls(provider):
    return [each.prompt for each in provider.calls if "question" in each.prompt]


@pytest.mark.parametrize("is_trusted", [True, False])
def test_only_a_trusted_judge_raises_an_alert(workspace, provider, is_trusted):
    judged, traffic = JudgedSuite(provider), Traffic()
    if not is_trusted:
        judged.file.write_text(judged.file.read_text().replace("Ok?", "Fine?"))
    send(workspace, traffic.rows(200) + traffic.rows(90, shipping=0))
    found = scored(status=int(is_trusted))
    assert (found["scored"], len(raised(workspace))) == (290, is_trusted)
    assert is_trusted or "raises no alert" in found["notes"][0]


def test_the_server_pays_a_judge_only_when_told_to_and_within_the_cap(workspace, provider):
    JudgedSuite(provider, price={"input": 1_000, "output": 1_000})  # a cent a call
    traffic = Traffic()
    send(workspace, traffic.rows(20))
    cli_json("jobs", "run-due")
    assert judge_calls(provider) == []
    send(workspace, traffic.rows(100))
    found = scored("--max-cost", 0.3)
    assert 27 <= len(judge_calls(provider)) == found["scored"] <= 30
    assert found["passed_over"] == 100 - found["scored"]
    with time_machine.travel(datetime.now(UTC) + timedelta(days=1)):
        send(workspace, traffic.rows(10))
        assert scored()["scored"] == 10
        send(workspace, traffic.rows(100))
        assert cli_json("traces", "score", "suite.yaml")["scored"] <= 20


def test_traces_wait_while_the_judge_is_down_and_what_it_garbles_is_unscored(workspace, provider):
    JudgedSuite(provider)
    send(workspace, Traffic().rows(10))
    provider.answer = lambda _: Answer(status=401)
    refused = cli("traces", "score", "tiny")
    assert (refused.returncode, live.count_waiting(workspace._context, "tiny")) == (2, 10)
    provider.answer = lambda _: "Hm."
    assert scored()["unscored"] == 10
    assert "task" not in live_view.summary(workspace._context, "tiny").levels["all"]


@pytest.mark.parametrize("store", ["sqlite", "postgres"])
def test_feedback_may_come_early_or_late_and_replaces_the_users_own(request, store):
    if store == "postgres":
        request.getfixturevalue("on_postgres")
    workspace, rows = request.getfixturevalue("workspace"), Traffic().rows(3)
    write_watched_suite()
    send(workspace, rows[:1])
    scored()
    with http_client(scope="feedback") as client:
        for trace, user, value in [("t0", "a", 1), ("t0", "b", 0), ("t1", "a", 1)]:
            sent = {"trace": trace, "name": "thumbs", "value": value, "user": user}
            assert client.post(FEEDBACK, json=sent).status_code == 200
        send(workspace, rows[1:])
        scored()
        assert level(workspace, "thumbs")[::3] == (0.75, 2)
        client.post(FEEDBACK, json=sent | {"value": 0})
    scored()
    assert level(workspace, "thumbs")[::3] == (0.25, 2)


def test_feedback_comes_from_a_table_and_from_langfuses_scores(workspace, traffic):
    send(workspace, traffic.rows(3))
    write_csv("late.csv", [{"id": "t0", "feedback:thumbs": "down"}])
    scores = [
        {"id": "s1", "traceId": "t1", "name": "thumbs", "value": 1, "source": "API"},
        {"id": "s2", "traceId": "t2", "name": "thumbs", "value": 1, "source": "EVAL"},
    ]
    Path("scores.json").write_text(json.dumps({"data": scores}))
    workspace.import_traces("tiny", "late.csv", "scores.json")
    scored()
    assert level(workspace, "thumbs")[::3] == (0.5, 2)


def test_a_feedback_token_can_do_nothing_else(workspace, traffic):
    send(workspace, traffic.rows(1))
    with http_client(scope="feedback") as client:
        others = (
            client.get("/v1/suites"),
            client.post("/v1/suites/tiny/traces", json={"traces": []}),
        )
        assert [each.status_code for each in others] == [403, 403]
        sent = {"trace": "t0", "name": "thumbs", "value": 1}
        flaws = {"value": 5}, {"name": "task"}, {"comment": "x" * 100_000}
        assert [client.post(FEEDBACK, json=sent | e).status_code for e in flaws] == [422, 400, 400]


def test_disputed_traces_become_an_audit_set_that_decides_no_trust(workspace, provider):
    JudgedSuite(provider)
    rows = Traffic().rows(60)
    send(workspace, [row | {"feedback:thumbs": 1} for row in rows])
    scored()
    cli_json("traces", "disputed", "tiny", "--name", "odd")
    cli("audit", "export", "odd", "-o", "odd.jsonl")
    drawn = {json.loads(each)["output"] for each in Path("odd.jsonl").read_text().splitlines()}
    assert drawn == {row["output"] for row in rows if "[bad]" in row["output"]} != set()


def test_comments_are_masked_forgotten_and_expire(workspace, traffic):
    send(workspace, traffic.rows(2))
    with http_client() as client:
        for trace, comment in [("t0", "I am Zebulon Quax"), ("t1", "Mail ada@example.org, Ymir")]:
            client.post(
                FEEDBACK, json={"trace": trace, "name": "thumbs", "value": 0, "comment": comment}
            )
    scored()
    assert b"Zebulon" in stored_bytes()
    cli_json("forget", "--text", "zebulon quax", "--yes")
    assert b"Zebulon" not in stored_bytes()
    assert b"ada@example" not in stored_bytes()
    assert live.feedback_on(workspace._context, "tiny", ["t1"])
    cli("traces", "expire", "tiny", "--keep-days", 1)
    assert not live.feedback_on(workspace._context, "tiny", ["t1"])
    assert not live_view.summary(workspace._context, "tiny").levels


def test_a_kill_loses_nothing_that_was_acknowledged_and_nothing_counts_twice(workspace, traffic):
    send(workspace, traffic.rows(1))
    token, port = cli_json("tokens", "create", "app", "--scope", "write")["token"], free_port()
    address, traces, verdicts = f"http://127.0.0.1:{port}", {"t0"}, set()
    client = httpx.Client(base_url=address, headers={"Authorization": f"Bearer {token}"})

    def post(row):
        with suppress(httpx.TransportError):
            if client.post("/v1/suites/tiny/traces", json={"traces": [row]}).is_success:
                traces.add(row["id"])
            if client.post(
                FEEDBACK, json={"trace": row["id"], "name": "up", "value": 1}
            ).is_success:
                verdicts.add(row["id"])

    serve = [*SLICEWATCH, "serve", "--port", port]
    with client, running(serve, start_new_session=True) as server, ThreadPoolExecutor(8) as pool:
        wait_until(lambda: answers(f"{address}/_stcore/health"))
        pool.map(post, traffic.rows(4_000))
        wait_until(lambda: len(live.latest(workspace._context, "tiny", "all", "up", 20)) == 20)
        os.killpg(server.pid, signal.SIGKILL)
        server.wait()
        pool.shutdown(cancel_futures=True)
    scored()
    kept = {e["id"]: e for e in cli_json("traces", "list", "tiny", "--limit", 5_000)["traces"]}
    assert traces <= kept.keys()
    assert verdicts <= (rated := {name for name, each in kept.items() if each["feedback"]})
    assert [level(workspace, name).scored for name in ("task", "up")] == [len(kept), len(rated)]
