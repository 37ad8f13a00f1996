"""Differences between two texts."""

import difflib
import re

# The matcher takes quadratic time, and a page shows no more than this anyway.
_MOST_WORDS = 2_000


def word_diff(before: str, after: str) -> list[tuple[str, str]]:
    """Pieces of text, each marked "-" (only before), "+" (only after) or " "."""
    old, new = (re.findall(r"\s+|\w+|\W", text)[: 2 * _MOST_WORDS] for text in (before, after))
    pieces = []
    for change, old_start, old_end, new_start, new_end in difflib.SequenceMatcher(
        str.isspace, old, new
    ).get_opcodes():
        removed, added = "".join(old[old_start:old_end]), "".join(new[new_start:new_end])
        pieces += [(" ", added)] if change == "equal" else [("-", removed), ("+", added)]
    return [piece for piece in pieces if piece[1]]
