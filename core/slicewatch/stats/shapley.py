"""Shares a change among the inputs that moved (Shapley, 1953)."""

from collections import Counter
from collections.abc import Container, Sequence
from itertools import pairwise, permutations

Combination = frozenset[str]


def orders(inputs: Sequence[str], known: Container[Combination]) -> list[list[Combination]]:
    """The ways of moving one input at a time whose every step has a value."""
    paths = (
        [frozenset(order[:step]) for step in range(len(order) + 1)]
        for order in permutations(inputs)
    )
    return [path for path in paths if all(step in known for step in path)]


def weights(paths: Sequence[Sequence[Combination]]) -> dict[str, dict[Combination, float]]:
    """An input's effect is the sum of these weights times the combinations' values."""
    counts: dict[str, Counter[Combination]] = {}
    for path in paths:
        for before, after in pairwise(path):
            (moved,) = after - before
            counts.setdefault(moved, Counter()).update({after: 1, before: -1})
    return {
        moved: {step: times / len(paths) for step, times in each.items()}
        for moved, each in counts.items()
    }
