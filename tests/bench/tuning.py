"""Tuning, early trust, corrected scores and `improve`: python -m tests.bench.tuning PART

PART is tune, early, corrected or improve.
"""

import sys
import tempfile
from collections import Counter
from contextlib import chdir
from pathlib import Path

import numpy as np

from slicewatch.judges import agreement
from slicewatch.judges.audit_set import AuditSet, Item, RaterLabel, Sheet
from slicewatch.judges.calibration import Bars, state_for
from slicewatch.model.judge import Scale
from slicewatch.model.scorer import Score
from slicewatch.stats import agreement as statistics
from slicewatch.stats.sampling import corrected_share
from tests.support.files import write_suite
from tests.support.ollama import serving
from tests.support.programs import cli, public_data
from tests.support.provider import Provider
from tests.support.scoring import rows_of
from tests.support.teachable import Teachable


def tune(seeds=40):
    provider = Provider()
    for coin_toss in (False, True):
        found = []
        for seed in range(int(seeds)):
            with tempfile.TemporaryDirectory() as folder, chdir(folder):
                (judge := Teachable(provider, seed, coin_toss=coin_toss)).label(60)
                found.append(judge.tune())
        lifted = sum(e["before"]["kappa"] < 0.5 and e["after"]["kappa"] > 0.7 for e in found)
        better = sum(each["is_better"] for each in found)
        print(
            f"coin toss {coin_toss}: of {seeds}, {lifted} went from <0.5 to >0.7, {better} better"
        )


def state_of(people, judge):
    items = tuple(Item(id=str(n), variables={}, output="") for n in range(len(people)))
    sheet = Sheet(dimension="task", scale=Scale(0, 1), rubric="", raters=("a",), items=items)
    audit = AuditSet("", sheet, {"a": {str(n): RaterLabel(e) for n, e in enumerate(people)}})
    scores = {str(n): Score(each) for n, each in enumerate(judge)}
    figures = agreement.against_raters(audit, scores, 0.5, 0.6)
    return state_for(figures, agreement.among_raters(audit), Bars(), [], Counter())[0]


def early(seeds=300):
    """The judge copies the label with the chance kappa, and otherwise draws one of its own."""
    for passing in (0.5, 0.8):
        for kappa, last in ((0.5, 99), (0.9, 60)):
            trusted = 0
            for seed in range(int(seeds)):
                random = np.random.default_rng(seed)
                people, own = (random.random((2, last)) < passing).astype(float)
                judge = np.where(random.random(last) < kappa, people, own)
                trusted += any(
                    (statistics.kappa(people[:n], judge[:n]) or 0) > 0.7  # else no interval clears
                    and state_of(people[:n], judge[:n]) == "trusted"
                    for n in range(40, last + 1)
                )
            print(f"{passing:.0%} pass, kappa {kappa}: {trusted} of {seeds} trusted by {last}")


def corrected(draws=200):
    rows = [row for file in public_data("trivia").glob("*.csv") for row in rows_of(file)]
    random = np.random.default_rng(0)
    for judge in ("judge:bem", "judge:gpt-4"):
        for size in (30, 60, 130):
            covered = []
            for system in sorted({row["tag:system"] for row in rows}):
                own = [r for r in rows if r["tag:system"] == system and r[judge] in ("0", "1")]
                people, judged = (
                    np.array([float(r[c]) for r in own]) for c in ("rater:people", judge)
                )
                for _ in range(int(draws)):
                    drawn, rest = np.split(random.permutation(len(own)), [size])
                    found = corrected_share(
                        people[drawn], judged[drawn], judged[rest], np.ones(size)
                    )
                    covered.append(found.interval.low <= people.mean() <= found.interval.high)
            print(f"{judge}, {size} labels: {np.mean(covered):.1%} of {len(covered):,} cover")


def improve(model="HuggingFaceTB/SmolLM2-135M-Instruct", calls=200):
    rows = [row for file in public_data("banking").glob("*.csv") for row in rows_of(file)]
    intents = ("card_arrival", "exchange_rate", "pin_blocked")
    cases = [
        {"q": row["text"], "expected": intent}
        for intent in intents
        for row in [each for each in rows if each["category"] == intent][:24]
    ]
    with serving(Path("ollama").absolute(), {"local": model}) as address:
        target = {"model": "ollama/local", "api_base": address, "max_tokens": 12, "temperature": 0}
        prompt = f"Which is this about: {', '.join(intents)}?\n\n{{{{q}}}}"
        write_suite(cases, prompt=prompt, scorers={"task": "label"}, targets={"t": target})
        print(cli("improve", "suite.yaml", "-t", "t", "--max-calls", calls))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        parts = {"tune": tune, "early": early, "corrected": corrected, "improve": improve}
        parts[sys.argv[1]](*sys.argv[2:])
