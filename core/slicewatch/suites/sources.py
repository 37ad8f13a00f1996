"""Turns what a user names into a suite: a file, a stored suite, or Python's own values."""

import json
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from slicewatch.disk.tables.read import read_table, table_of
from slicewatch.disk.tables.table import Table, Vocabulary
from slicewatch.guest.calling import parameters_of
from slicewatch.model.case import FILE_PREFIX, RESERVED_COLUMNS, Case
from slicewatch.model.definition import Definition
from slicewatch.model.dimensions import DIMENSIONS
from slicewatch.model.environment import Environment
from slicewatch.model.errors import InputError, remedy
from slicewatch.model.gate_settings import GateSettings
from slicewatch.model.messages import warn
from slicewatch.model.phrases import listing
from slicewatch.model.run import IN_GIT, side_branch_of
from slicewatch.model.spec import first_problem
from slicewatch.model.suite import Suite
from slicewatch.runs.plan import SuiteSource
from slicewatch.store import door, judges, providers, suites, versions
from slicewatch.store.database import Store
from slicewatch.store.schema.suites import SuiteRow
from slicewatch.suites.case_table import (
    PREFIXES,
    case_vocabulary,
    cases_from,
    reserved_variable,
    with_files,
)
from slicewatch.suites.suite_file import (
    check_slices,
    is_unnamed,
    read_suite_file,
    take_reserve,
    with_reserve,
)
from slicewatch.targets.functions import FunctionInMemory, hold

_SOURCE = "cases"
_ANY_TABLE = Vocabulary(
    RESERVED_COLUMNS, [each.removesuffix(":") for each in (*PREFIXES, FILE_PREFIX)]
)


def build(
    name: str, cases: Any, settings: Mapping[str, Any]
) -> tuple[Suite, list[FunctionInMemory]]:
    """Its functions can be called for as long as the second result is kept."""
    held: list[FunctionInMemory] = []
    given = dict(settings)
    reserve = take_reserve(given)
    written = {"name": name, **_referenced(given, held)}
    written["prompt"] = written.get("prompt") or _plain_prompt(_table(cases, None))
    try:
        definition = Definition.parse(written)
    except ValidationError as error:
        raise InputError(first_problem(error)[1]) from None
    if problem := reserved_variable(definition) or (definition.stray_limit() or ((), ""))[1]:
        raise InputError(problem)
    table = _table(cases, definition)
    suite = Suite(definition, cases_from(table, definition))
    if reserve is not None:
        suite = with_reserve(suite, _table(reserve, definition))
    check_slices(suite, table.source)
    if stray := suite.stray_slice():
        raise InputError(stray[1])
    return suite, held


def _referenced(settings: Mapping[str, Any], held: list[FunctionInMemory]) -> dict[str, Any]:
    """With a reference in the place of each function."""

    def of(value: Any, role: str) -> Any:
        if isinstance(value, Mapping):
            return {key: of(inner, role) for key, inner in value.items()}
        if not callable(value):
            return value
        held.append(hold(value, _as_a_scorer(value) if role == "scorer" else value, role))
        return held[-1].reference

    def spelled_out(section: str, name: str, value: Any) -> Any:
        if not callable(value):
            return value
        if section in ("targets", "judges"):
            return {"python": value}
        return {"type": "python", "function": value, "graded": not DIMENSIONS[name].flags_answers}

    found = {}
    for section, value in settings.items():
        if section in ("targets", "judges", "scorers", "metrics") and isinstance(value, Mapping):
            value = {name: spelled_out(section, name, each) for name, each in value.items()}
        if value is not None:
            role = "scorer" if section in ("judges", "scorers", "metrics") else "target"
            found[section] = of(value, role)
    return found


def _as_a_scorer(function: Callable[..., Any]) -> Callable[..., Any]:
    """It may take the output alone, or with `expected` in the place of the case."""
    taken = [each for each in parameters_of(function) if each.kind is not each.KEYWORD_ONLY]
    if len(taken) > 2 and taken[2].default is taken[2].empty:  # it compares two outputs
        return function
    second = taken[1] if len(taken) > 1 else None
    if second and second.name == "expected":
        return lambda output, case: function(output, case["expected"])
    if second and (second.default is second.empty or second.name == "case"):
        return function
    return lambda output, _case: function(output)


def _table(cases: Any, definition: Definition | None) -> Table:
    vocabulary = case_vocabulary(definition) if definition else _ANY_TABLE
    variables = definition.prompt_variables if definition else ()
    if isinstance(cases, str | os.PathLike):
        return with_files(read_table(Path(cases), vocabulary), variables, Path(cases).parent)
    if hasattr(cases, "columns") and hasattr(cases, "convert_dtypes"):
        if not cases.columns.is_unique:
            raise InputError("Two columns of the cases have one name. Rename or remove one.")
        frame = cases.reset_index() if cases.index.name == "id" and "id" not in cases else cases
        # Without the conversion, whole numbers beside a gap would read 3.0.
        cases = frame.convert_dtypes().to_dict("records")
    if isinstance(cases, Mapping) or not isinstance(cases, Iterable):
        raise InputError("Give the cases as a DataFrame, a list of dicts, or the path of a table.")
    table = table_of(_SOURCE, enumerate(map(_as_json, cases), start=1), vocabulary)
    if not table.rows:
        raise InputError("There are no cases. Give at least one row.")
    return with_files(table, variables, Path())


