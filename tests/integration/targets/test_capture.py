"""An app's inner calls, with the real SDKs and instrumentors against a loopback provider."""

import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.propagate import extract
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace import SpanKind

from slicewatch import releases
from tests.support.files import echo_cases, write_suite
from tests.support.programs import SLICEWATCH, cli_json, dashboard, free_port, sql
from tests.support.provider import Answer

OPENAI = """\
import asyncio, os, threading
from concurrent.futures import ThreadPoolExecutor
from openai import AsyncOpenAI, OpenAI
plain, awaited, pool = OpenAI(), AsyncOpenAI(), ThreadPoolExecutor(8)

def create(client, text, **more):
    system = {"role": "system", "content": open("prompt.txt").read() + "\\nOn " + text}
    messages = [system, {"role": "user", "content": text}]
    return client.chat.completions.create(model=os.environ["MODEL"], messages=messages, **more)

def sync(q: str):
    pool.submit(create, plain, q + " pooled").result()
    (thread := threading.Thread(target=create, args=(plain, q + " threaded"))).start()
    thread.join()
    return create(plain, q).choices[0].message.content

async def not_sync(q: str):
    await asyncio.gather(create(awaited, q + " pooled"), create(awaited, q + " threaded"))
    return (await create(awaited, q)).choices[0].message.content

def once(q: str):
    return create(plain, q).choices[0].message.content or q
"""
LANGCHAIN = """\
from langchain_core.documents import Document
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import RunnablePassthrough
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI

class Shelf(BaseRetriever):
    def _get_relevant_documents(self, query):
        return [Document(f"all about {query}", metadata={"source": f"{query}.md"})]

@tool
def look_up(word: str) -> str:
    "Looks it up."
    return word.upper()

given = {"docs": Shelf(), "more": look_up, "q": RunnablePassthrough()}
chain = given | RunnablePassthrough() | (lambda x: x["q"]) | ChatOpenAI(model="gpt-4o-mini")

def sync(q: str):
    return chain.invoke(q)

async def not_sync(q: str):
    return await chain.ainvoke(q)
"""


