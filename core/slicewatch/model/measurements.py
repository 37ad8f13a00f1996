"""Samples and scores without their texts, as statistics need them."""

from typing import NamedTuple

SampleKey = tuple[str, int]


class Measured(NamedTuple):
    """A sample without its texts."""

    case_id: str
    repeat: int
    outcome: str
    latency_ms: float | None
    input_tokens: int | None
    output_tokens: int | None
    cost: float | None

    @property
    def tokens(self) -> int | None:
        return in_and_out(self.input_tokens, self.output_tokens)


class Usage(NamedTuple):
    """The mean of one sample. What nobody reported is None."""

    input_tokens: float | None = None
    output_tokens: float | None = None
    cost: float | None = None


class Mark(NamedTuple):
    """A score without its reason."""

    case_id: str
    repeat: int
    dimension: str
    ruler: str
    value: float | None
    passed: bool | None


def in_and_out(input_tokens: int | None, output_tokens: int | None) -> int | None:
    if input_tokens is None and output_tokens is None:
        return None
    return (input_tokens or 0) + (output_tokens or 0)
