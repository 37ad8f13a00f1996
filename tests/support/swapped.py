"""Three models that fail different cases. On s=0 both new ones fall 5 of the 30 golden cases, but
in the reserve only one of them is worse."""

from collections import Counter
from functools import partial
from pathlib import Path
from typing import ClassVar

from tests.support.files import write_csv, write_suite

GOLDEN = [f"g{s}-{n}" for s in range(5) for n in range(30)]
RESERVE = [f"r{s}-{n}" for s in range(5) for n in range(60 if s else 300)]
MODELS = ("old", "worse", "equal")


class Swap:
    calls: ClassVar = Counter()
    serves = is_down = None

    @classmethod
    def reset(cls):
        cls.calls.clear()
        #: The model that answers under another's name.
        cls.serves = {}
        cls.is_down = lambda model, case: False

    @staticmethod
    def passes(model, case):
        """The old one fails 6 of each 30 cases. A new one mends those, and fails 6 others."""
        place = int(case.partition("-")[2]) % 30
        if model == "old":
            return place >= 6
        falls = case.startswith("g0") or (case.startswith("r0") and model == "worse")
        return not 6 <= place < 12 + 5 * falls


Swap.reset()


async def answer(model, variables):
    Swap.calls[model] += 1
    if Swap.is_down(model, variables["q"]):
        raise ValueError("down")
    return "right" if Swap.passes(Swap.serves.get(model, model), variables["q"]) else "wrong"


old, worse, equal = (partial(answer, model) for model in MODELS)


def case_rows(ids):
    return [{"id": case, "q": case, "expected": "right", "tag:s": case[1]} for case in ids]


def write_swap(*, reserve=None, recorded=False, **settings):
    Path("swap.py").write_text("from tests.support.swapped import equal, old, worse\n")
    targets = {name: {"python": f"swap:{name}", "deterministic": True} for name in MODELS}
    for name in MODELS if recorded else ():
        said = {case: "right" if Swap.passes(name, case) else "wrong" for case in GOLDEN + RESERVE}
        write_csv(f"{name}.csv", [{"id": case, "output": text} for case, text in said.items()])
        targets[name] = {"recorded": f"{name}.csv"}
    if reserve is True:
        write_csv(reserve := "reserve.csv", case_rows(RESERVE))
    return write_suite(case_rows(GOLDEN), targets=targets, reserve=reserve, **settings)
