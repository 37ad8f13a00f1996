"""The gate's rule, a module for each version: evidence in, cells and verdict out.

A release is always judged by the version that it names. A released version never changes, so
whatever could give the same samples another verdict takes a new one.
"""

from collections.abc import Mapping
from typing import Protocol

from slicewatch.decision.evidence import Evidence
from slicewatch.decision.outcome import Outcome
from slicewatch.decision.rules import v1, v2
from slicewatch.model.verdict import Layer


class Rule(Protocol):
    NUMBER: int

    def decide(self, evidence: Evidence, layer: Layer) -> Outcome: ...


current = v2
BY_NUMBER: Mapping[int, Rule] = {v1.NUMBER: v1, v2.NUMBER: v2}
