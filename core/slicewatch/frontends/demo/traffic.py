"""Invented traffic for the sample shop. A new topic grows in it, and so do typos."""

import csv
import io
import json
import random
from datetime import timedelta

from slicewatch._util.package import DATA
from slicewatch.clock import now
from slicewatch.model.suite import Suite
from slicewatch.traces.formats.trace_file import TraceFile

DAYS = 30
_TRACES_A_DAY = 30
_OPENINGS = ("", "", "", "Hi! ", "Hello, ", "Ciao, ")


def up_to(suite: Suite, last: int) -> TraceFile:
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
    return TraceFile("traffic.jsonl", io.BytesIO("\n".join(map(json.dumps, rows)).encode()))


def _with_typos(text: str, draw: random.Random) -> str:
    cuts = ((word, draw.randrange(len(word) // 2, len(word))) for word in text.split())
    return " ".join(word[:cut] + word[cut + 1 :] if len(word) > 3 else word for word, cut in cuts)
