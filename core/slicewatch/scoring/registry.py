"""Scorers by their `type`."""

from typing import Annotated, Any

from pydantic import PlainSerializer, PlainValidator

from slicewatch.phrases import suggest
from slicewatch.scoring.base import Scorer
from slicewatch.scoring.recorded import RecordedScore
from slicewatch.scoring.text import Contains, Exact, Regex

SCORERS: dict[str, type[Scorer]] = {
    "exact": Exact,
    "contains": Contains,
    "regex": Regex,
    "recorded": RecordedScore,
}


def parse_scorer(written: Any) -> Scorer:
    """Takes a spec, or just the name of a type."""
    if isinstance(written, Scorer):
        return written
    spec = {"type": written} if isinstance(written, str) else written
    if not isinstance(spec, dict) or "type" not in spec:
        raise ValueError(f"write a scorer as {{type: NAME}}. Types: {', '.join(SCORERS)}.")
    kind = str(spec["type"]).lower()
    if kind not in SCORERS:
        raise ValueError(f'unknown scorer "{kind}". {suggest(kind, SCORERS, "Types")}')
    return SCORERS[kind].model_validate(spec | {"type": kind})


AnyScorer = Annotated[
    Scorer, PlainValidator(parse_scorer), PlainSerializer(lambda scorer: scorer.document())
]
