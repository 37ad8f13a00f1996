"""Stratified samples in which every item has the same chance."""

from collections.abc import Sequence

import numpy as np


def stratified(strata: Sequence[str], size: int, seed: int) -> list[int]:
    """The positions of `size` items, shuffled. Each stratum gets its share, give or take one.

    The items are shuffled, sorted by stratum, and taken at even steps from a random start.
    """
    random = np.random.default_rng(seed)
    ordered = sorted(map(int, random.permutation(len(strata))), key=strata.__getitem__)
    size = min(size, len(ordered))
    start = random.random()
    return [ordered[int((start + step) * len(ordered) / size)] for step in random.permutation(size)]
