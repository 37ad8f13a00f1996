"""The default scorer beside the plain cosine: on changed facts, on people's labels, and in time.

Run it as `python -m tests.bench.facts [TRIVIA_CSV]`.
"""

import sys
import time
from collections import Counter
from pathlib import Path

from sklearn.metrics import cohen_kappa_score

from tests.support.scoring import grades, labelled_pairs, rows_of


def timed(spec, pairs):
    started = time.process_time(), time.perf_counter()
    found = grades(spec, pairs)
    return found, time.process_time() - started[0], time.perf_counter() - started[1]


def main():
    grades("cosine", [("The cat is in.", "The cat is inside.")])  # loads both models
    specs = {"plain": {"type": "cosine", "facts": False}, "default": "cosine"}
    for file in sorted(Path("tests/data").glob("changed_facts*.csv")):
        rows = labelled_pairs(file.name)
        for name, spec in specs.items():
            found, cpu, wall = timed(spec, [(row["expected"], row["answer"]) for row in rows])
            passed = Counter(r["changed"] for r, g in zip(rows, found, strict=True) if g.passed)
            every = Counter(row["changed"] for row in rows)
            shares = ", ".join(f"{kind or 'right'} {passed[kind]}/{n}" for kind, n in every.items())
            print(f"{file.name}, {name}: passes {shares}; {cpu:.1f} s of CPU, {wall:.1f} s")
    for path in sys.argv[1:]:
        rows = rows_of(path)
        people = [row["rater:people"] == "1" for row in rows]
        for name, spec in specs.items():
            found, cpu, wall = timed(spec, [(row["expected"], row["output"]) for row in rows])
            kappa = cohen_kappa_score(people, [bool(each.passed) for each in found])
            print(f"trivia, {name}: kappa {kappa:.4f}; {cpu:.1f} s of CPU, {wall:.1f} s")


if __name__ == "__main__":
    main()
