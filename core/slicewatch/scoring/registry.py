"""Scorers by their `type`."""

from typing import Annotated, Any

from pydantic import PlainSerializer, PlainValidator

from slicewatch.phrases import suggest
from slicewatch.scoring.base import Scorer
from slicewatch.scoring.cosine import Cosine
from slicewatch.scoring.judge import Judge
from slicewatch.scoring.python import PythonScorer
from slicewatch.scoring.recorded import RecordedScore
from slicewatch.scoring.structured import Json
from slicewatch.scoring.text import Contains, Exact, Regex

SCORERS: dict[str, type[Scorer]] = {
    "cosine": Cosine,
    "exact": Exact,
    "contains": Contains,
    "regex": Regex,
    "json": Json,
    "judge": Judge,
    "python": PythonScorer,
    "recorded": RecordedScore,
}


def parse_scorer(written: Any) -> Scorer:
    """Takes a spec, or just the name of a type."""
    if isinstance(written, Scorer):
        return written
    spec = {"type": written} if isinstance(written, str) else written
    if not isinstance(spec, dict):
        raise ValueError(f"write a scorer as {{type: NAME}}. Types: {', '.join(SCORERS)}.")
    kind = str(spec.get("type", "cosine")).lower()
    if kind not in SCORERS:
        raise ValueError(f'unknown scorer "{kind}". {suggest(kind, SCORERS, "Types")}')
    return SCORERS[kind].model_validate(spec | {"type": kind})


AnyScorer = Annotated[
    Scorer, PlainValidator(parse_scorer), PlainSerializer(lambda scorer: scorer.document())
]
