"""Cases that ask the same, or nearly."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence

from slicewatch.model.case import Case
from slicewatch.stats.similarity import jaccard, likely_pairs

#: One typo in 25 characters stays above it.
NEAR = 0.75
#: A value that so many cases share, such as a document, says nothing of which are alike.
_COMMON = 5
_Inputs = tuple[tuple[str, str], ...]


def inputs_of(case: Case) -> _Inputs:
    """Apart from letter case and white space."""
    named = {**case.variables, "context": " ".join(case.context)}
    plain = (
        (n, " ".join(unicodedata.normalize("NFKC", t).casefold().split())) for n, t in named.items()
    )
    return tuple(sorted(each for each in plain if each[1]))


def same_and_near(cases: Sequence[Case]) -> tuple[list[list[int]], list[tuple[int, int, float]]]:
    """Positions: the groups with equal inputs, and the near pairs among the groups' first ones."""
    groups: defaultdict[_Inputs, list[int]] = defaultdict(list)
    for at, case in enumerate(cases):
        groups[inputs_of(case)].append(at)
    distinct, firsts = list(groups), [own[0] for own in groups.values()]
    seen = Counter(each for inputs in distinct for each in inputs)
    texts = [" ".join(e[1] for e in own if seen[e] < _COMMON) or repr(own) for own in distinct]
    # Questions that differ only in a number are different questions.
    shapes: dict[object, int] = {}
    kinds = [
        shapes.setdefault(tuple((n, *re.findall(r"\d+", t)) for n, t in own), len(shapes))
        for own in distinct
    ]
    near = []
    for one, other in likely_pairs(texts, kinds, NEAR):
        pairs = zip(distinct[one], distinct[other], strict=False)
        if (likeness := min((jaccard(a, b) for (_, a), (_, b) in pairs), default=0)) >= NEAR:
            near.append((firsts[one], firsts[other], likeness))
    return [own for own in groups.values() if len(own) > 1], near