def _as_json(row: Any) -> Any:
    def plain(value: Any) -> Any:
        return value.tolist() if hasattr(value, "tolist") else str(value)

    if isinstance(row, Mapping):
        row = {str(name): None if _is_a_gap(cell) else cell for name, cell in row.items()}
    return json.loads(json.dumps(row, default=plain))


def _is_a_gap(cell: Any) -> bool:
    is_nan = isinstance(cell, float) and cell != cell
    return is_nan or type(cell).__name__ in ("NAType", "NaTType")


def _plain_prompt(table: Table) -> str:
    """Functions are given the variables, and need no prompt. A model is sent them as they are."""
    names = [c for c in table.columns if c not in RESERVED_COLUMNS and not c.startswith(PREFIXES)]
    if not names:
        raise InputError('The cases have no input. Add a column such as "question".')
    lines = [f"{name}: {{{{{name}}}}}" for name in names]
    return "\n".join(lines) if len(names) > 1 else f"{{{{{names[0]}}}}}"


def find_suite(reference: str | os.PathLike[str], store: Store | None) -> SuiteSource:
    """`store` is None if there is none yet. A bad file must not leave one behind."""
    path = Path(reference)
    if path.suffix.lower() in (".yaml", ".yml") or os.path.isfile(path):  # noqa: PTH113
        return _from_file(store, path)
    if store is None:
        raise InputError(
            f'"{reference}" is not a suite file, and there is no store here yet. '
            "Check the file's path.",
            remedy("check_store"),
        )
    return stored_suite(store, str(reference))


def stored_suite(store: Store, name: str) -> SuiteSource:
    """A suite that came from a file follows that file, in all that was not edited since."""
    row = suites.get(store, name)
    file = Path(row.path) if row.path and row.path != IN_GIT else None
    if file and file.is_file() and (source := _from_file(store, file)).suite.name == name:
        if row.version == row.file_version:
            return source
        if suites.follows(store, name, branch := side_branch_of(source.git)):
            suites.save_from_file(store, source.suite, file, branch)
    suite = suites.current(store, name)
    return SuiteSource(suite, _env(store, file, suite))


def from_python(store: Store | None, suite: Suite) -> SuiteSource:
    suite = _without_forgotten(store, suite, "The suite")
    return SuiteSource(suite, _env(store, None, suite), is_from_python=True)


def present_settings(store: Store, name: str) -> GateSettings:
    """Those that count now, whatever a run began with."""
    try:
        return stored_suite(store, name).suite.definition.gate
    except InputError:  # its file is being edited
        return suites.current(store, name).definition.gate


def _from_file(store: Store | None, path: Path) -> SuiteSource:
    suite = _without_forgotten(store, read_suite_file(path), str(path))
    if store and suite.name in suites.names(store):
        _check_name_is_its_own(suites.get(store, suite.name), path)
    return SuiteSource(suite, _env(store, path, suite), path)


def _check_name_is_its_own(stored: SuiteRow, path: Path) -> None:
    """Suites of one name share a baseline, which only a written name may ask for."""
    other = Path(stored.path) if stored.path else None
    if other and other.is_file() and not other.samefile(path) and is_unnamed(path):
        raise InputError(
            f'{path} has no name, and "{stored.name}" is taken by {other}, whose baseline it would '
            'share. Write a "name" in it.'
        )


def _without_forgotten(store: Store | None, suite: Suite, origin: str) -> Suite:
    """Or the next run would store them again."""
    erased = versions.redacted(store) if store else set()
    barring = door.of(store)
    barring.refuse_settings(suite.definition, origin)
    known = (case.id for case in suite.every_case if erased and _is_among(case, erased))
    if not (ids := dict.fromkeys([*known, *barring.barred(suite.every_case)])):
        return suite
    warn("forgotten_in_file", file=origin, cases=listing(barring.taken_from(list(ids)), 5))
    cases, reserve = (
        tuple(case for case in each if case.id not in ids) for each in (suite.cases, suite.reserve)
    )
    return replace(suite, cases=cases, reserve=reserve)


def _is_among(case: Case, erased: set[str]) -> bool:
    """It may have been erased before a default of one of its checks changed."""
    earlier = replace(case, checks=tuple(each.without_user_defaults() for each in case.checks))
    return not erased.isdisjoint(each.version.sha for each in (case, earlier))


def _env(store: Store | None, file: Path | None, suite: Suite) -> Environment:
    env = providers.env(store, file.absolute().parent.resolve() if file else Path.cwd())
    known = (judges.edited(store) if store else {}) | suite.definition.judges
    python = next(
        filter(None, (each.interpreter for each in suite.definition.targets.values())), None
    )
    known = {name: each.running_in(python) for name, each in known.items()}
    embedder = suite.definition.embedder or env.embedder
    return replace(env, embedder=embedder, judges=known, interpreter=python)
