"""A judge that knows only the house rules which its rubric or its examples name."""

import json
import random
import re

from tests.support.files import echo_cases, write_csv, write_suite
from tests.support.programs import cli_json

RULES = {"[rude]": 0.15, "[guess]": 0.12, "[upsell]": 0.1}


class Teachable:
    """It always sees a wrong answer, and slips on 2%. Its writer gives rules for most flaws."""

    def __init__(self, provider, seed=0, *, coin_toss=False):
        self.draw, self.seed, self.coin_toss = random.Random(seed), seed, coin_toss
        self.rewrite = lambda flaws: json.dumps({"rubric": f"Is it right? Fail one with {flaws}."})
        provider.answer, self._rows = self._answer, []
        self.file = write_suite(
            echo_cases(12),
            scorers={"task": {"type": "judge", "judge": "strict"}},
            judges={
                "strict": provider.target(model="openai/judge", scale="binary", rubric="Right?")
            },
            targets={"t": provider.target()},
        )

    def label(self, size, name="set", first=0):
        flaws, rows = ["", "[wrong]", *RULES], self._rows
        for n in range(first, first + size):
            (flaw,) = self.draw.choices(flaws, [0.53, 0.1, *RULES.values()])
            label = self.draw.randrange(2) if self.coin_toss else int(not flaw)
            rows += [{"id": n, "input": f"q{n}", "output": f"a{n} {flaw}", "rater:a": label}]
        write_csv("audit.csv", rows)
        cli_json("audit", "import", "audit.csv", "--name", name, "--dimension", "task", "--yes")

    def tune(self, judge="strict", name="set"):
        return cli_json("judges", "tune", judge, "--audit-set", name, "--suite", self.file)

    def _answer(self, call):
        told, asked = call.body["messages"][0]["content"], json.loads(call.prompt)
        if "mistakes" in asked:
            failed = (each["answer"] for each in asked["mistakes"] if not each["right score"])
            seen = set(re.findall(r"\[\w+\]", " ".join([asked["rubric"], *failed])))
            return self.rewrite(" ".join(e for e in sorted(seen) if self.draw.random() < 0.8))
        known = ["[wrong]", *(each for each in RULES if each in told)]
        passes = not any(each in asked["answer"] for each in known)
        slips = random.Random(f"{self.seed} {told} {asked}").random() < 0.02
        return json.dumps({"reason": "read", "score": int(passes != slips)})
