"""Brings a text into a store by every way there is, and reads back all that the store holds."""

import json
import re
import zlib
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from zipfile import ZipFile

from sqlalchemy import select

from slicewatch.judges.api import audit_set_names
from slicewatch.store import schema
from tests.support.files import echo_cases, write_csv, write_suite
from tests.support.front_ends import http_client
from tests.support.programs import cli, stored_bytes

PADDING = " and some more words" * 20
BOT = """
import json
from pathlib import Path

def answer(v, call_tool=None):
    said = json.loads(Path("said.json").read_text())
    if v["q"] == "q1":
        raise ValueError(said)
    call = {"id": "1", "function": {"name": "look", "arguments": json.dumps({"who": said})}}
    steps = [{"role": "assistant", "content": said, "tool_calls": [call]}]
    steps += [{"role": "tool", "tool_call_id": "1", "content": said}]
    return {"output": f"{v['q']} {said}", "context": [said], "messages": steps}

def worse(v, call_tool=None):
    return "no " + json.loads(Path("said.json").read_text())

def quoting(output, case):
    return {"score": True, "reason": output}
"""


def _span(trace, text, **more):
    attributes = {"openinference.span.kind": "LLM", "input.value": text, "output.value": text}
    nanos = str(int(datetime.now(UTC).timestamp() * 1e9))
    span = {"traceId": trace * 32, "spanId": trace * 16, "name": text, "status": {"message": text}}
    span |= {"startTimeUnixNano": nanos, "endTimeUnixNano": nanos, **more}
    span["attributes"] = [{"key": k, "value": {"stringValue": v}} for k, v in attributes.items()]
    return {"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]}


def _write_traces(text):
    now, long = datetime.now(UTC).isoformat(), text + PADDING
    row = {"timestamp": now, "q": long, "output": long, "expected": text, "context": text}
    write_csv("t.csv", [row | {"id": "row", "tag:kind": text, "note": text}, row | {"id": text}])
    call = {"id": "1", "function": {"name": "look", "arguments": json.dumps({text: [text]})}}
    turns = [{"role": role, "content": text} for role in ("system", "user")]
    turns += [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "content": text}]
    turns += [{"role": "assistant", "content": text}]
    log = {"id": "log", "startTime": now, "messages": turns[:2], "model": text, "response": text}
    lines = [{"messages": turns, "expected": "x"}, log]
    Path("t.jsonl").write_text("\n".join(map(json.dumps, lines)))
    Path("t.json").write_text(json.dumps(_span("a", f"file {text}")))


def bring_in(workspace, provider, text):
    """As traces, answers, errors, reasons and audit items. Returns the releases that it made."""
    Path("bot.py").write_text(BOT)
    Path("said.json").write_text(json.dumps(text + PADDING))
    write_csv("saved.csv", [{"id": f"c{n}", "output": text, "context": text} for n in range(12)])
    provider.answer = lambda call: json.dumps({"reason": text, "score": 1})
    targets = {name: {"python": f"bot:{name}", "retries": 0} for name in ("answer", "worse")}
    app = {"url": f"{provider.address}/ask", "body": {"q": "{{q}}"}}
    targets |= {
        "model": provider.target(),
        "app": {"http": app},
        "saved": {"recorded": "saved.csv"},
    }
    write_suite(
        echo_cases(12, **{"tag:kind": "a"}),
        scorers={"task": "contains"},
        metrics={
            "quoted": {"type": "python", "function": "bot:quoting"},
            "judged": {"type": "judge", "judge": "strict"},
        },
        judges={"strict": provider.target(model="openai/judge", scale="binary", rubric="Ok?")},
        targets=targets,
        gate={"repeats": 1, "allow_uncalibrated": True, "rule": "threshold"},
        reserve={"traces": True},
    )
    _write_traces(text)
    assert workspace.import_traces("suite.yaml", "t.csv", "t.jsonl", "t.json").imported == 5
    with http_client() as client:
        for span in (_span("b", f"sent {text}"), _span("c", text, parentSpanId="d" * 16)):
            assert client.post("/v1/traces?suite=tiny", json=span).status_code == 200
    run("incidents", "add", "tiny", "Oops", "--slice", "kind=a", "--trace", "row")
    run("restratify", "tiny", "--accept", "--expect-outputs")
    run("suite", "from-traces", "fresh", "t.json")
    pin = workspace.pin_baseline("tiny", target="answer", repeats=1).run
    releases = [workspace.gate("tiny", target=name) for name in targets if name != "answer"]
    run("audit", "draw", pin, "--name", "drawn", "--dimension", "task")
    labelled = {"input": text + PADDING, "output": text, "context": text, "rater:a": 1}
    other = {"id": "other", "input": "q", "output": "a", "rater:a": 0}
    write_csv("set.csv", [{"id": "planted", **labelled}, other])
    importing = "audit", "import", "set.csv", "--name", "brought", "--dimension", "task"
    run(*importing)
    write_csv("set.csv", [{"id": "other", "rater:b": 1}])
    run(*importing)
    run("compare", "tiny", "-t", "answer", "-t", "worse", "--judge", "strict")
    return releases


def run(*words):
    done = cli(*words)
    assert done.returncode == 0, done.stderr
    return done.stdout


def exported(workspace, releases):
    """All that commands print and write of the store."""
    printed = []
    for number, each in enumerate(releases):
        out = f"out/{number}"
        reports = [f"--{kind}={out}.{kind}" for kind in ("markdown", "junit", "html", "csv")]
        printed += [run("releases", each.release, "--json", *reports)]
        printed += [run("samples", each.candidate.run, "--json", "--csv", f"{out}-samples.csv")]
        workspace.export_receipt(each.release, f"{out}.zip", bundle=True)
        with ZipFile(f"{out}.zip") as bundle:
            printed += [bundle.read(name).decode() for name in bundle.namelist()]
    workspace.export_baseline("tiny", "out/baseline.json")
    run("cases", "export", "tiny", "-o", "out/cases.jsonl")
    for name in audit_set_names(workspace._context):
        run("audit", "export", name, "-o", f"out/{name}.csv")
    for words in ("traces list tiny", "cases drafts fresh", "log", "jobs list"):
        printed += [run(*words.split(), "--json")]
    files = (each for each in Path("out").iterdir() if each.suffix != ".zip")
    return unescaped("\n".join([*printed, *(each.read_text() for each in files)]))


def held_by(workspace):
    """Every value of every table, and all of a file's bytes, also what is compressed in them."""
    with workspace._context.reading() as session:
        read = session.connection().execute
        found = [repr([*map(tuple, read(select(t)))]) for t in schema.whole().sorted_tables]
    found.append((content := stored_bytes()).decode(errors="ignore"))
    for start in re.finditer(rb"\x78\x9c", content):
        with suppress(zlib.error):
            inner = zlib.decompressobj().decompress(content[start.start() : start.start() + 4096])
            found.append(inner.decode(errors="ignore"))
    return unescaped("\n".join(found))


def unescaped(text):
    return re.sub(r"\\+u([0-9a-f]{4})", lambda found: chr(int(found[1], 16)), text)
