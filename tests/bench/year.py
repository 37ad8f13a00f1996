"""The store's size after a year of nightly gates, each followed by pruning to 30 days.

python -m tests.bench.year [NIGHTS]. An answer is 2,048 characters of Python's own manual.
"""

import sys
import tempfile
from contextlib import chdir
from datetime import timedelta
from pathlib import Path

from slicewatch import Workspace, clock, erasure
from tests.bench.measure import seconds_of
from tests.support.files import write_suite
from tests.support.programs import cli_json

BOT = """
import random
from pydoc_data.topics import topics

PROSE, draw = " ".join(" ".join(topics.values()).split()), random.Random(0)

async def answer(case):
    start = draw.randrange(len(PROSE) - 2048)
    return (case["q"] * (draw.random() < 0.95) + PROSE[start:])[:2048]
"""


def megabytes():
    return sum(each.stat().st_size for each in Path(".slicewatch").rglob("*")) / 1e6


def main(nights=365):
    nights, workspace = int(nights), Workspace()
    Path("bot.py").write_text(BOT)
    suite = write_suite(
        [{"q": f"q{n}.", "expected": f"q{n}.", "tag:s": n % 10} for n in range(500)],
        scorers={"task": "contains", "safety": {"type": "regex", "pattern": "§§", "negate": True}},
        targets={"t": {"python": "bot:answer"}},
        gate={"repeats": 3},
    )
    with clock.set_back(timedelta(nights)):
        workspace.pin_baseline(suite, target="t")
    largest = 0
    for night in range(nights):
        with clock.set_back(timedelta(nights - night - 1)):
            workspace.gate(suite, target="t")
            erasure.api.prune(workspace._context, 30, yes=True)
        largest = max(largest, megabytes())
        if night % 30 == 29:
            print(f"night {night + 1}: {megabytes():.0f} MB", flush=True)
    series = cli_json("drift", "tiny", "--kind", "quality", "--days", 366)["series"]
    points = max(len(each["points"]) for each in series)
    print(f"{nights} nights: at most {largest:.0f} MB, and Drift has {points} points")
    forgetting = seconds_of(lambda: cli_json("forget", "--text", "q499.", "--yes"))
    print(f"forgetting a text there: {forgetting:.0f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        main(*sys.argv[1:])
