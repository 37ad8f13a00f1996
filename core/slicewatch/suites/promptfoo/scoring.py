"""One test's assertions, with their weights, metrics and threshold, as a case's checks."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from slicewatch._util.texts import fill, variables_in
from slicewatch.model import limits
from slicewatch.model.dimensions import flaw_of_metric_name
from slicewatch.model.errors import InputError
from slicewatch.model.scorer import parse_scorer
from slicewatch.suites.promptfoo import assertions
from slicewatch.suites.promptfoo.assertions import Check, LeftOut, NoEquivalent
from slicewatch.suites.promptfoo.code import Code

#: A named metric is a mean that fails no test by itself.
METRIC = {"type": "weighted", "graded": True, "threshold": 0}


class _Part(NamedTuple):
    check: Check
    weight: float
    metrics: tuple[str, ...]


@dataclass
class Scoring:
    left_out: LeftOut
    #: The model of a rubric's judge, as a scorer's settings. By default it is the run's own.
    judge: Mapping[str, Any] = field(default_factory=dict)
    #: Gives a judge's settings for one of promptfoo's providers.
    judge_of: Callable[[Any], Mapping[str, Any]] = lambda _: {}
    tools: Sequence[Any] = ()
    code: Code = field(default_factory=lambda: Code(None, None))
    #: Those that the suite needs, by their names in small letters. None if it can't be given any.
    metrics: dict[str, str] | None = None
    #: Gives what a `file://` value holds, or raises NoEquivalent.
    read: Callable[[str], Any] | None = None
    #: How many assertions were met, and how many of them are carried over.
    met: int = 0
    carried: int = 0

    def cells(
        self, place: str, asserted: list[Any], variables: Mapping[str, str], threshold: Any
    ) -> dict[str, str]:
        """With a `threshold`, the weighted mean decides, and any one assertion may fail."""
        parts: list[_Part] = []
        judge, kept = self.judge, 0
        for assertion in asserted:
            try:
                parts += self._parts(place, assertion, variables, by_score=bool(threshold))
                kept += 1
                if assertion.get("provider") and "rubric" in parts[-1].check:
                    judge = self.judge_of(assertion["provider"])
                    if any("rubric" in each.check for each in parts[:-1]):
                        self.left_out.add(place, "A test's rubrics all get its last one's provider")
            except NoEquivalent as reason:
                self.left_out.add(place, str(reason))
            except (ValueError, LookupError, TypeError, InputError):
                self.left_out.add(place, f'A "{assertion.get("type")}" assertion can\'t be read')
        if threshold and (kept < len(asserted) or not 0 < threshold <= 1):
            self.left_out.add(place, "A threshold that can't be kept gives way to all must pass")
            threshold = None
        parts, rubric = self._with_one_judge(place, parts, judge, threshold)
        if not any(part.weight for part in parts):
            if parts:
                self.left_out.add(place, "Assertions that all have weight 0 decide nothing")
            return {}
        self.carried += kept
        checks = [part.check for part in parts] + _weighing(parts, threshold)
        return {"checks": json.dumps(checks, ensure_ascii=False), "rubric": rubric}

    def _parts(
        self, place: str, assertion: Any, variables: Mapping[str, str], *, by_score: bool
    ) -> list[_Part]:
        if not isinstance(assertion, dict) or "type" not in assertion:
            raise NoEquivalent("An assertion in another file or a template is not imported")
        if assertion.keys() & {"transform", "contextTransform"}:
            raise NoEquivalent("An assertion with a transform is code, which is not run")
        is_python = assertion["type"] == "python"
        for key in assertion.keys() & {"rubricPrompt", *["config"] * (not is_python)}:
            self.left_out.add(place, f'An assertion\'s "{key}" is not kept')
        assertion, weight = _filled(assertion, variables), float(assertion.get("weight", 1))
        if weight < 0:
            raise ValueError(weight)
        if is_python:
            function = self.code.check(assertion, by_score=by_score)
            checks = [{"type": "python", "function": function}]
        else:
            assertion["value"] = self._with_files(assertion["value"])
            as_one = by_score or "metric" in assertion
            checks = assertions.as_checks(assertion, self.tools, as_one=as_one)
        for check in checks:
            parse_scorer({name: value for name, value in check.items() if name != "rubric"})
        metrics = self._metric(place, fill(str(assertion.get("metric") or ""), variables))
        if not weight and not metrics:
            raise NoEquivalent("An assertion of weight 0 decides nothing")
        return [_Part(check, weight, metrics) for check in checks]

    def _with_files(self, value: Any) -> Any:
        """A file stands for what it holds, also as an item of a list."""
        if isinstance(value, list):
            found = list(map(self._with_files, value))
            if any(
                isinstance(new, list) and new != old for old, new in zip(value, found, strict=True)
            ):
                raise NoEquivalent("A file that holds a list inside a list is not imported")
            return found
        if not (isinstance(value, str) and value.startswith("file://")):
            return value
        if self.read is None:
            raise NoEquivalent(
                "An assertion with a file needs the command that imports from promptfoo"
            )
        return self.read(value)

    def _metric(self, place: str, written: str) -> tuple[str, ...]:
        if not written:
            return ()
        name = re.sub(r"[^\w @-]+", "-", written)[:34].strip(" @-")
        name += " score" * bool(flaw_of_metric_name(name))
        known = self.metrics
        if known is None or flaw_of_metric_name(name):
            self.left_out.add(place, 'An assertion\'s "metric" is not kept')
        elif name.lower() in known or len(known) < limits.METRICS:
            return (known.setdefault(name.lower(), name),)
        else:
            self.left_out.add(place, f"Metrics beyond the first {limits.METRICS} are not kept")
        return ()

    def _with_one_judge(
        self, place: str, parts: list[_Part], judge: Mapping[str, Any], threshold: Any
    ) -> tuple[list[_Part], str]:
        """A case has one rubric, so one judge is asked for all of them."""
        judged = [part for part in parts if "rubric" in part.check]
        if not judged:
            return parts, ""
        if judged[1:] and (threshold or any(part.metrics for part in judged)):
            self.left_out.add(place, "A test's rubrics share one verdict, in its mean and metrics")
        rubrics = [
            "This is not true of the answer: " * bool(check.get("negate")) + check["rubric"]
            for check, _, _ in judged
        ]
        marks = [check["threshold"] for check, _, _ in judged if "threshold" in check]
        check = {"type": "judge", **judge} | ({"threshold": max(marks)} if marks else {})
        metrics = tuple(name for part in judged for name in part.metrics)
        merged = _Part(check, sum(part.weight for part in judged), metrics)
        return [*(part for part in parts if part not in judged), merged], "\n".join(rubrics)


def _weighing(parts: list[_Part], threshold: float | None) -> list[Check]:
    found: list[Check] = []
    if threshold or not all(part.weight for part in parts):
        rule = {"threshold": threshold} if threshold else {"each_must_pass": True}
        found.append({"type": "weighted", "weights": [part.weight for part in parts], **rule})
    for name in dict.fromkeys(name for part in parts for name in part.metrics):
        weights = [(part.weight or 1) * (name in part.metrics) for part in parts]
        found.append({"type": "weighted", "metric": name, "weights": weights})
    return found


def _filled(assertion: Mapping[str, Any], variables: Mapping[str, str]) -> dict[str, Any]:
    def filled(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(filled, value))
        if not isinstance(value, str):
            return value
        rest = fill(value, dict.fromkeys(variables_in(value), ""))
        if {*variables_in(value)} - variables.keys() or "{{" in rest or "{%" in rest:
            raise NoEquivalent(
                "An assertion whose template is more than {{variables}} is not imported"
            )
        return fill(value, variables)

    return {**assertion, "value": filled(assertion.get("value"))}
