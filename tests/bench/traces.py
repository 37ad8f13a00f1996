"""Imports 100,000 traces in three formats, and replays 8,430 against a model that takes 2 seconds.

python -m tests.bench.traces
"""

import json
import sys
import tempfile
from contextlib import chdir
from datetime import UTC, datetime, timedelta
from pathlib import Path

from slicewatch import Workspace
from tests.bench.measure import measure
from tests.support.files import write_csv, write_suite
from tests.support.programs import SLICEWATCH
from tests.support.provider import Answer, Provider

IMPORTED, REPLAYED, SECONDS = 100_000, 8_430, 2
READ_ONLY = """
import csv, json, sys
with open(sys.argv[1]) as file:
    for _ in csv.DictReader(file) if sys.argv[1].endswith("csv") else map(json.loads, file): pass
"""


def row(number):
    return {
        "id": f"t{number}",
        "timestamp": (datetime.now(UTC) - timedelta(seconds=number * 10)).isoformat(),
        "q": f"Question {number}: " + "where has my new card got to? " * 4,
        "output": "It is on its way, and takes up to five working days. " * 6,
        "tag:s": number % 17,
    }


def as_span(trace):
    started = int(datetime.fromisoformat(trace["timestamp"]).timestamp() * 1e9)
    turns = {"input": ("user", trace["q"]), "output": ("assistant", trace["output"])}
    attributes = [
        {
            "key": f"gen_ai.{side}.messages",
            "value": {"stringValue": json.dumps([{"role": role, "content": text}])},
        }
        for side, (role, text) in turns.items()
    ]
    span = {"traceId": trace["id"], "startTimeUnixNano": started, "attributes": attributes}
    return {"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]}


def main():
    provider, delay = Provider(), 0

    def answer(call):
        judged = call.body["model"] == "judge"
        return Answer('{"reason": "read", "score": 1}' if judged else call.prompt, delay=delay)

    provider.answer = answer
    suite = write_suite(
        [{"id": f"c{n}", "q": f"q{n}", "tag:s": n % 17} for n in range(34)],
        scorers={"task": {"type": "judge", "judge": "j"}},
        judges={"j": provider.target(model="openai/judge", scale="binary", rubric="Right?")},
        targets={"t": provider.target()},
        gate={"allow_uncalibrated": True, "repeats": 1},
    )
    rows = [row(number) for number in range(IMPORTED)]
    write_csv("table.csv", rows)
    for name, shape in (("table.jsonl", dict), ("otlp.jsonl", as_span)):
        Path(name).write_text("".join(json.dumps(shape(each)) + "\n" for each in rows))
    for name in ("table.csv", "table.jsonl", "otlp.jsonl"):
        options = ["--suite", suite, "--mask", "--json", "--db", f"{name}.db"]
        found = measure([*SLICEWATCH, "traces", "import", name, *options])
        assert json.loads(found.output)["imported"] == IMPORTED
        ratio = found.cpu / measure([sys.executable, "-c", READ_ONLY, name]).cpu
        size = Path(name).stat().st_size / 2**20
        print(f"{name} ({size:.0f} MiB): {found}; {ratio:.0f} times parsing it", flush=True)

    write_csv("recent.csv", rows[:REPLAYED])
    Workspace().import_traces(suite, "recent.csv")
    Workspace().pin_baseline(suite, target="t", repeats=2)
    delay = SECONDS
    found = measure([*SLICEWATCH, "gate", suite, "--target", "t", "--layer", "replay", "--json"])
    release = json.loads(found.output)
    assert release["replay"]["n_traces"] == REPLAYED
    print(f"replay: {found}; {release['verdict']}, {release['spent']}")
    provider.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        main()
