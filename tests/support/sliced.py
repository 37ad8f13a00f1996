"""Suites of equal slices, with a target whose pass or fail a test sets case by case."""

from collections import Counter
from pathlib import Path

from tests.support.files import echo_cases, write_suite


class Bot:
    """`rule` takes a case's number and how often it was asked, and gives a pass or a score."""

    rule = asked = None

    @classmethod
    def play(cls, rule):
        cls.rule, cls.asked = rule, Counter()

    @classmethod
    def fail(cls, *cases):
        failing = {case for each in cases for case in each}
        cls.play(lambda case, turn: case not in failing)


async def answer(variables):
    case = int(variables["q"][1:])
    Bot.asked[case] += 1
    said = Bot.rule(case, Bot.asked[case] - 1)
    return variables["q"] if said is True else str(said or 0)


def sliced_cases(slices, size):
    return [case | {"tag:s": n // size} for n, case in enumerate(echo_cases(slices * size))]


def write_sliced(cases, target=None, scorers=None, **gate):
    Path("sliced.py").write_text("from tests.support.sliced import answer\n")
    return write_suite(
        cases,
        targets={"t": {"python": "sliced:answer", **(target or {})}},
        gate={"repeats": "auto"} | gate,
        **({"scorers": scorers} if scorers else {}),
    )


def cell(release, name, dimension="task"):
    return next(c for c in release.cells if (c.slice, c.dimension) == (name, dimension))
