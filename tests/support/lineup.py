"""Several models on one loopback server, each of a known quality."""

import json

from tests.support.files import echo_cases, write_suite
from tests.support.provider import Answer

CASES = 120


def says(model, question):
    """A third of the cases are "hard": those whose number 3 divides."""
    number = int(question.removeprefix("Say ")[1:])
    right = {
        "good": number % 3 or number % 2,  # 100 of 120, and half of the hard ones
        "twin": number % 3 or number % 2 == 0,
        "expert": number % 3 == 0,
        "poor": number % 10 == 0,
    }
    return question if right.get(model, True) else f"{model} can't say"


def answer(call):
    model = call.body["model"]
    if model in ("fair", "biased"):
        shown = json.loads(call.prompt)
        a, b = ("can't" not in shown[side] for side in ("answer_a", "answer_b"))
        winner = "a" if model == "biased" or a > b else "b" if b > a else "tie"
        return json.dumps({"reason": "It answers.", "winner": winner})
    if model == "down" or (model == "shaky" and int(call.prompt[1:]) % 2):
        return Answer("out of order", 400)
    return Answer(says(model, call.prompt), delay=600 * (model == "hangs"))


def write_lineup(provider, cases=CASES, judge=None, **settings):
    provider.answer = answer
    prices = {"good": 10, "twin": 1, "expert": 5, "poor": 0.1, "shaky": 1, "down": 1, "hangs": 1}
    targets = {
        name: provider.target(model=f"openai/{name}", price={"input": price, "output": price})
        for name, price in prices.items()
    }
    rows = [
        case | {"tag:level": "easy" if n % 3 else "hard"}
        for n, case in enumerate(echo_cases(cases))
    ]
    judges = {
        name: provider.target(model=f"openai/{name}", **judge or {}) for name in ("fair", "biased")
    }
    return write_suite(rows, targets=targets, judges=judges, **settings)


def calls_to(provider, model):
    return sum(call.body["model"] == model for call in provider.calls)
