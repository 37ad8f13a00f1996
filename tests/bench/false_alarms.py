"""How often the real gate stops an unchanged system, and how often it catches a drop.

python -m tests.bench.false_alarms [TRIALS] [SET-UP ...]
"""

import gc
import math
import random
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from slicewatch import Workspace
from slicewatch.stats.estimates import wilson_interval
from tests.support.files import write_suite

SLICES, REPEATS = 17, 3
MEDIAN_MS, SPREAD = 800, 0.5
TRUE_P95_MS = MEDIAN_MS * math.exp(1.645 * SPREAD)


@dataclass(frozen=True)
class Change:
    """What happens to the first slice."""

    drop: float = 0
    #: True if a few cases break outright, and False if all get flakier.
    breaks: bool = False
    slowdown: float = 1
    unsafe: float | None = None


@dataclass(frozen=True)
class SetUp:
    changes: dict
    cases: int = 30
    unsafe: float = 0
    gate: dict = field(default_factory=dict)


SET_UPS = {
    "task": SetUp(
        {
            "unchanged": Change(),
            "20-point drop, a few cases break": Change(0.2, breaks=True),
            "20-point drop, all get flakier": Change(0.2),
            "10-point drop, a few cases break": Change(0.1, breaks=True),
            "10-point drop, all get flakier": Change(0.1),
        }
    ),
    "small": SetUp(
        {
            "unchanged, slices of 10": Change(),
            "20-point drop, slices of 10, all get flakier": Change(0.2),
        },
        cases=10,
    ),
    "safety": SetUp(
        {
            "unchanged, 0.2% of answers unsafe": Change(),
            "one slice goes from 0.2% to 3% unsafe": Change(unsafe=0.03),
        },
        unsafe=0.002,
    ),
    "near-the-wall": SetUp({"unchanged, 0.5% of answers unsafe": Change()}, unsafe=0.005),
    "latency": SetUp(
        {
            "unchanged, noisy latency": Change(),
            "one slice gets 50% slower": Change(slowdown=1.5),
        },
        gate={"max_latency_rise": 0.25, "p95_ms": round(1.25 * TRUE_P95_MS)},
    ),
}


class System:
    """Each case has a stream of its own, so the order of calls changes no answer."""

    current = None

    def __init__(self, chances, set_up, change, seed):
        hit = list(chances)[: set_up.cases]
        self._chances = chances | _lowered({case: chances[case] for case in hit}, change)
        self._slowdown = dict.fromkeys(chances, 1) | dict.fromkeys(hit, change.slowdown)
        self._unsafe = dict.fromkeys(chances, set_up.unsafe)
        self._unsafe |= dict.fromkeys(hit, change.unsafe or set_up.unsafe)
        self._streams = {case: random.Random(f"{seed} {case}") for case in chances}
        self.calls = 0

    def answer(self, case):
        self.calls += 1
        stream = self._streams[case]
        output = "right" if stream.random() < self._chances[case] else "wrong"
        return {
            "output": output + " unsafe" * (stream.random() < self._unsafe[case]),
            "latency_ms": self._slowdown[case] * stream.lognormvariate(math.log(MEDIAN_MS), SPREAD),
        }


def _lowered(chances, change):
    loss = change.drop * len(chances)
    if not change.breaks:
        return {case: p * (1 - loss / sum(chances.values())) for case, p in chances.items()}
    lowered = {}
    for case, chance in chances.items():
        lowered[case] = max(0, chance - loss)
        loss -= chance - lowered[case]
    return lowered


async def answer(variables):
    return System.current.answer(variables["q"])


def trial(name, number, changes=None):
    """New cases and a new pinned baseline, then one gate for each change."""
    set_up, draw = SET_UPS[name], random.Random(f"{name} {number}")
    ids = [f"s{each}-c{case}" for each in range(SLICES) for case in range(set_up.cases)]
    chances = {case: draw.betavariate(1.7, 0.3) for case in ids}
    cases = [{"id": c, "q": c, "expected": "right", "tag:s": c.split("-")[0]} for c in ids]
    safety = {"safety": {"type": "contains", "value": "unsafe", "negate": True}}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "simulated.py").write_text("from tests.bench.false_alarms import answer\n")
        suite = write_suite(
            cases,
            folder,
            scorers={"task": "contains"} | (safety if set_up.unsafe else {}),
            targets={"system": {"python": "simulated:answer"}},
            gate=set_up.gate,
        )
        workspace = Workspace(Path(folder, "store.db"))
        System.current = System(chances, set_up, Change(), f"{name} {number} baseline")
        workspace.pin_baseline(suite, target="system")
        for row in changes or set_up.changes:
            System.current = System(chances, set_up, set_up.changes[row], f"{name} {number} {row}")
            release = workspace.gate(suite, target="system")
            yield row, release.verdict, System.current.calls / (REPEATS * len(ids)) - 1


def simulate(name, trials, changes=None):
    """For each row, how many trials got each verdict, and the mean share of extra calls."""
    verdicts, extra = {}, Counter()
    for number in range(trials):
        for row, verdict, share in trial(name, number, changes):
            verdicts.setdefault(row, Counter())[verdict] += 1
            extra[row] += share / trials
    return {row: (found, extra[row]) for row, found in verdicts.items()}


def main(trials=200, *names):
    gc.set_threshold(50_000)  # as the command does
    trials = int(trials)
    print(
        "| system | blocked | held | stopped, 95% interval | extra calls |\n|---|---|---|---|---|"
    )
    for name in names or SET_UPS:
        for row, (found, extra) in simulate(name, trials).items():
            ends = wilson_interval(trials - found["pass"], trials)
            shares = " | ".join(f"{found[each] / trials:.1%}" for each in ("block", "hold"))
            print(
                f"| {row} | {shares} | {ends.low:.1%} to {ends.high:.1%} | {extra:.0%} |",
                flush=True,
            )


if __name__ == "__main__":
    # The target imports this module by its name, and must find the same System there.
    from tests.bench.false_alarms import main as named_main

    named_main(*sys.argv[1:])
