"""Format 2 of a baseline file: a line a case, which changes only if its answers do.

Whatever differs on every pin, such as latencies, is kept apart on one line. In memory a file is
always as format 1 had it: a list of cases, and a list of answers with their repeats.
"""

import json
from collections import defaultdict
from statistics import fmean
from typing import Any

Document = dict[str, Any]
_REPEAT = ("repeat", "latency_ms", "input_tokens", "output_tokens", "cost")
#: Each member of these gets a line of its own.
_SPREAD = {"cases", "judges", "overrules", "items", "scores", "disagreements", "accepted", "edits"}


def by_case(flat: Document) -> Document:
    answers = defaultdict(list)
    for answer in flat["answers"]:
        answers[answer["case"]].append(answer)
    lines, repeats = [], []
    for case in flat["cases"]:
        own = sorted(answers[case["id"]], key=lambda each: (-len(each["repeats"]), _text(each)))
        said = [
            {"times": len(each["repeats"]), **_without(each, "case", "repeats")} for each in own
        ]
        means = _without(_means(own), "id", "case", "answers")  # a metric may have such a name
        lines.append({"id": case["id"], **means, "case": _without(case, "id"), "answers": said})
        repeats.append([[list(map(one.get, _REPEAT)) for one in each["repeats"]] for each in own])
    anchor = {"anchor": by_case(flat["anchor"])} if "anchor" in flat else {}
    rest = _without(flat, "cases", "answers", "anchor")
    return {**rest, "cases": lines, "repeats": repeats, **anchor}


def flattened(document: Document) -> Document:
    """Raises LookupError, TypeError or ValueError if it is out of shape."""
    lines = document["cases"]
    answers = [
        _without(answer, "times")
        | {"case": line["id"], "repeats": [dict(zip(_REPEAT, r, strict=True)) for r in repeats]}
        for line, of_case in zip(lines, document["repeats"], strict=True)
        for answer, repeats in zip(line["answers"], of_case, strict=True)
    ]
    cases = [{"id": line["id"], **line["case"]} for line in lines]
    anchor = {"anchor": flattened(document["anchor"])} if "anchor" in document else {}
    return {**_without(document, "repeats"), "cases": cases, "answers": answers, **anchor}


def as_text(value: Any, level: int = 0, *, spread: bool = True) -> str:
    indent = " " * (level + 1)
    if isinstance(value, dict) and value and (spread or _holds_a_list_to_spread(value)):
        lines = [
            f"{indent}{json.dumps(key)}: {as_text(each, level + 1, spread=key in _SPREAD)}"
            for key, each in value.items()
        ]
        return "{\n" + ",\n".join(lines) + f"\n{indent[1:]}}}"
    if isinstance(value, list) and value and spread:
        lines = [indent + as_text(each, level + 1, spread=False) for each in value]
        return "[\n" + ",\n".join(lines) + f"\n{indent[1:]}]"
    return json.dumps(value, ensure_ascii=False)


def _holds_a_list_to_spread(value: Document) -> bool:
    return "answers" not in value and not value.keys().isdisjoint({"calibration", "items", "edits"})


def _means(answers: list[Document]) -> dict[str, float]:
    """Each dimension's pass rate, for the reader alone."""
    verdicts: defaultdict[str, list[bool]] = defaultdict(list)
    for answer in answers:
        for dimension, mark in answer.get("marks", {}).items():
            if {"value", "passed"} <= mark.keys():
                verdicts[dimension] += [mark["passed"]] * len(answer["repeats"])
    return {dimension: round(fmean(each), 2) for dimension, each in sorted(verdicts.items())}


def _text(answer: Document) -> str:
    return json.dumps(_without(answer, "repeats"), sort_keys=True)


def _without(document: Document, *keys: str) -> Document:
    return {key: document[key] for key in document if key not in keys}
