"""The demo: a month of the sample bot and its traffic, ending in a blocked release."""

import csv
import io
import json
import random
from collections.abc import Container
from dataclasses import replace
from datetime import timedelta

from slicewatch import clock
from slicewatch._util.package import DATA
from slicewatch.clock import now
from slicewatch.frontends.workspace import Workspace
from slicewatch.judges import audit_draw, audit_set
from slicewatch.judges.audit_set import RaterLabel
from slicewatch.judges.calibrate import calibrate
from slicewatch.model.errors import InputError
from slicewatch.model.release import Release
from slicewatch.model.suite import Suite
from slicewatch.runs.plan import SuiteSource
from slicewatch.store import releases, settings, suites, traces
from slicewatch.store.database import Store
from slicewatch.store.location import DEFAULT_PATH
from slicewatch.traces import incidents
from slicewatch.traces.importer import import_traces
from slicewatch.traces.trace_file import TraceFile
from slicewatch.traces.traffic import recent

DAYS = 30
_TRACES_A_DAY, _QUOTES = 30, 2_000
_OPENINGS = ("", "", "", "Hi! ", "Hello, ", "Ciao, ")
DEFAULT_STORE = str(DEFAULT_PATH.with_name("demo.db"))
SUITE = DATA / "demo" / "suite.yaml"
AGENT = DATA / "demo" / "agent.yaml"
SWAP = DATA / "demo" / "quotes.yaml"
_LABELLED, _TO_TRY = "v1-answers", "try-labelling"
_QUESTION = "Does the answer give the customer the expected fact?\n\n1: yes. 0: no."
TOUR = """
In the dashboard:
  Releases   shows this verdict. "Explain the change" finds the input that caused it.
  Failures   shows the pattern that the broken cases share.
  Compare    ranks three versions of the bot, slice by slice.
  Overview   also has support-orders, an agent that says the same but forgets a refund,
             and support-quotes, a swap of models whose doubtful slice the reserve settled.
  Traces     shows, for support-quotes under Live, a slice that has fallen in production.
"""
_GATED_ON_DAYS = (4, 10, 16, 21, 26)


def up_to(suite: Suite, last: int, known: Container[str] = ()) -> TraceFile:
    """Days count from the start of the month, and `last` is today."""
    with (DATA / "demo" / "new_topic.csv").open(encoding="utf-8") as file:
        new_topic = [row | {"tag:topic": "subscriptions"} for row in csv.DictReader(file)]
    usual = [
        {"question": case.text, "expected": case.expected}
        | {f"tag:{key}": values[0] for key, values in case.tags.items()}
        for case in suite.cases
        if case.counted_bucket == "production"
    ]
    rows = []
    for day in range(last + 1):
        draw = random.Random(day)
        for number in range(_TRACES_A_DAY):
            is_new = draw.random() < 0.01 + 0.2 * (day / DAYS) ** 2
            row = dict(draw.choice(new_topic if is_new else usual))
            # The shop's phone app came out in mid-month, at first in Italy.
            if row["tag:language"] == "it" and draw.random() < (day - 10) / 8:
                row["question"] = _with_typos(row["question"], draw)
            asked = now() - timedelta(days=last - day + draw.random())
            row["question"] = draw.choice(_OPENINGS) + row["question"]
            rows.append(row | {"id": f"d{day:02}-{number:02}", "timestamp": asked.isoformat()})
    new = (row for row in rows if row["id"] not in known)
    return TraceFile("traffic.jsonl", io.BytesIO("\n".join(map(json.dumps, new)).encode()))


