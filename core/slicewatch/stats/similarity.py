"""Which texts or vectors are near each other, without comparing all pairs (Broder, 1997)."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

# A pair with a Jaccard index of 0.75 shares a band with a chance of 99.8%.
_BANDS, _ROWS = 16, 4
#: In a crowded bucket, each text meets only this many others, which keeps the work linear.
_NEIGHBOURS = 3
_TEXTS_AT_ONCE, _LONGEST = 2_000, 2_000
_SLACK = 0.17
Vectors = NDArray[np.float32]
#: Clustering takes the square of this in memory.
_MOST_CLUSTERED = 3_000


def jaccard(one: str, other: str) -> float:
    """Of their sets of three characters."""
    if one == other:
        return 1.0
    first, second = (
        {text[at : at + 3] for at in range(len(text) - 2)} for text in (f" {one} ", f" {other} ")
    )
    return len(first & second) / max(1, len(first | second))


def likely_pairs(texts: Sequence[str], groups: Sequence[int], least: float) -> list[list[int]]:
    """The positions of texts of one group whose `jaccard` may reach `least`."""
    if len(texts) < 2:
        return []
    starts = range(0, len(texts), _TEXTS_AT_ONCE)
    marks = np.vstack([_signatures(texts[at : at + _TEXTS_AT_ONCE]) for at in starts])
    found = []
    for band in np.split(marks, _BANDS, axis=1):
        keys = np.array(groups, dtype=np.uint64)
        for row in band.T:
            keys = keys * np.uint64(0x9E3779B97F4A7C15) + row
        order = np.argsort(keys, kind="stable")
        for gap in range(1, _NEIGHBOURS + 1):
            pairs = np.column_stack([order[:-gap], order[gap:]])
            pairs = pairs[keys[pairs[:, 0]] == keys[pairs[:, 1]]]
            agreement = (marks[pairs[:, 0]] == marks[pairs[:, 1]]).mean(axis=1)
            found.append(np.column_stack([pairs, agreement])[agreement >= least - _SLACK])
    every = np.vstack(found)
    best_first = every[np.argsort(-every[:, 2], kind="stable"), :2].astype(int)
    # One partner for each text says that it has a twin, and a crowd would give it dozens.
    firsts = [np.unique(best_first[:, side], return_index=True)[1] for side in (0, 1)]
    return list(np.unique(best_first[np.concatenate(firsts)], axis=0).tolist())


def _signatures(texts: Sequence[str]) -> NDArray[np.uint32]:
    padded = [f" {text[:_LONGEST]:1} " for text in texts]
    codes = np.frombuffer("".join(padded).encode("utf-32-le"), np.uint32).astype(np.uint64)
    triples = np.append((codes[:-2] << 42) | (codes[1:-1] << 21) | codes[2:], codes[:2])
    ends = np.cumsum([len(each) for each in padded])
    triples[ends - 1] = triples[ends - 2] = triples[ends - 3]  # those that reach into the next text
    triples ^= triples >> 29
    starts = np.append(0, ends[:-1])
    factors = np.random.default_rng(0).integers(2**63, size=_BANDS * _ROWS, dtype=np.uint64) * 2 + 1
    least = [np.minimum.reduceat(triples * factor, starts) >> 32 for factor in factors]
    return np.column_stack(least).astype(np.uint32)


def nearest(
    vectors: Vectors, known: Vectors, most: int, least: float
) -> list[list[tuple[int, float]]]:
    """For each vector, the positions and cosines of up to `most` that reach `least`."""
    cosines = vectors @ known.T
    best = np.argsort(-cosines, axis=1, kind="stable")[:, :most]
    return [
        [(int(at), float(row[at])) for at in positions if row[at] >= least]
        for row, positions in zip(cosines, best, strict=True)
    ]


def groups_of_alike(vectors: Vectors, least: float, smallest: int) -> list[list[int]]:
    """Average linkage on an even sample. Each vector then joins the group that it is most like."""
    from scipy.cluster.hierarchy import fcluster, linkage

    if len(vectors) < max(2, smallest):
        return []
    some = vectors[:: -(-len(vectors) // _MOST_CLUSTERED)]
    labels = fcluster(linkage(some, "average", metric="cosine"), 1 - least, "distance")
    large = [label for label in np.unique(labels) if np.sum(labels == label) >= smallest]
    if not large:
        return []
    # A dot product with a group's mean is the mean cosine with its members.
    means = np.array([some[labels == label].mean(axis=0) for label in large])
    groups: list[list[int]] = [[] for _ in large]
    for position, found in enumerate(nearest(vectors, means, 1, least)):
        for group, _ in found:
            groups[group].append(position)
    return sorted((each for each in groups if len(each) >= smallest), key=len, reverse=True)