@pytest.fixture(autouse=True)
def _the_apps_settings(provider, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", provider.address_for("openai"))
    monkeypatch.setenv("ANTHROPIC_BASE_URL", provider.address)
    for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY"):
        monkeypatch.setenv(name, "sk-test-key")
    monkeypatch.setenv("MODEL", "gpt-4o-mini")
    Path("prompt.txt").write_text("Be kind.")


def app_suite(code, function, cases, *, apart=True, **settings):
    Path("app.py").write_text(code)
    target = {"python": f"app:{function}", "concurrency": 64}
    target |= {"interpreter": sys.executable} if apart else {}
    rows = echo_cases(cases) if isinstance(cases, int) else cases
    return write_suite(rows, targets={"t": target}, **settings)


def samples_of(workspace, suite):
    """In a process of its own, since instrumenting one lasts."""
    run = cli_json("run", suite, "-t", "t", "--repeats", 1, command=SLICEWATCH)
    return list(workspace.samples(run["run"]))


def said_by(role, sample):
    return sorted(each["content"] for each in sample.messages if each["role"] == role)


@pytest.mark.parametrize(
    ("function", "apart"), [("sync", True), ("not_sync", True), ("sync", False)]
)
def test_each_of_64_samples_at_once_has_exactly_its_own_calls(workspace, provider, function, apart):
    provider.answer = lambda call: Answer(call.prompt, delay=0.05)
    found = samples_of(workspace, app_suite(OPENAI, function, 64, apart=apart))
    assert len(found) == 64
    for each in found:
        assert said_by("user", each) == [each.output + end for end in ("", " pooled", " threaded")]
        assert (each.outcome, each.input_tokens, each.output_tokens) == ("passed", 21, 9)
        assert each.cost == pytest.approx((21 * 0.15 + 9 * 0.6) / 1e6)


@pytest.mark.parametrize("function", ["sync", "not_sync"])
def test_a_langchain_app_feeds_retrieval_and_tools_and_a_call_counts_once(workspace, function):
    calls = '[{"name": "look_up"}]'
    cases = [
        each | {"expected:found": f"{each['q']}.md", "expected:tools": calls}
        for each in echo_cases(64)
    ]
    metrics = {"found": {"type": "retrieval"}, "tools": {"type": "tools"}}
    for each in samples_of(workspace, app_suite(LANGCHAIN, function, cases, metrics=metrics)):
        assert each.scores == {"task": 1, "found": 1, "tools": 1}, each.reasons
        assert (each.context, each.input_tokens) == ((f"all about {each.output}",), 7)
        assert said_by("tool", each) == [each.output.upper()]


@pytest.mark.parametrize(
    "call",
    [
        "from anthropic import Anthropic\nask = lambda v: Anthropic().messages.create("
        "model='claude-haiku-4-5', max_tokens=9, messages=[{'role': 'user', 'content': v['q']}])",
        "from litellm import completion\nask = lambda v: completion("
        "'openai/gpt-4o-mini', [{'role': 'user', 'content': v['q']}])",
    ],
)
def test_the_other_sdks_that_come_with_us(workspace, call, monkeypatch):
    monkeypatch.setenv("LITELLM_LOCAL_MODEL_COST_MAP", "True")
    (found,) = samples_of(workspace, app_suite(call, "ask", 1, apart=False))
    assert (found.output, found.input_tokens, found.output_tokens) == ("q0", 7, 3)
    assert (said_by("assistant", found), found.cost > 0) == (["q0"], True)


@pytest.mark.parametrize("when", ["set_up()", ""])
def test_the_apps_own_tracing_goes_on_also_if_it_samples(workspace, when):
    own = f"""
import functools
from openinference.instrumentation.openai import OpenAIInstrumentor
from opentelemetry.sdk.trace import TracerProvider, export, sampling

@functools.cache
def set_up():
    tracer = TracerProvider(sampler=sampling.TraceIdRatioBased(0.5))
    kept = export.ConsoleSpanExporter(out=open("own.txt", "w"), formatter=lambda span: "x")
    tracer.add_span_processor(export.SimpleSpanProcessor(kept))
    OpenAIInstrumentor().instrument(tracer_provider=tracer)
{when}
lock = threading.Lock()
def ask(q: str):
    with lock:
        set_up()
    return once(q)
"""
    found = samples_of(workspace, app_suite(OPENAI + own, "ask", 40))
    assert {each.input_tokens for each in found} == {7}
    assert 0 < len(Path("own.txt").read_text()) < 40


def test_a_call_that_may_be_anyones_makes_the_figures_unknown(workspace):
    shared = """
import queue
jobs = queue.Queue()
def serve():
    for q, answers in iter(jobs.get, None):
        answers.put(once(q))
threading.Thread(target=serve, daemon=True).start()
def ask(q: str):
    jobs.put((q, answers := queue.Queue()))
    return once(answers.get())
"""
    metrics = {"tools": {"type": "tools", "forbidden": ["refund"]}}
    for each in samples_of(workspace, app_suite(OPENAI + shared, "ask", 4, metrics=metrics)):
        assert (each.cost, each.input_tokens, each.scores["tools"]) == (None, None, None)


def test_a_forbidden_call_is_seen_and_faithfulness_reads_the_inner_prompt(workspace, provider):
    provider.answer = lambda call: Answer(None, tool=("refund", {}))
    Path("checks.py").write_text("def shown(output, case): return 'kind' in case['context'][0]")
    scorers = {
        "task": {"type": "tools", "forbidden": ["refund"]},
        "faithfulness": {"type": "python", "function": "checks:shown"},
    }
    (found,) = samples_of(workspace, app_suite(OPENAI, "once", 1, scorers=scorers))
    assert found.scores == {"task": 0, "faithfulness": 1}


def test_an_inner_model_or_prompt_that_changed_has_moved(workspace, provider):
    suite = app_suite(OPENAI, "once", 6, gate={"repeats": 1})
    workspace.pin_baseline(suite, target="t", repeats=1)
    assert workspace.gate(suite, target="t").moved == ()
    Path("prompt.txt").write_text("Be brief.")
    provider.served_model = "cheaper"
    release = workspace.gate(suite, target="t")
    lines = [releases.examples.diff_lines(workspace._context, release, p) for p in release.moved]
    assert [[line for line in each if line[0] != " "] for each in lines] == [
        ["-inner model: served-model", "+inner model: cheaper"],
        ["-inner prompt: Be kind.", "+inner prompt: Be brief."],
    ]


@pytest.fixture
def traced_app():
    """Starts a web app that exports its spans to an address, and gives the suite's `http`."""
    tracing, servers = TracerProvider(), []
    tracer = tracing.get_tracer("app")

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            q = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["q"]
            said = [{"role": "assistant", "parts": [{"type": "text", "content": q}]}]
            call = {"gen_ai.operation.name": "chat", "gen_ai.output.messages": json.dumps(said)}
            call |= {"gen_ai.usage.input_tokens": int(q[1:]), "gen_ai.usage.output_tokens": 1}
            found = {"openinference.span.kind": "RETRIEVER"}
            found |= {"retrieval.documents.0.document.content": f"on {q}"}
            with tracer.start_as_current_span("POST", extract(self.headers), SpanKind.SERVER):
                for attributes in (found, call):
                    tracer.start_span("step", attributes=attributes).end()
            self.send_response(200)
            self.end_headers()
            self.wfile.write(q.encode())

        def log_message(self, *_):
            pass

    def start(address, headers=None):
        exporter = OTLPSpanExporter(f"{address}/v1/traces", headers=headers)
        tracing.add_span_processor(BatchSpanProcessor(exporter, schedule_delay_millis=200))
        servers.append(server := ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        return {"url": f"http://127.0.0.1:{server.server_port}/", "body": {"q": "{{q}}"}}

    yield start
    tracing.shutdown()
    for server in servers:
        server.shutdown()
        server.server_close()


def check_each_has_its_own_spans(workspace, target):
    target |= {"price": {"input": 1, "output": 2}, "concurrency": 4}
    run = workspace.run(write_suite(echo_cases(12), targets={"t": target}), target="t", repeats=1)
    for number, each in enumerate(workspace.samples(run.run)):
        assert (each.context, each.input_tokens) == ((f"on q{number}",), number)
        assert each.cost == pytest.approx((number + 2) / 1e6)


def test_an_http_apps_spans_join_their_samples(workspace, traced_app):
    http = traced_app(f"http://127.0.0.1:{(port := free_port())}")
    check_each_has_its_own_spans(workspace, {"http": http, "spans_port": port})


def test_also_through_the_server_where_they_are_no_production_traffic(workspace, traced_app):
    token = cli_json("tokens", "create", "app", "--scope", "write")["token"]
    with dashboard(write_suite(echo_cases(1)), verb="serve") as address:
        http = traced_app(
            address, {"authorization": f"Bearer {token}", "x-slicewatch-suite": "tiny"}
        )
        check_each_has_its_own_spans(workspace, {"http": http})
    assert sql(workspace.path, "SELECT count(*) FROM trace") == [(0,)]
