"""A first suite for an app that exists, from its function and its logs. It needs no store."""

import inspect
import os
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from slicewatch.clock import now
from slicewatch.disk.digests import files_in
from slicewatch.disk.files import open_bytes
from slicewatch.disk.tables.table import Vocabulary
from slicewatch.formats.entry import TraceEntry
from slicewatch.guest.calling import parameters_of, takes_text
from slicewatch.model import limits
from slicewatch.model.case import Case, derive_id, variable_name
from slicewatch.model.defaults import NEW_SUITE_GATE
from slicewatch.model.definition import Definition
from slicewatch.model.errors import InputError, remedy
from slicewatch.model.redaction import is_masked
from slicewatch.model.spec import checked, first_problem
from slicewatch.model.suite import Suite
from slicewatch.stats.sampling import stratified
from slicewatch.suites.export import as_yaml, export_cases
from slicewatch.targets.python import OFFERED, PythonSpec, install_line
from slicewatch.targets.user_code import UserFunction, project_root
from slicewatch.traces.backfill import FIRST_CASES, UNREVIEWED
from slicewatch.traces.mapping import COLUMNS, Mapper, Unusable
from slicewatch.traces.proposal import propose
from slicewatch.traces.trace_file import TRACE_SUFFIXES, TraceFile

TARGET = "app"
_ENVIRONMENTS = (".venv", "venv", "env")
_NAMES_OF_A_DICT = ("variables", "case", "inputs", "row", "payload", "vars")
_ROWS_LOOKED_AT = 2_000


@dataclass(frozen=True)
class Drafted:
    files: dict[str, bytes]
    mapping: dict[str, str]
    cases: int
    requests: int
    #: Of those, the ones that could not be read, or lack a question or an answer.
    unusable: int
    #: The cases whose expected answer lost an address or a number to masking.
    masked: int
    #: The command that installs the instrumentors which its environment lacks.
    to_install: str | None


def draft_suite(
    folder: Path, app: str, logs: Sequence[Path], interpreter: str | None, given: Mapping[str, str]
) -> Drafted:
    """The app is imported, and not called."""
    checked(PythonSpec, python=app)
    home, root = folder.resolve(), project_root(Path.cwd())
    python = _interpreter(interpreter, root, home)
    function = UserFunction(app, home, python, None)
    parameters = parameters_of(function.load())
    names = {
        each: variable_name(each).replace("context", "context_text") for each in _needed(parameters)
    }
    variables = list(names.values()) or ["input"]
    entries, requests = _read(logs)
    mapping = propose([*entries][-_ROWS_LOOKED_AT:], variables, given)
    target = {"python": app, "interpreter": python, "arguments": _templates(names)}
    written = {
        "name": root.name.strip(".") or TARGET,
        "prompt": "\n\n".join(_templates({each: each for each in variables}).values()),
        "cases": "cases.csv",
        "scorers": {"task": {"type": "overlap"}},
        "targets": {TARGET: {name: value for name, value in target.items() if value}},
        "gate": dict(NEW_SUITE_GATE),
        "traces": {"map": mapping},
    }
    suite = Suite(_definition(written), ())
    found = list(_cases(suite, entries))
    if not found:
        raise InputError(
            f"None of the {requests:,} requests in the logs has both a question and an answer.",
            remedy("map_field", name="output"),
        )
    distinct = list({case.id: case for case in found}.values())
    chosen = stratified([" ".join(case.slices) for case in distinct], FIRST_CASES, 0)
    suite = replace(suite, cases=tuple(distinct[at] for at in sorted(chosen)))
    files = {"suite.yaml": as_yaml(written), "cases.csv": export_cases(suite, "cases.csv")}
    unwatched = function.watch()[1]
    to_install = install_line(python, home, unwatched) if unwatched else None
    unusable = min(requests, limits.REPLAYED_TRACES) - len(found)
    masked = sum(is_masked(case.expected) for case in suite.cases)
    return Drafted(files, mapping, len(suite.cases), requests, unusable, masked, to_install)


def _interpreter(given: str | None, root: Path, home: Path) -> str | None:
    """As the suite names it. Only one with an interpreter finds an app outside its own folder."""
    usual = (root / name / each for name in _ENVIRONMENTS for each in ("bin", "Scripts"))
    found = given or next((str(each / "python") for each in usual if each.is_dir()), None)
    if found is None or not Path(found).exists():
        return found or (None if home == Path.cwd() else "python3")
    path = Path(os.path.abspath(found))  # noqa: PTH100 - its link must not be followed
    return (path.relative_to(root) if path.is_relative_to(root) else path).as_posix()


def _needed(parameters: Sequence[inspect.Parameter]) -> list[str]:
    """Empty for a function that takes a dict of the variables."""
    if not parameters:
        raise InputError("The app's function takes no parameter. Name one that takes the question.")
    first, *rest = parameters
    if first.name in _NAMES_OF_A_DICT and not takes_text(first):
        return []
    return [first.name, *(p.name for p in rest if p.default is p.empty and p.name not in OFFERED)]


def _templates(names: Mapping[str, str]) -> dict[str, str]:
    return {parameter: f"{{{{{variable}}}}}" for parameter, variable in names.items()}


def _definition(written: dict[str, Any]) -> Definition:
    try:
        return Definition.parse({key: v for key, v in written.items() if key != "cases"})
    except ValidationError as error:
        raise InputError(first_problem(error)[1]) from None


def _read(logs: Sequence[Path]) -> tuple[deque[TraceEntry], int]:
    """The latest requests, and how many there are."""
    paths: list[Path] = []
    for each in logs:
        inside = (f for f in files_in(each) if f.suffix.lower() in TRACE_SUFFIXES)
        paths += sorted(inside) if each.is_dir() else [each]
    entries, requests = deque[TraceEntry](maxlen=limits.REPLAYED_TRACES), 0
    for path in paths:
        with open_bytes(path) as stream:
            for entry in TraceFile(str(path), stream).entries(
                Vocabulary(COLUMNS, prefixes=["tag"])
            ):
                requests += 1
                entries.extend([entry] if isinstance(entry, TraceEntry) else [])
    if not entries:
        raise InputError(
            f"There is no request in {', '.join(map(str, logs))}. Give files of JSON lines, CSV, "
            "or a tracer's export."
        )
    return entries, requests


def _cases(suite: Suite, entries: Sequence[TraceEntry]) -> Iterator[Case]:
    mapper, needed = Mapper(suite, suite.definition.traces), suite.definition.prompt_variables
    for entry in entries:
        with suppress(Unusable, InputError):
            trace = mapper.trace(entry, mapper.cells(entry) | {"timestamp": "any"}, lambda _: now())
            variables = {name: trace.variables[name] for name in needed if name in trace.variables}
            expected, origin = trace.expected or trace.output, "" if trace.expected else UNREVIEWED
            if expected and expected.strip() and not trace.error and len(variables) == len(needed):
                case = derive_id(variables, ())
                yield Case(case, variables, expected=expected, tags=trace.tags, origin=origin)
