"""Tells a forgotten text or case again, from marks that do not hold it."""

import hashlib
import secrets
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from slicewatch.model.hashing import digest

#: Two people may well ask the same short question, but not the same long one.
LONG_ENOUGH_TO_BE_THE_SAME = 40
_ALIKE = str.maketrans(dict.fromkeys("’‘ʼ", "'") | {"ı": "i", "\u0307": None})
_BASE = 0x9E3779B97F4A7C15
#: Of a window's rolling hash, so few bits are kept that they only say where to look closer.
_HINT_BITS = 20
_CHARACTERS_AT_ONCE = 1_000_000


@dataclass(frozen=True)
class Marks:
    salt: str = field(default_factory=lambda: secrets.token_hex(16))
    #: By a text's mark: its length and its hint.
    texts: Mapping[str, list[int]] = field(default_factory=dict)
    cases: Mapping[str, bool] = field(default_factory=dict)

    def of_text(self, text: str) -> dict[str, list[int]]:
        plain = _plain(text)
        return {self._mark(plain): [len(plain), int(_hints(plain, len(plain))[0])]}

    def of_case(self, case: str, variables: Mapping[str, str]) -> str:
        is_long = sum(map(len, variables.values())) >= LONG_ENOUGH_TO_BE_THE_SAME
        return digest([self.salt, "" if is_long else case, dict(variables)])[:24]

    def texts_among(self, texts: Iterable[str]) -> set[str]:
        """The forgotten ones that these hold."""
        whole = "\0".join(map(_plain, texts)) if self.texts else ""
        longest = max((length for length, _ in self.texts.values()), default=0)
        starts = range(0, len(whole), _CHARACTERS_AT_ONCE)
        parts = (whole[at : at + _CHARACTERS_AT_ONCE + longest] for at in starts)
        return {each for part in parts for each in self._in(part)}

    def _in(self, text: str) -> Iterator[str]:
        import numpy as np

        for length in {length for length, _ in self.texts.values() if length <= len(text)}:
            wanted = [hint for own, hint in self.texts.values() if own == length]
            for at in np.flatnonzero(np.isin(_hints(text, length), wanted)):
                if self._mark(window := text[at : at + length]) in self.texts:
                    yield window

    def _mark(self, plain: str) -> str:
        return hashlib.sha256((self.salt + plain).encode(errors="replace")).hexdigest()[:24]


def _plain(text: str) -> str:
    folded = unicodedata.normalize("NFC", text.casefold())
    return " ".join((folded if folded.isascii() else folded.translate(_ALIKE)).split())


def _hints(text: str, length: int) -> Any:
    """Of each window of that length (Karp and Rabin, 1987)."""
    import numpy as np

    codes = np.frombuffer(text.encode("utf-32-le", "replace"), np.uint32).astype(np.uint64)
    powers, inverses = (
        np.cumprod(np.full(len(codes), base, np.uint64)) for base in (_BASE, pow(_BASE, -1, 2**64))
    )
    sums = np.concatenate([np.zeros(1, np.uint64), np.cumsum(codes * powers)])
    windows = (sums[length:] - sums[:-length]) * inverses[: len(codes) - length + 1]
    return (windows * np.uint64(_BASE)) >> np.uint64(64 - _HINT_BITS)
