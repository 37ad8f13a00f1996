"""A suite from elsewhere, without the code, paths, addresses and keys' names that it has."""

from dataclasses import replace
from typing import Any

from slicewatch.model.definition import Definition
from slicewatch.model.scorer import Scorer, parse_scorer
from slicewatch.model.suite import Suite

_OF_A_MODEL = {
    "model",
    "prompt",
    "temperature",
    "top_p",
    "max_tokens",
    "seed",
    "price",
    "version",
    "batch",
}
_OF_A_TARGET = {*_OF_A_MODEL, "deterministic", "concurrency", "timeout", "retries", "answer_after"}
_OF_A_JUDGE = {*_OF_A_MODEL, "rubric", "scale", "threshold", "tuned_on"}
_OF_A_SLOW_SCORER = {"type", "judge", "threshold", "negate", "graded", "facts", "metric"}
_KEPT = {"name", "prompt", "length_tag", "gate", "traces", "reserve", "live"}
#: It can be stored and shown, and no run can be made with it.
_SCORED_ELSEWHERE = {"type": "recorded"}


def harmless(suite: Suite) -> Suite:
    old = suite.definition
    written = old.written()

    def plain(section: str, allowed: set[str]) -> dict[str, Any]:
        return {name: e for name, e in written.get(section, {}).items() if e.keys() <= allowed}

    judges = plain("judges", _OF_A_JUDGE)

    def checked(scorer: Scorer) -> Scorer:
        own = scorer.written()
        is_plain = scorer.type in ("judge", "cosine") and own.keys() <= _OF_A_SLOW_SCORER
        is_known = own.get("judge") not in old.judges.keys() - judges.keys()
        return (
            scorer
            if not scorer.is_slow or (is_plain and is_known)
            else parse_scorer(_SCORED_ELSEWHERE)
        )

    scoring = {name: checked(each).written() for name, each in old.scoring.items()}
    new = {name: value for name, value in written.items() if name in _KEPT} | {
        "targets": plain("targets", _OF_A_TARGET),
        "judges": judges,
        "scorers": {name: each for name, each in scoring.items() if name not in old.metrics},
        "metrics": {name: each for name, each in scoring.items() if name in old.metrics},
    }
    cases = tuple(
        replace(
            case,
            checks=tuple(map(checked, case.checks)),
            scorer=case.scorer * (case.scorer != "python"),
        )
        if case.has_own_scoring
        else case
        for case in suite.cases
    )
    return Suite(Definition.parse(new), cases)
