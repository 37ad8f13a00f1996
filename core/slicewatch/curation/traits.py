"""What cases can have in common: a slice, an expected answer, a tool, a word, a length."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csc_array, csr_array, diags_array

from slicewatch.model.case import Case
from slicewatch.model.phrases import one_line
from slicewatch.model.suite import Suite
from slicewatch.stats.subgroups import Mask

#: Simplest first, which is who wins between two that pick the same cases.
_KINDS = ("slice", "expects", "tool", "word", "shape", "length")
_WORD = re.compile(r"[\u3040-\u9fff]{1,2}|[^\W_]+(?:'\w+)?")  # Chinese and Japanese have no spaces
_SHAPES = {
    "a code of letters and digits": re.compile(r"\b[^\W\d_]+\d"),
    "a digit": re.compile(r"\d"),
    "a letter beyond ASCII": re.compile(r"[^\W\x00-\x7f]"),
    "several lines": re.compile(r"\S\s*\n\s*\S"),
    "no lower case": re.compile(r"\A[^a-z]*[A-Z][^a-z]*\Z"),
}
_FEWEST_CASES, _LONGEST_READ, _STEM = 3, 5_000, 4


class Trait(NamedTuple):
    kind: Literal["slice", "expects", "tool", "word", "shape", "length"]
    value: str

    @property
    def phrase(self) -> str:
        """Follows "cases that"."""
        forms = {"slice": "are in {}", "expects": 'expect "{}"', "tool": "call {}"}
        forms |= {"word": 'say "{}"', "shape": "have {}", "length": "have {}"}
        return forms[self.kind].format(one_line(self.value, 60))


class Traits:
    """A row a case and a column a trait. `tools` are those that each case's answers call."""

    def __init__(self, suite: Suite, tools: Mapping[str, set[str]]) -> None:
        self._cases = suite.cases
        rows: defaultdict[Trait, list[int]] = defaultdict(list)
        for at, case in enumerate(suite.cases):
            for trait in _traits_of(suite, case, tools.get(case.id, set())):
                rows[trait].append(at)
        rows.update(_lengths([case.text for case in suite.cases]))
        shared = (t for t, own in rows.items() if _FEWEST_CASES <= len(own) < len(suite.cases))
        self.names = sorted(shared, key=lambda each: (_KINDS.index(each.kind), each.value))
        self.matrix = _matrix([rows[each] for each in self.names], len(suite.cases))
        self.joinable = np.array([each.kind in _KINDS[:4] for each in self.names], dtype=bool)

    def likeness(self, group: Mask, others: Mask) -> NDArray[np.float64]:
        """The cosine between the group's mean wording and that of each trait's `others`."""
        usual, centre = self._usual, self._centre(group)
        sums = (self.matrix.T @ diags_array(others.astype(float)) @ self._wording).tocsr()
        sizes = others @ self.matrix
        squares = sums.multiply(sums).sum(axis=1) - 2 * sizes * (sums @ usual)
        lengths = np.sqrt(np.maximum(squares + sizes**2 * (usual @ usual), 1e-12))
        found: NDArray[np.float64] = (sums @ centre - sizes * (usual @ centre)) / lengths
        return found

    def typical_first(self, group: Mask) -> list[str]:
        order = np.argsort(-(self._wording @ self._centre(group)), kind="stable")
        return [self._cases[at].id for at in order if group[at]]

    def telling_words(self, group: Mask, most: int = 3) -> list[str]:
        return [self._words[0][at] for at in np.argsort(-self._centre(group))[:most]]

    def _centre(self, group: Mask) -> NDArray[np.float64]:
        found: NDArray[np.float64] = group @ self._wording / max(1, group.sum()) - self._usual
        return found / max(1e-12, float(np.linalg.norm(found)))

    @cached_property
    def _usual(self) -> NDArray[np.float64]:
        return np.asarray(self._wording.mean(axis=0))

    @cached_property
    def _words(self) -> tuple[list[str], list[list[int]]]:
        """For each stem, its commonest word and the cases that have it."""
        rows: defaultdict[str, set[int]] = defaultdict(set)
        forms: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for at, case in enumerate(self._cases):
            for word in sorted(words_in(case.text)):
                rows[word[:_STEM]].add(at)
                forms[word[:_STEM]][word] += 1
        return [each.most_common(1)[0][0] for each in forms.values()], [*map(sorted, rows.values())]

    @cached_property
    def _wording(self) -> csr_array:
        """Tf-idf, with rows of length 1."""
        found = _matrix(self._words[1], len(self._cases))
        found = found @ diags_array(np.log(len(self._cases) / found.sum(axis=0)))
        lengths = np.sqrt(found.multiply(found).sum(axis=1))
        return csr_array(diags_array(1 / np.maximum(lengths, 1e-12)) @ found)


def words_in(text: str) -> set[str]:
    return set(_WORD.findall(text[:_LONGEST_READ].casefold()))


def _traits_of(suite: Suite, case: Case, tools: set[str]) -> Iterator[Trait]:
    yield from (Trait("slice", name) for name in suite.slices_of(case)[1:])
    if case.expected.strip():
        yield Trait("expects", case.expected.strip())
    yield from (Trait("tool", name) for name in tools)
    text = case.text[:_LONGEST_READ]
    yield from (Trait("word", word) for word in words_in(text))
    yield from (Trait("shape", n) for n, form in _SHAPES.items() if form.search(text))


def _lengths(texts: Sequence[str]) -> Iterator[tuple[Trait, list[int]]]:
    steps = np.linspace(0, 0.5, 101)
    for unit, sizes in (
        ("words", np.array([len(text.split()) for text in texts])),
        ("characters", np.array(list(map(len, texts)))),
    ):
        for cut in set(np.quantile(sizes, 1 - steps, method="lower").tolist()):
            yield Trait("length", f"over {cut} {unit}"), np.flatnonzero(sizes > cut).tolist()
        for cut in set(np.quantile(sizes, steps, method="higher").tolist()):
            yield Trait("length", f"under {cut} {unit}"), np.flatnonzero(sizes < cut).tolist()


def _matrix(columns: Sequence[Sequence[int]], rows: int) -> csc_array:
    at = np.array([row for column in columns for row in column], dtype=int)
    starts = np.cumsum([0, *map(len, columns)])
    return csc_array((np.ones(len(at)), at, starts), shape=(rows, len(columns)))
