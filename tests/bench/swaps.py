"""How often the real gate stops a change of model, under `repeats: auto`.

python -m tests.bench.swaps [TRIALS] [WORLD ...]
"""

import gc
import random
import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple

from slicewatch import Workspace
from slicewatch.stats.estimates import wilson_interval
from tests.support.files import write_suite

SLICES, CASES = 17, 30
IDS = [f"s{each}-c{case}" for each in range(SLICES) for case in range(CASES)]


class World(NamedTuple):
    #: Of the Beta law that gives each case its chance to pass.
    law: tuple[float, float]
    #: The share of cases that get a new chance in a swap.
    swapped: float
    #: How many of the changes below are tried on it.
    changes: int


class Change(NamedTuple):
    #: The share of cases that get a new chance. None is the world's swap.
    redrawn: float | None = 0
    #: By which the first `hit` cases fall, all getting flakier.
    drop: float = 0
    hit: int = CASES


WORLDS = {"quiet": World((0.07, 0.03), 1 / 3, 7), "noisy": World((1.7, 0.3), 1, 4)}
CHANGES = {
    "unchanged": Change(),
    "equally good swap": Change(None),
    "mild change, equally good": Change(0.1),
    "one slice 10 points down": Change(0, 0.1),
    "swap, and one slice 20 points down": Change(None, 0.2),
    "swap, and one slice 30 points down": Change(None, 0.3),
    "swap, and the whole suite 10 points down": Change(None, 0.1, len(IDS)),
}


def changed(chances, world, change, draw):
    share = world.swapped if change.redrawn is None else change.redrawn
    new = {
        c: draw.betavariate(*world.law) if draw.random() < share else p for c, p in chances.items()
    }
    hit = IDS[: change.hit]
    kept = max(0, 1 - change.drop * len(hit) / sum(new[case] for case in hit))
    return new | {case: new[case] * kept for case in hit}


class Model:
    """Each case has a stream of its own, so the order of calls changes no answer."""

    current = None

    def __init__(self, chances, seed):
        self._chances, self.calls = chances, 0
        self._streams = {case: random.Random(f"{seed} {case}") for case in chances}

    def passes(self, case):
        self.calls += 1
        return self._streams[case].random() < self._chances[case]


async def answer(variables):
    return "right" if Model.current.passes(variables["q"]) else "wrong"


def write(folder, ids=IDS):
    Path(folder, "swapped.py").write_text("from tests.bench.swaps import answer\n")
    return write_suite(
        [{"id": c, "q": c, "expected": "right", "tag:s": c.split("-")[0]} for c in ids],
        folder,
        scorers={"task": "contains"},
        targets={"model": {"python": "swapped:answer"}},
        gate={"repeats": "auto"},
    )


def trial(name, number):
    """New cases and a new pin, then one gate for each change."""
    world, draw = WORLDS[name], random.Random(f"{name} {number}")
    chances = {case: draw.betavariate(*world.law) for case in IDS}
    with tempfile.TemporaryDirectory() as folder:
        suite, workspace = write(folder), Workspace(Path(folder, "store.db"))
        Model.current = Model(chances, f"{name} {number} baseline")
        workspace.pin_baseline(suite, target="model")
        yield "the pin", None, Model.current.calls
        for row in list(CHANGES)[: world.changes]:
            seed = f"{name} {number} {row}"
            Model.current = Model(changed(chances, world, CHANGES[row], random.Random(seed)), seed)
            yield row, workspace.gate(suite, target="model").verdict, Model.current.calls


def main(trials=400, *names):
    gc.set_threshold(50_000)  # as the command does
    trials = int(trials)
    print("| world | change | blocked | held | stopped, 95% interval | calls a case |")
    print("|---|---|---|---|---|---|")
    for name in names or WORLDS:
        verdicts, calls = defaultdict(Counter), Counter()
        for number in range(trials):
            print(f"{name}: trial {number + 1} of {trials}", end="\r", file=sys.stderr)
            for row, verdict, made in trial(name, number):
                verdicts[row][verdict] += 1
                calls[row] += made / trials / len(IDS)
        for row, found in verdicts.items():
            ends = wilson_interval(trials - found["pass"], trials)
            shares = [f"{found[each] / trials:.1%}" for each in ("block", "hold")]
            figures = [""] * 3 if None in found else [*shares, f"{ends.low:.1%} to {ends.high:.1%}"]
            print(f"| {name} | {row} | {' | '.join(figures)} | {calls[row]:.2f} |", flush=True)


if __name__ == "__main__":
    # The target imports this module by its name, and must find the same Model there.
    from tests.bench.swaps import main as named_main

    named_main(*sys.argv[1:])
