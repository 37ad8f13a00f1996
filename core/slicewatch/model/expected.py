"""An expected answer, which may list several right ones."""

import unicodedata
from functools import lru_cache

from slicewatch._util.texts import split_texts


@lru_cache(maxsize=4096)
def right_answers(expected: str) -> tuple[str, ...]:
    """The items of a JSON array of texts. A blank item would match anything, so it is no answer."""
    return tuple(filter(str.strip, split_texts(expected))) or (expected,)


def right_texts(expected: str) -> tuple[str, ...]:
    """Ends with the cell as it is written, since an answer may be meant to be that very list."""
    listed = right_answers(expected)
    return listed if listed[-1] == expected else (*listed, expected)


def as_class(text: str) -> str:
    """Two texts name the same class if this makes them equal."""
    return unicodedata.normalize("NFC", text.casefold()).strip()
