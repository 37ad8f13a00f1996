"""The one reader of usage. Sources differ in what their counts include, and these include all."""

import re
from collections.abc import Mapping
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
    held = next(filter(None, (decoded_object(record.get(name)) for name in _HOLDERS)), None)
    counts = {
        re.sub("[_.]", "", name.lower()): number
        for name, value in flattened(held or dict(record)).items()
        if (number := _count(value)) is not None
    }
    given, said, total = (
        next((counts[name] for name in names.split() if name in counts), None)
        for names in (_INPUT, _OUTPUT, _TOTAL)
    )
    cached, written = (
        max((n for name, n in counts.items() if kind.search(name)), default=0)
        for kind in (_CACHED, _WRITTEN)
    )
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


def _count(written: Any) -> int | None:
    if isinstance(written, str) and written.isascii() and written.isdecimal():
        written = int(written[:12])
    return int(written) if type(written) in (int, float) and 0 <= written < _MOST else None
