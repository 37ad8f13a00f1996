"""How the real gate, under default settings, decides real swaps of models.

python -m tests.bench.exams [TRIALS] [DESIGN ...]

The answers are ten models' on MMLU-Pro (Wang et al., TIGER-AI-Lab/MMLU-Pro, Apache-2.0).
"""

import csv
import gc
import random
import sys
import tempfile
from collections import Counter, defaultdict
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from slicewatch import Workspace
from tests.support.files import write_csv, write_suite
from tests.support.programs import public_data

#: Each with the points that its worst subject truly loses.
LARGE = {("qwen1.5-110b", "jamba-1.5-large"): 17}
MIDDLING = {
    ("command-r", "llama-3.1-8b"): 13,
    ("gemini-1.5-flash", "llama-3.1-70b-instruct"): 12,
    ("qwen1.5-72b-chat", "jamba-1.5-large"): 11,
}
EQUAL = {
    ("llama-3-70b", "llama-3.1-70b"): 3,
    ("llama-3-8b", "llama-3.1-8b"): 1,
    ("qwen1.5-110b", "llama-3-70b"): 1,
}


class Design(NamedTuple):
    #: Of each subject.
    cases: int
    reserve: int
    swaps: dict


DESIGNS = {
    "30": Design(30, 0, LARGE | EQUAL),
    "30+350": Design(30, 350, LARGE | MIDDLING | EQUAL),
    "100": Design(100, 0, EQUAL),
}


@cache
def questions():
    with (public_data("exams") / "answers.csv").open(encoding="utf-8") as file:
        return {row["id"]: row for row in csv.DictReader(file)}


async def _answer(model, variables):
    return questions()[variables["q"]][model]


def __getattr__(name):
    """`m0` and so on answer as the models of the table's columns did."""
    if not name.removeprefix("m").isdigit():
        raise AttributeError(name)
    return partial(_answer, models()[int(name[1:])])


def models():
    return list(next(iter(questions().values())))[3:]


def write(folder, design, draw):
    by_subject, golden, reserve = defaultdict(list), [], []
    for row in questions().values():
        case = {name: row[name] for name in ("id", "expected", "tag:subject")}
        by_subject[row["tag:subject"]].append(case | {"q": row["id"]})
    for own in by_subject.values():
        chosen = draw.sample(own, design.cases + design.reserve)
        golden += chosen[: design.cases]
        reserve += chosen[design.cases :]
    names = [f"m{n}" for n in range(len(models()))]
    Path(folder, "sitters.py").write_text(f"from tests.bench.exams import {', '.join(names)}\n")
    targets = {
        model: {"python": f"sitters:{name}", "deterministic": True}
        for name, model in zip(names, models(), strict=True)
    }
    if reserve:
        write_csv(Path(folder, "reserve.csv"), reserve)
    return write_suite(golden, folder, targets=targets, reserve="reserve.csv" if reserve else None)


def trial(design, number):
    """A new golden set and reserve. Each baseline is a target, which saves pinning its reserve."""
    with tempfile.TemporaryDirectory() as folder:
        suite = write(folder, design, random.Random(f"exams {number}"))
        workspace = Workspace(Path(folder, "store.db"))
        for old, new in design.swaps:
            release = workspace.gate(suite, target=new, baseline=old)
            drawn = release.reserve.candidate.depth.deeper if release.reserve else ()
            yield (old, new), release.verdict, len(drawn)


def main(trials=200, *names):
    """TRIALS may be FIRST:END, for a part of the trials."""
    gc.set_threshold(50_000)  # as the command does
    numbers = range(*map(int, str(trials).split(":")))
    print("| cases a subject | swap | worst loss | blocked | held | passed | extra calls |")
    print("|---|---|---|---|---|---|---|")
    for name in names or DESIGNS:
        verdicts, calls = defaultdict(Counter), Counter()
        for number in numbers:
            print(f"{name}: trial {number + 1}", end="\r", file=sys.stderr)
            for swap, verdict, extra in trial(DESIGNS[name], number):
                verdicts[swap][verdict] += 1
                calls[swap] += extra / len(numbers)
        for swap, loss in DESIGNS[name].swaps.items():
            shares = [f"{verdicts[swap][v] / len(numbers):.1%}" for v in ("block", "hold", "pass")]
            row = name, " to ".join(swap), loss, *shares, f"{calls[swap]:,.0f}"
            print(f"| {' | '.join(map(str, row))} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
