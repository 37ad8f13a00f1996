"""How often repeats all pass."""

from collections import Counter
from collections.abc import Iterable
from math import comb

_MOST_K = 20


def pass_k(cases: Iterable[tuple[int, int]]) -> tuple[float, ...]:
    """For k = 1, 2, …, the chance that k repeats of a case all pass, without bias.

    A case is its passes and its repeats, and k goes up to the fewest repeats. This is pass^k of Yao
    et al., "tau-bench" (2024).
    """
    kinds = Counter(cases)
    deepest = min([_MOST_K, *(repeats for _, repeats in kinds)]) if kinds else 0
    return tuple(
        sum(n * comb(passes, k) / comb(repeats, k) for (passes, repeats), n in kinds.items())
        / kinds.total()
        for k in range(1, deepest + 1)
    )
