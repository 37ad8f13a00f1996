"""A suite and its traffic, made from Banking77's questions."""

import csv
import random
from collections import defaultdict
from datetime import UTC, datetime, timedelta

from tests.support.files import write_csv, write_suite
from tests.support.programs import public_data

USUAL = ["card_arrival", "exchange_rate", "change_pin", "request_refund", "top_up_failed"]
GROWING = "apple_pay_or_google_pay"


class Banking:
    def __init__(self):
        self.questions = defaultdict(list)
        with (public_data("banking") / "questions.csv").open(encoding="utf-8") as file:
            for row in csv.DictReader(file):
                self.questions[row["category"]].append(row["text"].strip())
        self.intent_of = {q: name for name, each in self.questions.items() for q in each}
        self.golden = [q for name in USUAL for q in self.questions[name][:20]]
        self.golden += self.questions[GROWING][:1]

    def row(self, name, question):
        intent = self.intent_of[question]
        return {"id": name, "q": question, "expected": intent, "tag:intent": intent}

    def suite(self, provider, **settings):
        cases = [self.row(f"g{n}", question) for n, question in enumerate(self.golden)]
        provider.answer = lambda call: self.intent_of[call.prompt]
        return write_suite(cases, targets={"t": provider.target()}, gate={"repeats": 1}, **settings)

    def traffic(self, path, size, growing_share, days_ago=0):
        draw, rows = random.Random(path), []
        for number in range(size):
            intent = GROWING if number < growing_share * size else USUAL[number % len(USUAL)]
            asked = datetime.now(UTC) - timedelta(days=days_ago + 7 * draw.random())
            row = self.row(f"{path}-{number}", draw.choice(self.questions[intent][20:]))
            rows.append(row | {"timestamp": asked.isoformat(), "output": intent})
        write_csv(path, rows)
        return path
