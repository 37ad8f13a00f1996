"""promptfoo's assertions as checks, and what could not be carried over."""

import csv
import re
from collections.abc import Mapping, Sequence
from typing import Any

from slicewatch.disk.tables.read import as_text, parse_json
from slicewatch.model.phrases import listing, one_line

Check = dict[str, Any]
RUBRICS = ("llm-rubric", "model-graded-closedqa")
_CODE = ("javascript", "python", "ruby")
_ALIASES = {"grade": "llm-rubric", "fn": "javascript", "eval": "javascript"}
#: As of promptfoo 0.126. In a table, any other start is text that the answer must equal.
_TYPES = """
agent-rubric answer-relevance bleu classifier contains contains-all contains-any contains-html
contains-json contains-sql contains-xml context-faithfulness context-recall context-relevance
conversation-relevance cost equals factuality finish-reason g-eval gleu guardrails icontains
icontains-all icontains-any is-html is-json is-refusal is-sql is-valid-function-call
is-valid-openai-function-call is-valid-openai-tools-call is-xml javascript latency levenshtein
llm-rubric pi meteor model-graded-closedqa model-graded-factuality moderation perplexity
perplexity-score python regex rouge-l rouge-n rouge-s ruby similar similar:cosine similar:dot
similar:euclidean starts-with tool-call-f1 skill-used trajectory:goal-success
trajectory:tool-args-match trajectory:step-count trajectory:tool-sequence trajectory:tool-used
trace-error-spans trace-span-count trace-span-duration search-rubric webhook word-count
"""
_WRITTEN = re.compile(
    r"(not-)?({})(?:\((\d+(?:\.\d+)?)\))?(?::(.*))?".format(
        "|".join(sorted([*_TYPES.split(), *_ALIASES], key=len, reverse=True))
    ),
    re.DOTALL,
)
_SIMILAR_IN_TABLES, _SIMILAR_IN_YAML = 0.8, 0.75
_USAGE = {"latency": "max_latency_ms", "cost": "max_cost"}


class NoEquivalent(Exception):
    """Its message is the reason, the same for everything of that kind."""


class LeftOut:
    def __init__(self) -> None:
        self._places: dict[str, dict[str, None]] = {}

    def add(self, place: str, reason: str) -> None:
        self._places.setdefault(reason, {})[place] = None

    @property
    def lines(self) -> list[str]:
        """Each reason once, with its places."""
        return [f"{reason} ({listing(places, 5)})." for reason, places in self._places.items()]


def from_cell(written: str) -> dict[str, Any]:
    """An `__expected` cell as the assertion that YAML would hold."""
    found = _WRITTEN.fullmatch(written)
    if found is None or (found[2] in _ALIASES and found[4] is None):
        return {"type": "equals", "value": written}
    kind, value = _ALIASES.get(found[2], found[2]), (found[4] or "").strip()
    assertion: dict[str, Any] = {"type": (found[1] or "") + kind, "value": value}
    if kind.endswith(("-all", "-any")):
        assertion["value"] = _comma_list(value)
    if found[3] or kind == "similar":
        assertion["threshold"] = float(found[3] or _SIMILAR_IN_TABLES)
    return assertion


def as_checks(
    assertion: Mapping[str, Any], tools: Sequence[Any] = (), *, as_one: bool = False
) -> list[Check]:
    """A rubric comes back as the `rubric` of a judge, for the case to hold.

    `tools` are the providers' own, and `as_one` is for an assertion that has a weight.
    """
    written, value = str(assertion.get("type")), assertion.get("value")
    kind = written.removeprefix("not-")
    if kind in _CODE or (isinstance(value, str) and value.startswith("package:")):
        raise NoEquivalent("An assertion that is code is not run; write a python scorer")
    if written in _USAGE:
        return [{"type": "usage", _USAGE[written]: assertion["threshold"]}]
    if written == "is-valid-openai-tools-call":
        if not tools:
            raise NoEquivalent(f'"{kind}" needs providers that all list the same tools')
        return [{"type": "tools", "schemas": list(tools), "min_calls": 1}]
    if kind.startswith("trajectory:"):
        return [_of_a_trajectory(kind.partition(":")[2], value, is_negated=kind != written)]
    if kind.endswith(("-all", "-any", "-f1")) and isinstance(value, str):
        value = _comma_list(value)
    texts = [as_text(each) for each in (value if isinstance(value, list) else [value])]
    check = _check(kind, value, texts or [""])
    if check["type"] != "json" and not (texts and all(texts)):
        raise NoEquivalent(f'A "{kind}" assertion has no value')
    if check["type"] in ("cosine", "judge", "tools") and assertion.get("threshold") is not None:
        check["threshold"] = assertion["threshold"]
    if kind.startswith("icontains"):
        check["ignore_case"] = True
    if written in ("contains-all", "icontains-all") and not as_one:
        return [check | _contains(each) for each in texts]
    if kind.endswith("-all"):
        check["pattern"] = "(?s)^" + "".join(f"(?=.*{re.escape(each)})" for each in texts)
    return [check | {"negate": True} if kind != written else check]


