"""promptfoo's tests as the rows of a case table."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import product
from math import prod
from typing import Any

from slicewatch._util.texts import fill, join_texts, variables_in
from slicewatch.disk.tables.read import as_text
from slicewatch.disk.tables.table import Row, Table
from slicewatch.model import limits
from slicewatch.model.case import TAG_PREFIX, Case, derive_id, variable_name
from slicewatch.model.definition import Definition
from slicewatch.model.errors import InputError
from slicewatch.suites.promptfoo import assertions
from slicewatch.suites.promptfoo.assertions import LeftOut, NoEquivalent
from slicewatch.suites.promptfoo.scoring import Scoring

_MOST_NESTING = 3
_COMMA = re.compile(r"(?<!\\),")
_USED = {"description", "vars", "assert", "metadata", "options", "threshold"}
#: Of a test's options. A transform is listed by itself.
_USED_OPTIONS = {"disableDefaultAsserts", "disableVarExpansion", "transform", "postprocess"}


@dataclass(frozen=True)
class Test:
    source: str
    number: int
    written: Mapping[str, Any]

    @property
    def place(self) -> str:
        is_row = self.source.lower().endswith((".csv", ".xlsx"))
        return f"{'row' if is_row else 'test'} {self.number}"


def is_promptfoo(table: Table) -> bool:
    return any(each.lower().startswith(("__expected", "__metadata:")) for each in table.columns)


def tests_in(table: Table) -> Iterator[Test]:
    for row in table.rows:
        test: dict[str, Any] = {"vars": {}, "assert": [], "metadata": {}}
        for column, cell in row.cells.items():
            name = column.lower()
            if not name.startswith("__"):
                test["vars"][column] = cell
            elif not cell.strip():
                continue
            elif name.startswith("__expected"):
                test["assert"].append(assertions.from_cell(cell.strip()))
            elif name.startswith("__metadata:"):
                several = [each.replace("\\,", ",") for each in _COMMA.split(cell)]
                key = name.removeprefix("__metadata:")
                test["metadata"][key.removesuffix("[]")] = several if key.endswith("[]") else cell
            elif name == "__threshold" and re.fullmatch(r"\d*\.?\d+", cell.strip()):
                test["threshold"] = float(cell)
            elif name != "__metric":
                test["description" if name == "__description" else column] = cell
        metric = next(
            (cell for n, cell in row.cells.items() if n.lower() == "__metric"), ""
        ).strip()
        test["assert"] = [each | ({"metric": metric} if metric else {}) for each in test["assert"]]
        yield Test(row.source, row.number, test)


@dataclass
class Converter:
    left_out: LeftOut
    scoring: Scoring
    #: promptfoo's `defaultTest`.
    defaults: Mapping[str, Any] = field(default_factory=dict)
    #: Gives the text of each file that a `file://` variable names, or raises NoEquivalent.
    read: Callable[[str], list[str]] | None = None
    #: Whether the suite's own scorer can score a test that brings no check.
    keeps_unchecked: bool = False

    def table(self, source: str, tests: Iterable[Test]) -> Table:
        """Where no test has a check, all are kept, to be compared side by side."""
        found = [(test, cells) for test in tests for cells in self._cases(test)]
        if not found:
            said = " ".join(self.left_out.lines)
            raise InputError(f"{source}: no test can be carried over. {said}")
        if not any("checks" in cells for _, cells in found) and not self.keeps_unchecked:
            self.left_out.add(source, "No assertion is carried over, so a gate on this will hold")
        elif not self.keeps_unchecked:
            for test in (test for test, cells in found if "checks" not in cells):
                self.left_out.add(test.place, "A test with no assertion left is not imported")
            found = [each for each in found if "checks" in each[1]]
        rows: dict[str, Row] = {}
        for test, cells in found:
            variables = {n: v for n, v in cells.items() if v and n == variable_name(n)}
            first = case_id = derive_id(variables, ())
            copies = 1
            while case_id in rows:  # promptfoo lets tests share their variables
                case_id = f"{first}-{(copies := copies + 1)}"
            rows[case_id] = Row(test.source, test.number, {"id": case_id, **cells})
        columns = dict.fromkeys(column for row in rows.values() for column in row.cells)
        for row in rows.values():
            row.cells.update({column: "" for column in columns if column not in row.cells})
        return Table(source, list(columns), list(rows.values()))

    def _cases(self, test: Test) -> Iterator[dict[str, str]]:
        place, written = test.place, test.written
        options = {**(self.defaults.get("options") or {}), **written.get("options", {})}
        for key in [*written.keys() - _USED, *written.get("options", {}).keys() - _USED_OPTIONS]:
            self.left_out.add(place, f'A test\'s "{key}" has no equivalent')
        tags = {**self.defaults.get("metadata", {}), **written.get("metadata", {})}
        labels = {"title": as_text(written.get("description"))}
        labels |= {TAG_PREFIX + key.lower(): join_texts(_texts(each)) for key, each in tags.items()}
        usual = () if options.get("disableDefaultAsserts") else self.defaults.get("assert") or ()
        asserted = [*usual, *written.get("assert", ())]
        threshold = written.get("threshold", self.defaults.get("threshold"))
        self.scoring.met += len(asserted)
        if options.keys() & {"transform", "postprocess"}:
            self.left_out.add(
                place, "Assertions on an answer that code has transformed are left out"
            )
            asserted = []
        try:
            given = [self.defaults.get("vars") or {}, written.get("vars", {})]
            if not all(isinstance(each, dict) for each in given):
                raise NoEquivalent("A test whose vars are in another file is not imported")
            self.scoring.code.saw(merged := given[0] | given[1])
            expanded = self._expanded(merged, bool(options.get("disableVarExpansion")))
            for number, each in enumerate(expanded):
                self.scoring.met += len(asserted) if number else 0  # the first is counted above
                variables = _with_each_other(each)
                scoring = self.scoring.cells(place, asserted, variables, threshold)
                yield {variable_name(name): v for name, v in variables.items()} | labels | scoring
        except NoEquivalent as reason:
            self.left_out.add(place, str(reason))

    def _expanded(
        self, variables: Mapping[str, Any], keeps_lists: bool
    ) -> Iterator[dict[str, str]]:
        """A list of texts stands for one test each, and so do the files that a pattern names."""
        choices = [
            [text for each in value for text in self._texts_of(each)]
            if isinstance(value, list) and value and isinstance(value[0], str) and not keeps_lists
            else self._texts_of(value)
            for value in variables.values()
        ]
        if prod(map(len, choices)) > limits.EXPANDED_TESTS:
            raise NoEquivalent(
                f"A test whose lists make over {limits.EXPANDED_TESTS:,} is not imported"
            )
        for values in product(*choices):
            yield dict(zip(variables, values, strict=True))

    def _texts_of(self, value: Any) -> list[str]:
        text = as_text(value)
        if not text.startswith("file://"):
            return [text]
        if self.read is None:
            raise NoEquivalent(
                "A test with a file:// variable needs the command that imports from promptfoo"
            )
        return self.read(text)


def _with_each_other(variables: Mapping[str, str]) -> dict[str, str]:
    """A variable may name others, in any order."""
    found = dict(variables)
    for name in [*found] * min(len(found), _MOST_NESTING):
        named = variables_in(found[name])
        if named and name not in named and {*named} <= found.keys():
            if found[name].count("{{") * max(len(found[n]) for n in named) > limits.CELL_CHARACTERS:
                raise NoEquivalent(
                    "A test whose variables grow too long in each other is not imported"
                )
            found[name] = fill(found[name], found)
    return found


def _texts(value: Any) -> list[str]:
    return [as_text(each).strip() for each in (value if isinstance(value, list) else [value])]


def as_case_table(table: Table, definition: Definition) -> tuple[Table, list[str]]:
    """A table of promptfoo's tests as one of ours, with what it lost. Any other is unchanged."""
    if not is_promptfoo(table):
        return table, []
    keeps = definition.objection(Case("any")) is None
    converter = Converter(left_out := LeftOut(), Scoring(left_out), keeps_unchecked=keeps)
    return converter.table(table.source, tests_in(table)), left_out.lines
