"""Which traces and cases hold what is to be forgotten, or were made from one that does."""

import json
from collections import defaultdict
from dataclasses import dataclass
from typing import Any, NamedTuple

from slicewatch.model.erasure import FORGOTTEN_BY
from slicewatch.store.erasure.documents import Documents
from slicewatch.store.erasure.finder import TextFinder
from slicewatch.store.erasure.marks import LONG_ENOUGH_TO_BE_THE_SAME
from slicewatch.store.erasure.sweep import Sweep

Inputs = frozenset[tuple[str, str]]


@dataclass(frozen=True)
class ToForget:
    text: str | None = None
    trace: str | None = None
    #: A suite's name, and an id in it.
    case: tuple[str, str] | None = None


class Question(NamedTuple):
    """A trace, or one version of a case."""

    suite: str
    id: str
    inputs: Inputs


def inputs_of(document: dict[str, Any]) -> Inputs:
    return frozenset(document.get("variables", {}).items())


class Origins:
    def __init__(
        self, sweep: Sweep, documents: Documents, wanted: ToForget, needle: TextFinder
    ) -> None:
        self._wanted = wanted
        every_trace, self.traces, said = set[Question](), set[Question](), dict[Question, str]()
        for row in sweep.each_row("trace", "suite", "id", "tags", "inferred", "body"):
            body = json.loads(row.body)
            every_trace.add(trace := Question(row.suite, row.id, inputs_of(body)))
            if row.id == wanted.trace or needle.is_in([row.id, row.tags, row.inferred, body]):
                self.traces.add(trace)
                said[trace] = body.get("output") or ""
        #: The versions of cases that go, by their hashes.
        self.cases: dict[str, list[Question]] = {}
        every_case, self._variant_of = self._read_cases(sweep, documents, needle)
        self._follow(sweep, every_trace, every_case)
        self.inputs = {each.inputs for each in self.erased} - {frozenset()}
        kept = [each for sha, same in every_case.items() if sha not in self.cases for each in same]
        #: What only they asked.
        self.texts = {text for inputs in self.inputs for _, text in inputs} - {
            text for each in (*kept, *every_trace - self.traces) for _, text in each.inputs
        }
        self._said = set(filter(None, said.values()))

    def is_behind(self, item: dict[str, Any]) -> bool:
        """Whether an audit set's item is one of them, also under another variable's name."""
        asked = set(item.get("variables", {}).values()) & self.texts
        is_long = any(len(text) >= LONG_ENOUGH_TO_BE_THE_SAME for text in asked)
        return (
            inputs_of(item) in self.inputs
            or is_long
            or bool(asked and item["output"] in self._said)
        )

    @property
    def erased(self) -> set[Question]:
        return {*self.traces, *(each for same in self.cases.values() for each in same)}

    def _read_cases(
        self, sweep: Sweep, documents: Documents, needle: TextFinder
    ) -> tuple[dict[str, list[Question]], dict[str, str]]:
        """A replay's cases are traces, as some of a reserve's are, and may have outlived them."""
        homes: defaultdict[str, set[str]] = defaultdict(set)
        for version, suite in documents.suites.items():
            for sha in documents.cases_of(version):
                homes[sha].add(suite["name"])
        replays = sweep.rows("run", "suite_version", kind=["replay", "reserve"])
        replayed = {sha for (version,) in replays for sha in documents.cases_of(version)}
        every, variant_of, self._seeds = {}, {}, set(self.traces)
        for sha, case in documents.each(homes):
            if FORGOTTEN_BY in case:
                continue
            every[sha] = [Question(suite, case["id"], inputs_of(case)) for suite in homes[sha]]
            variant_of[sha] = case.get("variant_of", "")
            is_named = any(each[:2] == self._wanted.case for each in every[sha])
            if is_named or (sha in replayed and case["id"] == self._wanted.trace):
                self._seeds.update(every[sha])
            elif needle.is_in(case):
                self.cases[sha] = every[sha]
                self._seeds.update(every[sha] if sha in replayed else ())
        return every, variant_of

    def _follow(
        self, sweep: Sweep, traces: set[Question], cases: dict[str, list[Question]]
    ) -> None:
        """To what asks the same under the same id, and to the case that an incident left."""
        seeds, named = self._seeds, {each[:2] for each in self._seeds}
        left = {
            (row.suite, row.case_id)
            for row in sweep.rows("incident", "suite", "trace", "case_id")
            if (row.suite, row.trace) in named or (row.trace and row.trace == self._wanted.trace)
        }
        long = {
            each.inputs
            for each in seeds
            if sum(len(text) for _, text in each.inputs) >= LONG_ENOUGH_TO_BE_THE_SAME
        }
        self.traces |= {each for each in traces if each in seeds or each.inputs in long}
        for sha, same in cases.items():
            if any(each in seeds or each[:2] in left or each.inputs in long for each in same):
                self.cases[sha] = same
        originals = {each[:2] for each in self.erased}
        for sha, same in cases.items():
            if any((each.suite, self._variant_of[sha]) in originals for each in same):
                self.cases[sha] = same