def _of_a_trajectory(kind: str, value: Any, *, is_negated: bool) -> Check:
    fields = value if isinstance(value, dict) else {}
    named = fields.get("steps", ()) if fields else value if isinstance(value, list) else [value]
    names = [each.get("name") if isinstance(each, dict) else each for each in named]
    tool, of_tools = fields.get("name") or fields.get("pattern"), {"type": "tools"}
    are_names = bool(names) and all(isinstance(each, str) and "*" not in each for each in names)
    least, most = fields.get("min", int(kind == "tool-used")), fields.get("max")
    counted = {"min_calls": least or None, "max_calls": most, "counting": tool}
    given = fields.get("args", fields.get("arguments"))
    check: Check
    if kind == "tool-used" and are_names and is_negated:
        return of_tools | {"forbidden": names}
    if kind in ("tool-used", "tool-sequence") and are_names:
        match = "any_order" if kind == "tool-used" else fields.get("mode", "in_order")
        check = {"calls": [{"name": each} for each in names], "match": match}
    elif (kind == "tool-used" and tool) or (kind == "step-count" and fields.get("type") == "tool"):
        check = {name: each for name, each in counted.items() if each is not None}
    elif (
        kind == "tool-args-match" and "name" in fields and {"defaults", "ignore"}.isdisjoint(fields)
    ):
        check = {"calls": [{"name": tool, "arguments": given}], "match": "any_order"}
        check["arguments"] = fields.get("mode", "partial")
    elif kind == "goal-success" and (goal := fields.get("goal") or as_text(value)):
        of_tools, check = {"type": "judge"}, {"rubric": f"This goal is reached: {goal}"}
    else:
        raise NoEquivalent(f'This form of "trajectory:{one_line(kind, 40)}" has no equivalent')
    return of_tools | check | ({"negate": True} if is_negated else {})


def _comma_list(written: str) -> list[str]:
    cells = next(csv.reader([" ".join(written.splitlines())], skipinitialspace=True), [])
    return [each.strip() for each in cells if each.strip()]


def _as_in_javascript(pattern: str) -> str:
    """There, "$" does not match before a last line break."""
    return re.sub(r"\\.|\[(?:\\.|[^\]])*\]|\$", lambda m: r"\Z" if m[0] == "$" else m[0], pattern)


def _contains(text: str) -> Check:
    check = {"type": "contains", "value": text, "whole_words": False}
    return check | ({} if text == text.strip() else {"verbatim": True})


def _check(kind: str, value: Any, texts: list[str]) -> Check:
    match kind:
        case "equals" if isinstance(value, dict | list):
            return {"type": "json", "schema": {"const": value}, "verbatim": True}
        case "equals":
            return {"type": "exact", "value": texts[0], "verbatim": True}
        case "contains" | "icontains":
            return _contains(texts[0])
        case "contains-any" | "icontains-any":
            return {"type": "regex", "pattern": "|".join(map(re.escape, texts))}
        case "contains-all" | "icontains-all":
            return {"type": "regex"}
        case "starts-with":
            return {"type": "regex", "pattern": "^" + re.escape(texts[0])}
        case "regex":
            return {"type": "regex", "pattern": _as_in_javascript(texts[0])}
        case "is-json":
            is_written = isinstance(value, str) and value
            return {
                "type": "json",
                "schema": parse_json("is-json", value) if is_written else value or {},
                "verbatim": True,
            }
        case "tool-call-f1":
            return {"type": "tools", "names": texts, "threshold": 1}
        case "similar" if len(texts) == 1:
            plain = {"type": "cosine", "facts": False}
            return plain | {"value": texts[0], "threshold": _SIMILAR_IN_YAML}
        case "factuality" | "model-graded-factuality":
            return {"type": "judge", "rubric": f"The answer agrees with this: {texts[0]}"}
        case _ if kind in RUBRICS:
            return {"type": "judge", "rubric": "\n".join(texts)}
    raise NoEquivalent(f'The assertion "{one_line(kind, 40)}" has no equivalent')
