import gzip
import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
import time_machine

from slicewatch import InputError
from slicewatch.disk.tables.values import parse_timestamp
from tests.support.files import echo_cases, write_csv, write_suite
from tests.support.programs import cli, cli_json, public_data, stored_bytes

NOON = "2025-03-04T12:00:00Z"
NANOS = 1741089600 * 10**9


def imported(*files, options=(), **settings):
    suite = write_suite(echo_cases(2, **{"tag:topic": "bills"}), **settings)
    counts = cli_json("traces", "import", *files, "--suite", suite, *options)
    return counts, sorted(cli_json("traces", "list", suite)["traces"], key=lambda t: t["id"])


def lines(name, *records):
    Path(name).write_text("\n".join(r if isinstance(r, str) else json.dumps(r) for r in records))
    return name


def ago(**time):
    return (datetime.now(UTC) - timedelta(**time)).isoformat()


@pytest.mark.parametrize(
    ("file", "question", "output", "latency"),
    [
        ("langfuse-openai-agents", "What's the weather in Tokyo?", "The weather in Tokyo", 2190),
        ("langfuse-pydantic-ai", "programming", "Why do programmers hate nature?  \nIt", 7424),
        (
            "otlp-openinference",
            "what was meta's revenue in Q4 2023",
            "Meta Platforms Inc.'s revenue in Q4 2023 was $40.1 billion.",
            1785.88,
        ),
        ("tempo-genai", "list all helm releases\n", "There are two Helm releases", 4661.15),
    ],
)
def test_real_exports(file, question, output, latency):
    path = public_data("exports") / f"{file}.json"
    counts, (trace,) = imported(path)
    assert (counts["imported"], counts["duplicates"], counts["skipped"]) == (1, 0, 0)
    assert trace["variables"]["q"] == question
    assert trace["output"].startswith(output)
    assert trace["latency_ms"] == pytest.approx(latency, abs=0.01)
    assert bool(trace["context"]) == (file == "otlp-openinference")
    assert imported(path)[0]["duplicates"] == 1


def test_a_plain_table_counts_what_it_skips_and_why():
    Path("t.csv").write_bytes(
        "\ufeffExport of March\r\n\r\nID;Timestamp;Q;Latency MS;Tag:Topic\r\n"
        f"0042;{NOON};hello;12,5;NA\r\n0042;{NOON};again;;\r\nb;yesterday;x;;\r\nc;;x;;\r\n"
        f"d;{NOON};;;\r\ne;{NOON};x;;;stray\r\nf;2999-01-01;x;;\r\n".encode()
    )
    counts, (trace,) = imported("t.csv")
    assert (counts["imported"], counts["duplicates"], counts["skipped"]) == (1, 1, 5)
    assert [each["first"] for each in counts["reasons"]] == [
        f"t.csv, row {n}" for n in range(6, 11)
    ]
    assert (trace["id"], trace["variables"], trace["latency_ms"]) == ("0042", {"q": "hello"}, 12.5)
    assert trace["tags"] == {"topic": ["NA"]}


def test_a_table_without_a_needed_column_names_it_and_a_mapping_mends_that():
    write_csv("t.csv", [{"id": "a", "created": NOON, "text": "hi", "plan": "pro"}])
    suite = write_suite(echo_cases(1))
    refused = cli("traces", "import", "t.csv", "--suite", suite)
    assert refused.returncode == 2
    assert "--map COLUMN=timestamp" in refused.stderr
    mapped = ["--map", "created=timestamp", "--map", "text=q", "--map", "plan=tag:plan"]
    _, (trace,) = imported("t.csv", options=mapped)
    assert (trace["variables"], trace["tags"]) == ({"q": "hi"}, {"plan": ["pro"]})


@pytest.mark.parametrize(
    "written",
    [
        *(NOON, "2025-03-04 13:00:00+01:00", "2025/03/04 12:00", "04.03.2025 12:00"),
        *("4 March 2025 12:00", "Mar 4, 2025 12:00 PM", "Tue, 04 Mar 2025 12:00:00 GMT"),
        *(1741089600, "1741089600000", NANOS, "1741089600,0"),
    ],
)
def test_spellings_of_a_moment(written):
    assert parse_timestamp(written) == datetime(2025, 3, 4, 12, tzinfo=UTC)


@pytest.mark.parametrize("written", ["12:00", "4500", "March", "2025-03-04 12:00 CST", ""])
def test_what_is_no_moment(written):
    with pytest.raises(ValueError, match=r".*"):
        parse_timestamp(written)


@pytest.mark.parametrize(("other", "month"), [("25/03/2025", "03"), ("03/25/2025", "04")])
def test_another_row_tells_day_from_month(other, month):
    write_csv(
        "t.csv", [{"id": i, "timestamp": t, "q": "x"} for i, t in enumerate(["04/03/2025", other])]
    )
    counts, traces = imported("t.csv")
    assert (counts["imported"], traces[0]["timestamp"][5:7]) == (2, month)


