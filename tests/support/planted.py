"""Banking77 with faults and flaws whose place is known."""

import csv
import random
import re

from tests.support.files import write_recorded_suite
from tests.support.programs import public_data

TOPIC = ("exchange_rate", "exchange_charge", "exchange_via_app", "card_payment_wrong_exchange_rate")


def questions():
    with (public_data("banking") / "questions.csv").open(encoding="utf-8") as file:
        rows = {row["text"].strip().lower(): row for row in csv.DictReader(file)}
    return [
        {"id": f"b{n}", "q": row["text"].strip(), "expected": row["category"]}
        for n, row in enumerate(rows.values())
    ]


def faults_in(cases, word="refund", longest=160, topic=TOPIC):
    return {
        "word": {c["id"] for c in cases if re.search(rf"\b{word}\b", c["q"], re.IGNORECASE)},
        "length": {c["id"] for c in cases if len(c["q"]) > longest},
        "topic": {c["id"] for c in cases if c["expected"] in topic},
    }


def write_faulty(cases, faults, seed=0):
    """A real classifier, trained on the other questions. A fault gives any other class."""
    from sklearn import feature_extraction, pipeline, svm

    tested = {case["id"] for case in cases}
    train = [each for each in questions() if each["id"] not in tested]
    model = pipeline.make_pipeline(feature_extraction.text.TfidfVectorizer(), svm.LinearSVC())
    model.fit([each["q"] for each in train], [each["expected"] for each in train])
    old = dict(zip((c["id"] for c in cases), model.predict([c["q"] for c in cases]), strict=True))
    draw, planted = random.Random(seed), set().union(*faults.values())
    new = old | {
        case["id"]: draw.choice([each for each in model.classes_ if each != case["expected"]])
        for case in cases
        if case["id"] in planted
    }
    return write_recorded_suite(cases, old, new)


def best_match(patterns, planted):
    """The precision and recall of the pattern that fits best."""
    found = [(len(planted & set(each["cases"])), len(each["cases"])) for each in patterns]
    return max(
        ((both / size, both / len(planted)) for both, size in found), key=min, default=(0, 0)
    )


def with_repeats(cases, each=100, seed=0):
    """The cases with planted copies, and those as {kind: [{two ids}]}."""
    draw = random.Random(seed)

    def with_a_typo(text):
        at = draw.randrange(1, len(text) - 2)
        return text[:at] + text[at + 1 :]

    ways = [
        ("duplicate", lambda case: {}),
        ("duplicate", lambda case: {"q": f" {case['q'].upper()}".replace(" ", "  ")}),
        ("duplicate", lambda case: {"q": with_a_typo(case["q"])}),
        ("conflict", lambda case: {"expected": "something else"}),
    ]
    copies, planted = [], {"duplicate": [], "conflict": []}
    for number, case in enumerate(draw.sample(cases, len(ways) * each)):
        kind, change = ways[number % len(ways)]
        copies.append(case | change(case) | {"id": f"copy{number}"})
        planted[kind].append({case["id"], copies[-1]["id"]})
    return [*cases, *copies], planted


def share_found(findings, kind, planted):
    groups = [set(each["cases"]) for each in findings if each["kind"] == kind]
    return sum(any(pair <= group for group in groups) for pair in planted[kind]) / len(
        planted[kind]
    )
