"""How a gate's time grows with its metrics: python -m tests.bench.metrics"""

import contextlib
import random
import tempfile
import time

import numpy as np

from slicewatch import Workspace
from tests.support.files import echo_cases, write_recorded_suite

CASES = 10_000


def seconds_with(metrics):
    """Of a gate that reads and scores two recorded files, and of one on those two stored runs."""
    draw, names = random.Random(0), [f"m{n}" for n in range(metrics)]
    cases = [case | {"tag:s": n % 20} for n, case in enumerate(echo_cases(CASES))]
    sides = (
        [
            {"id": case["id"], "output": "a"}
            | {f"score:{n}": f"{draw.random():.2f}" for n in names}
            for case in cases
        ]
        for _ in "ab"
    )
    graded = {name: {"type": "recorded", "graded": True} for name in names}
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        suite = write_recorded_suite(cases, *sides, scorers={}, metrics=graded)
        workspace, started = Workspace("store.db"), time.perf_counter()
        release = workspace.gate(suite, baseline="old", target="new")
        stored = time.perf_counter()
        workspace.gate(suite, baseline=release.baseline.run, run=release.candidate.run)
        return stored - started, time.perf_counter() - stored


if __name__ == "__main__":
    seconds_with(1)  # loads the libraries
    turns = np.median([[seconds_with(1), seconds_with(10)] for _ in range(3)], axis=0)
    for name, one, ten in zip(("recorded", "stored"), *turns, strict=True):
        print(f"{name}: {one:.2f} s with one metric, {ten:.2f} s with ten, {ten / one:.1f} times")
