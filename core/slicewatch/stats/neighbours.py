"""Nearness among vectors of length 1."""

import numpy as np
from numpy.typing import NDArray

Vectors = NDArray[np.float32]
#: Clustering takes the square of this in memory.
_MOST_CLUSTERED = 3_000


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
