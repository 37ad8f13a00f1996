import gzip
import json
import re
import subprocess
import sys
from datetime import timedelta
from pathlib import Path

import httpx
import pytest
import time_machine
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from starlette.testclient import TestClient

from slicewatch import clock
from slicewatch.frontends.http.app import build
from slicewatch.model import limits
from slicewatch.model.definition import TraceSettings
from slicewatch.suites import editing
from tests.support.front_ends import as_a_server
from tests.support.judged import JudgedSuite
from tests.support.programs import cli, cli_json, dashboard, sql, stored_bytes, wait_until


def bearer(name, scope="write"):
    return {
        "Authorization": f"Bearer {cli_json('tokens', 'create', name, '--scope', scope)['token']}"
    }


@pytest.fixture
def judged(provider):
    return JudgedSuite(provider)


@pytest.fixture
def api(workspace, judged):
    return TestClient(build(as_a_server()), headers=bearer("ci"))


def span(number, parent, **attributes):
    pairs = [{"key": key, "value": {"stringValue": text}} for key, text in attributes.items()]
    ids = {"traceId": "ab" * 16, "spanId": f"{number:016}", "parentSpanId": parent}
    whole = ids | {"startTimeUnixNano": int(clock.now().timestamp() * 1e9), "attributes": pairs}
    return {"resourceSpans": [{"scopeSpans": [{"spans": [whole]}]}]}


def test_a_real_server_catches_up_gates_takes_otlp_and_survives_schemathesis(workspace, judged):
    headers = bearer("ci")
    cli("jobs", "add", "coverage", "tiny")
    sql(workspace.path, "UPDATE schedule SET next_at = '2020-01-01 00:00:00.000000'")
    with dashboard(verb="serve") as address, httpx.Client(base_url=address, headers=headers) as api:
        wait_until(lambda: cli_json("jobs", "list")["schedules"][1]["last_status"] == "no data")
        judged.broken = True
        accepted = api.post("/v1/gates", json={"suite": "tiny", "target": "t"})
        assert accepted.status_code == 202
        wait_until(lambda: api.get(accepted.headers["location"]).json()["status"] == "done")
        job = api.get(accepted.headers["location"]).json()
        release = job["release"]["release"]
        assert api.get(f"/v1/releases/{release}").json() == cli_json("releases", release)
        assert "Blocked" in api.get(f"/v1/releases/{release}/report").text
        assert (
            api.get(f"/v1/runs/{job['job']}/samples?limit=2").json()["samples"][1]["output"]
            == "[bad]"
        )
        Path("key.pem").write_text(api.get("/v1/receipt-key").text)
        Path("b.zip").write_bytes(api.get(f"/v1/releases/{release}/bundle").content)
        receipt = cli_json("receipt", "verify", "b.zip", "--key", "key.pem")["receipt"]
        assert (receipt["decided_by"], receipt["judge"]["spearman_vs_humans"]) == ("token ci", 1)
        export_a_trace_span_by_span(address, headers)
        assert api.post("/v1/suites", content=bytes(limits.REQUEST_BYTES + 1)).status_code == 413
        fuzz(address, headers, {"release": release, "run": job["job"], "job": job["job"]})


def export_a_trace_span_by_span(address, headers):
    tracing, named = TracerProvider(), headers | {"x-slicewatch-suite": "tiny"}
    exporter = OTLPSpanExporter(f"{address}/v1/traces", headers=named, compression=Compression.Gzip)
    tracing.add_span_processor(SimpleSpanProcessor(exporter))
    tracer = tracing.get_tracer("app")
    with tracer.start_as_current_span("request"):
        for asked, said in (("Where is it?", "Let me look."), ("Tool says: Rome", "In Rome.")):
            attributes = {"gen_ai.prompt.0.content": asked, "gen_ai.completion.0.content": said}
            tracer.start_span("chat", attributes=attributes).end()
    tracing.shutdown()
    (trace,) = cli_json("traces", "list", "tiny")["traces"]
    assert (trace["variables"]["q"], trace["output"]) == ("Where is it?", "In Rome.")


def fuzz(address, headers, ids):
    known = "".join(
        f'"path.{name}" = "{value}"\n' for name, value in (ids | {"suite": "tiny"}).items()
    )
    Path("schemathesis.toml").write_text(f"[parameters]\n{known}")
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{address}/openapi.json"]
    options = "--checks not_a_server_error --phases coverage,fuzzing --max-examples 8 --seed 1"
    options += " --generation-database none --suppress-health-check all"
    token = ["--header", f"Authorization: {headers['Authorization']}"]
    found = subprocess.run([*command, *options.split(), *token], capture_output=True, text=True)
    assert found.returncode == 0, found.stdout[-5000:]
    assert int(re.search(r"(\d+) generated", found.stdout)[1]) > 300


