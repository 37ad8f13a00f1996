"""Finds groups of cases that fail more than the others, and tests them on cases it has not seen."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csc_array
from scipy.special import xlogy
from scipy.stats import hypergeom

Mask = NDArray[np.bool_]
#: Given a group's failures, how like them the failures in each column are, from -1 to 1.
Likeness = Callable[[Mask, Mask], NDArray[np.float64]]

#: Half of the 5% that is promised, so that a check on few runs finds it kept too.
LEVEL = 0.025
_MOST_GROUPS, _MOST_ALTERNATIVES, _FEWEST_FAILURES = 8, 25, 2
#: In G, which is about chi-squared: to be tried at all, and to gain an alternative.
_WORTH_TRYING, _WORTH_ADDING = 8.0, 7.0
_ALIKE = 0.13


@dataclass(frozen=True)
class Group:
    """A case is in it if it has any of these columns, and also the last one, if there is one."""

    any_of: tuple[int, ...]
    and_also: int | None = None

    def members(self, features: csc_array) -> Mask:
        found: Mask = features[:, list(self.any_of)].sum(axis=1) > 0
        return found if self.and_also is None else found & Group((self.and_also,)).members(features)


def discover(
    features: csc_array, failed: Mask, among: Mask, joinable: Mask, likeness: Likeness
) -> list[Group]:
    """Takes the best group, sets its cases aside, and goes on. Of equal columns, the first wins."""
    groups: list[Group] = []
    left = among.copy()
    while len(groups) < _MOST_GROUPS:
        search = _Search(features, failed, left)
        gains = search.gains(*search.counts(left))
        if not len(gains) or gains.max() < _WORTH_TRYING:
            break
        group = Group((int(gains.argmax()),))
        if joinable[group.any_of[0]]:
            group = search.widened(group, joinable, likeness)
        groups.append(group := search.narrowed(group))
        left &= ~group.members(features)
    return groups


def confirm(
    groups: list[Group], features: csc_array, failed: Mask, among: Mask
) -> list[tuple[Group, float]]:
    """By Fisher's exact test and Bonferroni's rule. Each must add to those confirmed before it."""
    found, left = [], among.copy()
    for group in groups:
        inside = group.members(features) & left
        counts = (inside & failed).sum() - 1, left.sum(), (left & failed).sum(), inside.sum()
        if (p_value := float(hypergeom.sf(*counts)) * len(groups)) <= LEVEL:
            found.append((group, p_value))
            left &= ~inside
    return found


class _Search:
    def __init__(self, features: csc_array, failed: Mask, left: Mask) -> None:
        self._features, self._failed, self._left = features, failed, left
        self._size, self._failures = int(left.sum()), int((left & failed).sum())

    def counts(self, among: Mask) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Each column's cases and failures."""
        return among @ self._features, (among & self._failed) @ self._features

    def gains(
        self, size: NDArray[np.float64], failures: NDArray[np.float64]
    ) -> NDArray[np.float64]:
        """The G statistic of each group against the rest. 0 if it fails less."""
        split = _fit(size, failures) + _fit(self._size - size, self._failures - failures)
        gain = 2 * (split - _fit(np.array(self._size), np.array(self._failures)))
        is_worse = (failures * self._size > size * self._failures) & (failures >= _FEWEST_FAILURES)
        return np.where(is_worse, gain, 0.0).round(6)

    def widened(self, group: Group, joinable: Mask, likeness: Likeness) -> Group:
        """A topic has many words and answers. Unlike ones are other faults, and stay apart."""
        while len(group.any_of) < _MOST_ALTERNATIVES:
            inside = group.members(self._features) & self._left
            size, failures = inside.sum(), (inside & self._failed).sum()
            more, more_failures = self.counts(outside := self._left & ~inside)
            gains = self.gains(size + more, failures + more_failures) - self.gains(size, failures)
            fails_alike = more_failures * size >= 0.7 * failures * more
            is_open = joinable & fails_alike & (gains >= _WORTH_ADDING) & (more_failures > 1)
            if not is_open.any():
                break
            is_open &= likeness(inside & self._failed, outside & self._failed) >= _ALIKE
            if not is_open.any():
                break
            group = Group((*group.any_of, int(np.where(is_open, gains, 0).argmax())))
        return group

    def narrowed(self, group: Group) -> Group:
        """Only if that gains more than the best of so many columns would by chance."""
        inside = group.members(self._features) & self._left
        gains = self.gains(*self.counts(inside))
        now = self.gains(inside.sum(), (inside & self._failed).sum())
        is_better = gains.max() - now > 2 * math.log(len(gains)) + _WORTH_ADDING
        return Group(group.any_of, int(gains.argmax())) if is_better else group


def _fit(size: NDArray[np.float64], failures: NDArray[np.float64]) -> NDArray[np.float64]:
    """The log-likelihood of so many failures, at their own rate."""
    rate = failures / np.maximum(size, 1)
    found: NDArray[np.float64] = xlogy(failures, rate) + xlogy(size - failures, 1 - rate)
    return found