def _with_typos(text: str, draw: random.Random) -> str:
    cuts = ((word, draw.randrange(len(word) // 2, len(word))) for word in text.split())
    return " ".join(word[:cut] + word[cut + 1 :] if len(word) > 3 else word for word, cut in cuts)


def run_demo(workspace: Workspace) -> Release:
    """Pins the bot's first version, watches it for a month, and gates the second."""
    store = workspace._context
    if suites.names(store) and not settings.get(store, settings.SAMPLE_DATA):
        raise InputError(
            f"{store.location} holds your own suites, and the demo keeps to a store of its own. "
            "Leave out --db."
        )
    settings.put(store, settings.SAMPLE_DATA, True)
    source = store.find(SUITE)
    if not releases.newest_first(store, limit=1):
        _live_the_month(Workspace(store.location.address), source)
    _catch_up(store, source, DAYS)
    release = workspace.gate(SUITE, target="v2", layer="replay")
    if not audit_set.exists(store, _TO_TRY):
        audit_draw.draw(
            store, release.candidate.run, _TO_TRY, "task", scale="binary", rubric=_QUESTION
        )
    if not traces.span_of(store, "support-quotes")[0]:
        import_traces(store, store.find(SWAP).suite, [quoted_in_production()])
        workspace.score_traces(SWAP)
    return release


def quoted_in_production() -> TraceFile:
    """A fortnight. Four days ago, a version came in that often has Norway's old fees."""
    with (DATA / "demo" / "quote_cases.csv").open(encoding="utf-8") as file:
        cases = list(csv.DictReader(file))
    draw, rows = random.Random(0), []
    for number in range(_QUOTES):
        row, days_ago = draw.choice(cases), 14 * (1 - number / _QUOTES)
        is_new = days_ago < 4
        is_wrong = draw.random() < (0.6 if is_new and row["tag:country"] == "Norway" else 0.1)
        thumbs = {"feedback:thumbs": int(not is_wrong)} if draw.random() < 0.2 else {}
        asked = {"id": f"q{number}", "timestamp": (now() - timedelta(days_ago)).isoformat()}
        said = {"output": f"{int(row['expected'].split()[0]) - 2 * is_wrong} euros"}
        said["latency_ms"] = str(round(draw.lognormvariate(6, 0.3)))
        rows.append(row | asked | said | thumbs | {"version": "2.4" if is_new else "2.3"})
    return TraceFile("quotes.jsonl", io.BytesIO("\n".join(map(json.dumps, rows)).encode()))


def _live_the_month(workspace: Workspace, source: SuiteSource) -> None:
    store = workspace._context
    with clock.set_back(timedelta(DAYS - 1)):
        baseline = workspace.pin_baseline(SUITE, target="v1", repeats=3)
        _label_from_the_cases(store, baseline.run)
        calibrate(store, "thorough", _LABELLED, source=source)
    for day in _GATED_ON_DAYS:
        with clock.set_back(timedelta(DAYS - day)):
            _catch_up(store, source, day)
            workspace.gate(SUITE, target="v1", layer="replay", repeats=1)
    with clock.set_back(timedelta(DAYS - _GATED_ON_DAYS[-1])):
        workspace.compare(SUITE, targets=["v1", "v2", "v3"], repeats=1)
        workspace.pin_baseline(SWAP, target="current")
        workspace.gate(SWAP, target="cheaper")
        workspace.pin_baseline(AGENT, target="v1")
        workspace.gate(AGENT, target="v2")
        incidents.record(
            store,
            source.suite,
            "Questions about subscriptions got answers about other things",
            "topic=subscriptions",
            postmortem="Subscriptions launched without help articles, so the search finds others.",
            trace=next(iter(recent(store, source.suite, 7, "topic=subscriptions"))),
        )


def _catch_up(store: Store, source: SuiteSource, day: int) -> None:
    known = set(traces.ids_of(store, source.suite.name))
    if len(known) < (day + 1) * _TRACES_A_DAY:
        import_traces(store, source.suite, [up_to(source.suite, day, known)])
    calibrate(store, "key-fact", _LABELLED, source=source)


def _label_from_the_cases(store: Store, run: str) -> None:
    """An answer is right if it is the article that the model-written case points to."""
    drawn = audit_draw.plan(store, run, _LABELLED, "task", scale="binary", rubric=_QUESTION)
    labels = {
        item.id: RaterLabel(float(item.expected in item.output)) for item in drawn.sheet.items
    }
    sheet = replace(drawn.sheet, raters=("model",), model_labelled=True)
    audit_set.save(store, replace(drawn, sheet=sheet, labels={"model": labels}))
