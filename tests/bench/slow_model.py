"""How long a gate takes when the model and its two judges take 2 seconds a call.

python -m tests.bench.slow_model
If EARLIER names the `core` folder of an earlier version, that gates too, at the same time.
"""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from statistics import median

from tests.support.files import write_suite
from tests.support.provider import Answer, Provider

CASES, SECONDS = 512, 2


def timed(repeats, env):
    """Seconds, calls, judge calls, and the median latency that was recorded."""
    provider, draw, asked, delay = Provider(), random.Random(0), Counter(), 0
    chances = {f"q{n}": draw.betavariate(1.7, 0.3) for n in range(CASES)}

    def answer(call):
        if call.body["model"] == "judge":
            score = int("[bad]" not in call.prompt)
            return Answer(f'{{"reason": "read", "score": {score}}}', delay=delay)
        # Every version gets the same answers. No two are alike, so none is judged for free.
        asked[delay, call.prompt] += 1
        luck = random.Random(f"{delay} {call.prompt} {asked[delay, call.prompt]}").random()
        return Answer(f"{'[good]' if luck < chances[call.prompt] else '[bad]'} {luck}", delay=delay)

    provider.answer = answer
    judge = provider.target(model="openai/judge", scale="binary")
    with tempfile.TemporaryDirectory() as folder:

        def slicewatch(*arguments):
            command = [sys.executable, "-m", "slicewatch", *arguments, "--json"]
            done = subprocess.run(command, cwd=folder, env=os.environ | env, capture_output=True)
            return json.loads(done.stdout)

        write_suite(
            [{"id": q, "q": q, "context": "c", "tag:s": n % 17} for n, q in enumerate(chances)],
            folder,
            scorers={name: {"type": "judge", "judge": name} for name in ("task", "faithfulness")},
            judges={name: judge | {"rubric": f"{name}?"} for name in ("task", "faithfulness")},
            targets={"model": provider.target()},
            gate={"allow_uncalibrated": True, "repeats": repeats},
        )
        slicewatch("baseline", "pin", "suite.yaml", "-t", "model")
        delay, started = SECONDS, time.monotonic()
        release = slicewatch("gate", "suite.yaml", "-t", "model")
        seconds = time.monotonic() - started
        samples = slicewatch("samples", release["candidate"]["run"])["samples"]
    provider.close()
    spent, latency = release["spent"], median(each["latency_ms"] for each in samples)
    return seconds, spent["calls"], spent["judge_calls"], latency


def main():
    rows = {"repeats: auto": ("auto", {}), "repeats: 3": (3, {})}
    if earlier := os.environ.get("EARLIER"):
        rows["earlier, repeats: 3"] = 3, {"PYTHONPATH": earlier}
    with ThreadPoolExecutor() as threads:
        found = list(threads.map(lambda row: timed(*row), rows.values()))
    print("| gate | seconds | of the last row | calls | judge calls | median latency, ms |")
    print("|---|---|---|---|---|---|")
    for name, (seconds, *counts) in zip(rows, found, strict=True):
        figures = " | ".join(f"{each:,.0f}" for each in counts)
        print(f"| {name} | {seconds:.0f} | {seconds / found[-1][0]:.2f} | {figures} |")


if __name__ == "__main__":
    main()
