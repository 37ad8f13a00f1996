"""The one reader of usage. Sources differ in what their counts include, and these include all."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from slicewatch.formats.turns import decoded_object
from slicewatch.model.spec import flattened
from slicewatch.model.target import Price

_HOLDERS = ("usageDetails", "usage_details", "usage", "usageMetadata", "usage_metadata")
# Names are compared in lower case, without underscores and dots.
_INPUT = "prompttokens inputtokens prompttokencount promptevalcount prompt input"
_OUTPUT = "completiontokens outputtokens candidatestokencount evalcount completion output"
_TOTAL = "totaltokens totaltokencount total"
_CACHED = re.compile(r"cached|cache(read|hit)")
_WRITTEN = re.compile(r"cache(write|creation)(input)?(tokens)?$")
#: Anthropic, Bedrock and Inspect count these beside the input, and not within it.
_BESIDE_THE_INPUT = re.compile(r"cache(read|write|creation)inputtokens|inputtokenscache\w+")
_MOST = 2**31


class Usage(NamedTuple):
    #: With the tokens that were read from a cache or written to one.
    input_tokens: int | None = None
    #: With reasoning.
    output_tokens: int | None = None
    cached_tokens: int = 0
    written_tokens: int = 0

    def cost_at(self, price: Price | None) -> float | None:
        if price is None or self.input_tokens is None or self.output_tokens is None:
            return None
        rates = (price.cached_input, self.cached_tokens), (price.cache_write, self.written_tokens)
        apart = sum((rate - price.input) * tokens for rate, tokens in rates if rate is not None)
        return (self.input_tokens * price.input + apart + self.output_tokens * price.output) / 1e6

    def figures(self) -> dict[str, int]:
        own = {"input_tokens": self.input_tokens, "output_tokens": self.output_tokens}
        return {name: tokens for name, tokens in own.items() if tokens is not None}


def usage_in(record: Mapping[str, Any]) -> Usage:
    """Of a reply or a span, or of the usage itself. What it does not say is None."""
    holders = (decoded_object(record[name]) for name in _HOLDERS if name in record)
    counts = {
        _plain(name): number
        for name, value in flattened(next(filter(None, holders), None) or dict(record)).items()
        if (number := _count(value)) is not None
    }
    single, several = _roles(tuple(counts))
    given, said, total = map(counts.get, single)
    cached, written = [max([0, *(counts[name] for name in names)]) for names in several]
    if "input" in counts:  # Langfuse's buckets do not overlap
        given, said = (
            sum(n for name, n in counts.items() if side in name) for side in ("input", "output")
        )
    elif given is not None and "prompttokens" not in counts:
        given += sum(n for name, n in counts.items() if _BESIDE_THE_INPUT.fullmatch(name))
        given += counts.get("tooluseprompttokencount", 0)
    if "thoughtstokencount" in counts:
        said = (said or 0) + counts["thoughtstokencount"]
    if given is not None and total is not None and total >= given:
        said = max(said or 0, total - given)  # reasoning that only the total shows
    if max(given or 0, said or 0) >= _MOST:
        return Usage()
    cached = min(cached, given or 0)
    return Usage(given, said, cached, min(written, (given or 0) - cached))


@lru_cache(maxsize=256)
def _plain(name: str) -> str:
    return re.sub("[_.]", "", name.lower())


@lru_cache(maxsize=64)
def _roles(names: tuple[str, ...]) -> tuple[list[Any], list[list[str]]]:
    """The names of the input, output and total, and of all that is read from or put in a cache.

    A source gives the same names each time.
    """
    single = (_INPUT, _OUTPUT, _TOTAL)
    return (
        [next((name for name in known.split() if name in names), None) for known in single],
        [list(filter(kind.search, names)) for kind in (_CACHED, _WRITTEN)],
    )


def _count(written: Any) -> int | None:
    if isinstance(written, str) and written.isascii() and written.isdecimal():
        written = int(written[:12])
    return int(written) if type(written) in (int, float) and 0 <= written < _MOST else None