def test_dates_that_nothing_settles_are_refused(workspace):
    write_csv("t.csv", [{"id": "a", "timestamp": "04/03/2025", "q": "x"}])
    with pytest.raises(InputError, match="either number could be the month"):
        workspace.import_traces(write_suite(echo_cases(1)), "t.csv")


def otlp(trace, events=(), **attributes):
    def pairs(values):
        return [{"key": key, "value": {"stringValue": value}} for key, value in values.items()]

    span = {
        "traceId": trace,
        "startTimeUnixNano": str(NANOS),
        "endTimeUnixNano": NANOS + 250_000_000,
        "attributes": pairs(attributes),
        "events": [{"name": name, "attributes": pairs(details)} for name, details in events],
    }
    return {"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]}


def test_the_users_request_is_told_from_the_steps_around_it():
    def span(trace, name, start, parent, **tags):
        return {
            **{
                "traceID": trace,
                "spanID": name,
                "startTime": NANOS // 1000 + start,
                "duration": 900,
            },
            "references": [{"refType": "CHILD_OF", "spanID": parent}] if parent else [],
            "tags": [{"key": key, "type": "string", "value": value} for key, value in tags.items()],
        }

    def step(kind, said):
        return {"gen_ai.operation.name": kind, "gen_ai.prompt.0.content": said}

    def trace(name, *spans):
        return {"traceID": name, "spans": [span(name, *place, **tags) for *place, tags in spans]}

    entity = {
        "traceloop.entity.input": '{"args": ["Why?"], "kwargs": {}}',
        "traceloop.entity.output": '"So."',
    }
    found = {"gen_ai.retrieval.documents": '[{"id": "d", "content": "A fact."}]'}
    data = [
        trace(
            "a", ("1", 0, "0", step("embeddings", "vector")), ("2", 5, "0", step("chat", "Why?"))
        ),
        trace(
            "b",
            ("1", 0, "0", step("chat", "Long prompt")),
            ("0", 5, None, step("invoke_workflow", "Why?")),
        ),
        trace("c", ("0", 0, None, entity), ("1", 5, "0", found)),
        trace("d", ("0", 0, None, {"openinference.span.kind": "TOOL", "input.value": "42"})),
    ]
    Path("jaeger.json").write_text(json.dumps({"data": data}))
    counts, traces = imported("jaeger.json")
    assert ([each["variables"]["q"] for each in traces], counts["skipped"]) == (["Why?"] * 3, 1)
    assert (traces[2]["output"], traces[2]["context"]) == ("So.", ["A fact."])


def test_otlp_in_each_convention():
    def parts(role, text):
        return json.dumps([{"role": role, "parts": [{"type": "text", "content": text}]}])

    numbered = {
        f"llm.input_messages.{n}.message.{key}": value
        for n in sorted(range(11), key=str)
        for key, value in (("role", ["user", "assistant"][n % 2]), ("content", f"turn {n}"))
    }
    current = {
        "gen_ai.system_instructions": '[{"type": "text", "content": "Be brief."}]',
        "gen_ai.input.messages": parts("user", "hi"),
        "gen_ai.output.messages": parts("assistant", "hello"),
        "topic": "bills",
    }
    events = [("gen_ai.user.message", {"content": "ping"}), ("gen_ai.choice", {"message": "pong"})]
    hidden = {"openinference.span.kind": "LLM", "input.value": "__REDACTED__"}
    documents = otlp("a", **current), otlp("b", **numbered), otlp("c", events), otlp("d", **hidden)
    counts, (a, b, c) = imported(lines("t.json", *documents, otlp("e", url="/health")))
    assert counts["skipped"] == 2
    assert [turn["content"] for turn in json.loads(a["variables"]["messages"])] == [
        "Be brief.",
        "hi",
    ]
    assert (a["output"], a["latency_ms"], a["tags"]) == ("hello", 250, {"topic": ["bills"]})
    assert (b["variables"]["q"], c["variables"]["q"], c["output"]) == ("turn 10", "ping", "pong")


def test_langfuse_tables_and_litellm_logs_give_only_chosen_fields():
    asked = [{"role": "user", "content": "hi"}]
    observation = {
        "id": "o",
        "trace_id": "a",
        "type": "GENERATION",
        "start_time": "2025-03-04 12:00:00.000",
        "end_time": "2025-03-04 12:00:01.500",
        "latency": 1.5,
        "input": json.dumps(asked),
        "output": json.dumps({"role": "assistant", "content": "hello"}),
        "trace_tags": '["bills", "beta"]',
    }
    write_csv("langfuse.csv", [observation])
    log = {
        "id": "b",
        "messages": asked,
        "response": {"choices": [{"message": {"role": "assistant", "content": "hello"}}]},
        "startTime": 1741089600.0,
        "endTime": 1741089601.5,
        "response_time": 0.1,
        "request_tags": ["topic:bills", "User-Agent: curl"],
        "requester_ip_address": "192.0.2.7",
        "metadata": {"user_api_key_hash": "hash-of-a-key"},
    }
    _, traces = imported("langfuse.csv", lines("litellm.jsonl", log))
    found = [(t["variables"]["q"], t["output"], t["latency_ms"], t["tags"]) for t in traces]
    assert found == [("hi", "hello", 1500, {"topic": ["bills"]})] * 2
    assert b"192.0.2.7" not in stored_bytes()
    assert b"hash-of-a-key" not in stored_bytes()


@pytest.mark.parametrize("user", ["user_id", "userId"])
def test_langfuses_table_of_traces_is_read_without_its_users(user):
    row = {"id": "a", "timestamp": "2025-03-04 12:00:00.000", "name": "chat", user: "customer-4711"}
    row |= {"bookmarked": "false", "tags": '["bills"]', "output": '"hello"'}
    write_csv("traces.csv", [row | {"input": json.dumps({"args": ["hi"], "kwargs": {}})}])
    _, (trace,) = imported("traces.csv")
    assert (trace["variables"], trace["output"]) == ({"q": "hi"}, "hello")
    assert b"customer-4711" not in stored_bytes()


def test_chat_lines_packed_with_gzip():
    turns = [
        {"role": "user", "content": [{"type": "text", "text": "hi"}, {"type": "image_url"}]},
        {"role": "assistant", "content": None, "tool_calls": [{}]},
        {"role": "tool", "content": "sunny"},
        {"role": "assistant", "content": "hello"},
    ]
    plain = Path(lines("t.jsonl", {"messages": turns}, "{cut", "", "7", '{"q": "\\ud83d"}'))
    Path("t.jsonl.gz").write_bytes(gzip.compress(plain.read_bytes()))
    counts, (trace,) = imported("t.jsonl.gz", "t.jsonl")
    assert (counts["imported"], counts["duplicates"], counts["skipped"]) == (1, 1, 6)
    assert (trace["variables"]["q"], trace["output"]) == ("hi", "hello")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.json", b'[{"id": "a", "q', "cut short"),
        ("t.csv", "id,timestamp,q\na,2025-03-04,perch\xe9".encode("cp1252"), "not UTF-8"),
        ("t.csv.gz", b"plain", "gzip"),
        ("t.csv", b"", "no trace"),
        ("t.pdf", b"x", "unknown kind"),
    ],
)
def test_an_unreadable_file_names_the_cause(workspace, name, content, message):
    Path(name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        workspace.import_traces(write_suite(echo_cases(1)), name)


def test_masked_text_never_reaches_the_store_and_old_traces_expire():
    rows = [("new", ago(days=1)), ("mid", ago(days=20)), ("old", ago(days=40))]
    write_csv("t.csv", [{"id": i, "timestamp": t, "q": "I am a@example.org"} for i, t in rows])
    counts, traces = imported("t.csv", traces={"mask": True, "keep_days": 30})
    assert (counts["skipped"], [t["variables"]["q"] for t in traces]) == (1, ["I am [email]"] * 2)
    assert b"example.org" not in stored_bytes()
    with time_machine.travel(datetime.now(UTC) + timedelta(days=15)):
        assert "Deleted 1 " in cli("traces", "expire", "suite.yaml").stdout


def test_a_suite_starts_from_a_stratified_sample_of_the_last_month():
    rows = [
        {"id": n, "timestamp": ago(days=40 if n >= 1000 else 3), "question": f"q{n}", "output": "a"}
        | {"tag:plan": "pro" if n % 10 == 0 else "free"}
        for n in range(1100)
    ]
    write_csv("t.csv", rows)
    started = cli_json("suite", "from-traces", "fresh", "t.csv")
    assert (started["cases"], started["expecting_production"]) == (0, 200)
    assert cli_json("cases", "list", "fresh")["cases"] == []
    cli_json("cases", "drafts", "fresh", "--accept", "all")
    cases = cli_json("cases", "list", "fresh")["cases"]
    assert sum(case["tags"]["plan"] == ["pro"] for case in cases) == 20
    assert max(int(case["id"]) for case in cases) < 1000
    assert cli_json("coverage", "fresh")["stratified_at"]


def test_an_incident_is_overdue_until_its_trace_is_a_case():
    write_csv("t.csv", [{"id": "a", "timestamp": NOON, "q": "refund?", "output": "wrong"}])
    imported("t.csv")
    added = cli_json(
        "incidents", "add", "tiny", "Wrong", "--slice", "topic=refunds", "--trace", "a"
    )
    assert cli_json("incidents", "list", "tiny")["incidents"][0]["state"] == "open"
    cli("traces", "expire", "tiny", "--keep-days", 1)
    with time_machine.travel(datetime.now(UTC) + timedelta(hours=49)):
        assert cli_json("incidents", "list", "tiny", status=1)["incidents"][0]["state"] == "overdue"
        assert "right answer" in cli("incidents", "case", added["incident"]).stderr
        cli_json("incidents", "case", added["incident"], "--expected", "right")
        assert cli_json("incidents", "list", "tiny")["incidents"][0]["state"] == "covered"
    case = cli_json("cases", "list", "tiny")["cases"][-1]
    assert (case["bucket"], case["expected"], case["tags"]) == (
        "replay",
        "right",
        {"topic": ["refunds"]},
    )
