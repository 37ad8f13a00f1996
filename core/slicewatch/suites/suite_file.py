"""Reads a suite file with its prompt files and case table."""

from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any
from unicodedata import normalize

from pydantic import ValidationError

from slicewatch.disk.files import read_text
from slicewatch.disk.tables.read import read_table
from slicewatch.disk.tables.table import Table
from slicewatch.disk.yaml_file import YamlFile
from slicewatch.model import limits
from slicewatch.model.definition import Definition
from slicewatch.model.errors import InputError, remedy
from slicewatch.model.messages import warn
from slicewatch.model.spec import KeyPath, first_problem
from slicewatch.model.suite import Suite
from slicewatch.suites.case_table import case_vocabulary, cases_from, reserved_variable, with_files

FORMAT = 1


def read_suite_file(path: Path) -> Suite:
    file = YamlFile(path)
    if not isinstance(file.content, dict):
        problem = file.error((), "this is not a suite. Write one to start from.")
        raise InputError(str(problem), remedy("use", command="init"))
    written = {key: value for key, value in file.content.items() if value is not None}
    if written.pop("format", FORMAT) != FORMAT:
        raise file.error(("format",), f"this version reads format {FORMAT}. Upgrade Slicewatch.")
    cases_path, encoding = written.pop("cases", None), str(written.pop("encoding", ""))
    reserve_path = take_reserve(written)
    definition = _definition(file, {"name": _default_name(path)} | written)
    if not isinstance(cases_path, str):
        raise file.error(("cases",), 'name the table of cases, as in "cases: cases.csv".')
    if not isinstance(reserve_path, str | None):
        raise file.error(("reserve",), 'write "reserve: reserve.csv" or "reserve: {traces: true}".')
    table = _table_at(path.parent / cases_path, definition, encoding)
    suite = Suite(definition, cases_from(table, definition))
    if reserve_path:
        suite = with_reserve(suite, _table_at(path.parent / reserve_path, definition, encoding))
    check_slices(suite, table.source)
    if stray := suite.stray_slice():
        raise file.error(*stray)
    return suite


def is_unnamed(path: Path) -> bool:
    return YamlFile(path).content.get("name") is None


def take_reserve(written: dict[str, Any]) -> Any:
    """Returns the reserve's cases as they are given, and leaves its settings."""
    given = written.pop("reserve", None)
    if not isinstance(given, dict):
        return given
    written["reserve"] = {key: value for key, value in given.items() if key != "cases"}
    return given.get("cases")


def with_reserve(suite: Suite, table: Table) -> Suite:
    reserve = cases_from(table, suite.definition)
    for case in reserve:
        if not case.asks_the_same_as(suite.by_id.get(case.id, case)):
            raise InputError(
                f'{table.source}: the id "{case.id}" is that of a golden case which asks something '
                "else. Give the reserve's cases ids of their own."
            )
    return replace(suite, reserve=reserve)


def _table_at(path: Path, definition: Definition, encoding: str) -> Table:
    table = read_table(path, case_vocabulary(definition), encoding)
    table = with_files(table, definition.prompt_variables, path.parent)
    if any(column.startswith("__") for column in table.columns):
        from slicewatch.suites.promptfoo.cases import as_case_table

        table, left_out = as_case_table(table, definition)
        for line in left_out:
            warn("left_out", cause=f"{table.source}: {line}")
    return table


def _default_name(path: Path) -> str:
    """Every folder's file may be called suite.yaml, and suites with one name share a baseline."""
    return path.resolve().parent.name if path.stem == "suite" else path.stem


def check_slices(suite: Suite, source: str) -> None:
    for key in sorted(suite.unsliced_keys):
        warn("tag_unsliced", source=source, key=key)
    # A suite without any scorer can still be compared, and a gate on it holds.
    if not suite.definition.scoring and any(case.checks or case.scorer for case in suite.cases):
        for case in (each for each in suite.cases if not (each.checks or each.scorer)):
            raise InputError(
                f'{source}: nothing scores the case "{case.id}". Give it a check, or add "scorers: '
                '{task: {type: exact}}" to the suite.'
            )
    known = {name.lower() for name in suite.definition.dimensions}
    for name in sorted({name for case in suite.cases for name in case.expectations} - known):
        warn("expected_unused", source=source, name=name)
    spellings: dict[str, str] = {}
    for name in suite.slices:
        first = spellings.setdefault(normalize("NFKC", name).casefold().rstrip("."), name)
        if first != name:
            warn("slices_alike", source=source, first=first, other=name)
    if len(suite.slices) > limits.SLICES:
        ((key, values),) = Counter(name.partition("=")[0] for name in suite.slices).most_common(1)
        raise InputError(
            f"{source}: its tags make {len(suite.slices):,} slices, over the limit of "
            f'{limits.SLICES:,}. "tag:{key}" has {values:,} values: group them, or drop the "tag:".'
        )


def _definition(file: YamlFile, written: dict[str, Any]) -> Definition:
    _read_prompt_file(file, (), written)
    if isinstance(targets := written.get("targets"), dict):
        for name, target in targets.items():
            _read_prompt_file(file, ("targets", name), target)
    try:
        definition = Definition.parse(written)
    except ValidationError as error:
        raise file.error(*first_problem(error)) from None
    if problem := reserved_variable(definition):
        raise file.error(("prompt",), problem)
    if stray := definition.stray_limit():
        raise file.error(*stray)
    return definition


def _read_prompt_file(file: YamlFile, keys: KeyPath, section: Any) -> None:
    """Replaces a section's `prompt_file` by the prompt that it holds."""
    if not isinstance(section, dict) or "prompt_file" not in section:
        return
    if "prompt" in section:
        raise file.error((*keys, "prompt_file"), "give prompt or prompt_file, not both.")
    path = file.path.parent / str(section.pop("prompt_file"))
    if path.suffix.lower() in (".yaml", ".yml", ".json"):
        section["prompt"] = YamlFile(path).content
    else:
        section["prompt"] = read_text(path).removesuffix("\n")  # editors add the last line end
