"""What the rule makes of a spot check where a judge favours the candidate's style.

python -m tests.bench.spot_check [TRIALS]

It runs the rule itself, on 500 cases with no store. People's labels are the truth.
"""

import random
import sys
from collections import Counter
from dataclasses import replace

from slicewatch.decision import spot_checks
from tests.unit.decision.test_rule import NEW, given

CASES, RIGHT, FLIPS = 500, 0.75, 0.1
#: By row: the true loss, and the share of the judge's verdicts that are wrong in any case.
ROWS = {
    "equal swap": (0, 0.03),
    "equal swap, a sloppier judge": (0, 0.06),
    "12 points hidden": (0.12, 0.03),
    "12 points hidden, a sloppier judge": (0.12, 0.06),
}


def trial(loss, slips, draw):
    """The judge passes each answer that the loss made wrong, and so sees no fall."""
    cases = []
    for _ in range(CASES):
        then = draw.random() < RIGHT
        now = then != (draw.random() < FLIPS / (RIGHT if then else 1 - RIGHT))
        is_bluff = now and draw.random() < loss / RIGHT
        judged = [float(each != (draw.random() < slips)) for each in (then, now)]
        cases.append((judged, float(now and not is_bluff) - then))
    evidence = given(*((1, [then], [now]) for (then, now), _ in cases))
    check = replace(NEW, size=spot_checks.SIZES[0])
    while check.state == "due":
        labels = tuple((people, now - then) for (then, now), people in cases[: check.size])
        (check,) = spot_checks.judged(
            replace(evidence, spot_checks=[replace(check, labels=labels)])
        )
    return check.state == "covered", len(check.labels)


def main(trials=1000):
    print("| swap | passed | cases labelled |\n|---|---|---|")
    for row, world in ROWS.items():
        totals = Counter()
        for number in range(int(trials)):
            passed, labelled = trial(*world, random.Random(f"{row} {number}"))
            totals.update(passed=passed / int(trials), labelled=labelled / int(trials))
        print(f"| {row} | {totals['passed']:.1%} | {totals['labelled']:.0f} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