def test_every_route_but_health_needs_a_token_that_is_not_revoked(api):
    paths = api.get("/openapi.json").json()["paths"] | {"/openapi.json": ["get"]}
    reader, revoked = bearer("reader", "read"), bearer("old")
    cli("tokens", "revoke", "old")
    assert len(paths) > 20
    for path, methods in paths.items():
        for method in methods:
            statuses = [
                api.request(method, path, headers=headers).status_code
                for headers in ({"Authorization": ""}, revoked, reader)
            ]
            assert statuses[:2] == ([200, 200] if path == "/health" else [401, 401]), path
            assert (statuses[2] == 403) == (method == "post"), path
    assert reader["Authorization"][7:].encode() not in stored_bytes()


def test_a_body_is_too_large_also_unannounced_or_packed(api):
    pieces = (bytes(limits.MIB) for _ in range(17))
    assert api.post("/v1/suites", content=pieces).status_code == 413
    packed = gzip.compress(bytes(limits.REQUEST_BYTES + 1))
    reply = api.post("/v1/traces?suite=tiny", content=packed, headers={"Content-Encoding": "gzip"})
    assert reply.status_code == 413


def test_calibration_reports_or_retires(api, judged):
    judged.lax = True
    asked = {"judge_id": "strict", "audit_set": "set", "min_spearman": 0.7, "min_kappa": 0.6}
    for on_fail, state, alerts in (
        ("report", "trusted", 0),
        ("retire_judge_and_page", "retired", 1),
    ):
        found = api.post(
            "/v1/regression/judges/calibrate", json=asked | {"on_fail": on_fail}
        ).json()
        standing = cli_json("judges", "list")
        assert (found["passed"], found["kappa"]) == (False, 0)
        assert (standing["judges"][0]["state"], len(standing["alerts"])) == (state, alerts)


@pytest.mark.parametrize(
    "check",
    [
        {"type": "python", "function": "os:getcwd"},
        {"type": "cosine", "model": "/some/folder"},
        {"type": "judge", "model": "openai/x", "api_key_env": "HOME"},
    ],
)
def test_a_caller_names_no_code_path_or_variable(api, check):
    case = {"id": "new", "q": "q", "expected": "e"}
    refused = api.post("/v1/suites/tiny/cases", json={"cases": [case | {"checks": [check]}]})
    assert (refused.status_code, "only in a suite file" in refused.text) == (400, True)
    assert api.post("/v1/suites/tiny/cases", json={"cases": [case]}).json()["added"] == 1
    gate = {"suite": "tiny", "target": "t"}
    assert api.post("/v1/gates", json=gate | {"suite": "suite.yaml"}).status_code == 404
    assert api.post("/v1/gates", json=gate | {"baseline": "cases.csv"}).status_code == 400
    assert api.post("/v1/gates", json=gate | {"target": {"python": "a:b"}}).status_code == 422


def test_cases_go_back_in_as_they_came_out_and_mistakes_are_named(api):
    case = {"id": "new", "variables": {"q": "q"}, "expected": "e", "tags": {"kind": ["a", "b"]}}
    assert api.post("/v1/suites/tiny/cases", json={"cases": [case]}).json()["added"] == 1
    listed = api.get("/v1/suites/tiny/cases").json()["cases"]
    assert listed[-1] == case
    assert api.post("/v1/suites/tiny/cases", json={"cases": listed}).json()["changed"] == 0
    assert "Content-Type" in api.post("/v1/gates", data={"suite": "tiny"}).text
    assert [api.get(f"/v1/{of}?suite=tny").status_code for of in ("runs", "releases")] == [404] * 2


def test_spans_without_a_root_wait_masked_and_are_imported_once_quiet(api, workspace):
    editing.set_trace_settings(workspace._context, "tiny", TraceSettings(mask=True))
    asked = json.dumps([{"role": "user", "content": "I am ann@example.com", "n": 1234567890}])
    sent = span(1, "f" * 16, **{"gen_ai.input.messages": asked})
    assert api.post("/v1/traces?suite=tiny", json=sent).json() == {}
    cli("jobs", "run-due")
    assert cli_json("traces", "list", "tiny")["total"] == 0
    with time_machine.travel(clock.now() + timedelta(minutes=6)):
        cli("jobs", "run-due")
    assert cli_json("traces", "list", "tiny")["traces"][0]["variables"]["q"] == "I am [email]"
    assert b"ann@example" not in stored_bytes()
    rows = [{"id": "a", "timestamp": "2026-01-01", "q": "hi"}, {"id": "b", "q": "no time"}]
    found = api.post("/v1/suites/tiny/traces", json={"traces": rows}).json()
    assert (found["imported"], found["skipped"]) == (1, 1)


def test_listening_beyond_loopback_needs_sign_in_or_the_flag():
    refused = cli("serve", "--host", "0.0.0.0")
    assert (refused.returncode, "--allow-anonymous" in refused.stderr) == (2, True)
