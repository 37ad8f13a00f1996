"""How long the layers take, at default settings, when the model and its judges take 2 seconds.

python -m tests.bench.slow_model
"""

import random
import tempfile
import time
from pathlib import Path

from slicewatch import Workspace
from tests.support.files import write_suite
from tests.support.provider import Answer, Provider

CASES, SECONDS = 512, 2


def main():
    provider, draw, delay = Provider(), random.Random(0), 0
    chances = {f"q{n}": draw.betavariate(1.7, 0.3) for n in range(CASES)}

    def answer(call):
        if call.body["model"] == "judge":
            return Answer(
                f'{{"reason": "read", "score": {int("[bad]" not in call.prompt)}}}', delay=delay
            )
        # No two answers are the same, so none is judged for free.
        good = draw.random() < chances[call.prompt]
        return Answer(f"{'[good]' if good else '[bad]'} {draw.random()}", delay=delay)

    provider.answer = answer
    judge = provider.target(model="openai/judge", scale="binary")
    with tempfile.TemporaryDirectory() as folder:
        suite = write_suite(
            [{"id": q, "q": q, "context": "c", "tag:s": n % 17} for n, q in enumerate(chances)],
            folder,
            scorers={name: {"type": "judge", "judge": name} for name in ("task", "faithfulness")},
            judges={name: judge | {"rubric": f"{name}?"} for name in ("task", "faithfulness")},
            targets={"model": provider.target()},
            gate={"allow_uncalibrated": True},
        )
        workspace = Workspace(Path(folder, "store.db"))
        workspace.pin_baseline(suite, target="model")
        delay = SECONDS
        for layer in ("smoke", "full"):
            started = time.monotonic()
            release = workspace.gate(suite, target="model", layer=layer)
            print(
                f"{layer}: {time.monotonic() - started:.0f} s, {release.verdict}, {release.spent}",
                flush=True,
            )
    provider.close()


if __name__ == "__main__":
    main()
