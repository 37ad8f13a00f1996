"""Cases as a table, and a whole suite as the files that give the same hashes elsewhere."""

import io
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.scalarstring import walk_tree

from slicewatch.disk.digests import files_in
from slicewatch.disk.files import read_bytes, write_file
from slicewatch.disk.tables.write import table_bytes
from slicewatch.model import limits
from slicewatch.model.case import FILE_PREFIX, RESERVED_COLUMNS
from slicewatch.model.environment import Environment
from slicewatch.model.errors import InputError, remedy
from slicewatch.model.judge import CONNECTION
from slicewatch.model.suite import Suite
from slicewatch.model.target import TargetSpec, as_written
from slicewatch.runs.plan import SuiteSource
from slicewatch.scorers.judge import Judge, portable_judge
from slicewatch.scorers.python import PythonScorer
from slicewatch.scorers.tool_calls import ToolCalls
from slicewatch.store import runs
from slicewatch.store.database import Store
from slicewatch.suites.case_table import cells_of, path_of, with_paths
from slicewatch.suites.suite_file import FORMAT
from slicewatch.targets.attachments import content_of
from slicewatch.targets.functions import function_at, is_in_memory
from slicewatch.targets.model import ModelSpec
from slicewatch.targets.python import PythonSpec
from slicewatch.targets.recorded import RecordedSpec

# JSON Lines, because it keeps every text exactly and shows well in a diff.
_CASES_FILE, _RESERVE_FILE = "cases.jsonl", "reserve.jsonl"


@dataclass(frozen=True)
class Export:
    files: dict[str, bytes]
    #: What the suite needs but the export does not hold.
    notes: list[str]

    def zipped(self) -> bytes:
        archive = io.BytesIO()
        with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as packed:
            for name, content in self.files.items():
                packed.writestr(name, content)
        return archive.getvalue()

    def write(self, folder: Path, *, overwrite: bool) -> None:
        for name, content in self.files.items():
            path = folder / name
            if path.exists() and not overwrite and read_bytes(path, limits.TABLE_BYTES) != content:
                raise InputError(f"{path} exists, so nothing was written.", remedy("replace"))
        for name, content in self.files.items():
            write_file(folder / name, content, make_folder=True)


def export_cases(suite: Suite, file_name: str, *, beside_files: bool = False) -> bytes:
    """The file's ending gives the format. By itself, it names images by their marks."""
    rows = [with_paths(cells_of(case)) if beside_files else cells_of(case) for case in suite.cases]
    used = dict.fromkeys(column for row in rows for column in row)
    variables = [name for name in suite.variables if FILE_PREFIX + name not in used]
    reserved = [column for column in RESERVED_COLUMNS if column in used]
    return table_bytes(file_name, list(dict.fromkeys(["id", *variables, *reserved, *used])), rows)


def export_suite(store: Store | None, source: SuiteSource) -> Export:
    """Models that were only chosen in the browser become targets."""
    suite, env = source.suite, source.env
    past = runs.newest_first(store, suite.name) if store else []
    tried = (run.target for run in reversed(past) if "/" in run.target)
    targets = {name: suite.target(name) for name in [*suite.definition.targets, *tried]}
    files = {
        "suite.yaml": as_yaml(_suite_document(suite, env, targets)),
        _CASES_FILE: export_cases(suite, _CASES_FILE, beside_files=True),
    }
    if suite.reserve:
        files[_RESERVE_FILE] = export_cases(
            Suite(suite.definition, suite.reserve), _RESERVE_FILE, beside_files=True
        )
    notes = _provider_notes(suite, env)
    for attachment, case in suite.files.items():
        if content := content_of(attachment, env):
            files[path_of(attachment)] = content
        else:
            notes.append(f'The {attachment.noun} of "{case}" is not in this store.')
    if any(map(is_in_memory, _functions_used(suite, targets))):
        notes.append(
            "Functions from a notebook are not included. Put them in a module, and name it."
        )
    notes += [
        f"{name} has no case, so its thresholds are left out." for name in _emptied_slices(suite)
    ]
    for path in dict.fromkeys(_paths_used(suite, env, targets)):
        found = files_in(path) if path.is_dir() else [path]
        if path.exists() and path.is_relative_to(env.folder) and ".." not in path.parts:
            for file in filter(Path.is_file, found):
                name = file.relative_to(env.folder).as_posix()
                files.setdefault(name, read_bytes(file, limits.TABLE_BYTES))
        else:
            notes.append(f"{path} is missing or outside the suite's folder, and is not included.")
    notes += [
        f"The weights {spec.weights} are not included." for spec in targets.values() if spec.weights
    ]
    return Export(files, notes)


def _suite_document(
    suite: Suite, env: Environment, targets: dict[str, TargetSpec]
) -> dict[str, Any]:
    written = suite.definition.written()
    for name in _emptied_slices(suite):
        del written["gate"]["slices"][name]
    head = {"format": FORMAT, "name": suite.name, "prompt": as_written(written["prompt"])}
    scoring = suite.definition.scoring
    for dimension, judge in scoring.items():
        if isinstance(judge, Judge):
            own = portable_judge(judge.own_spec(), env)
            connection = {name: getattr(own, name) for name in (*CONNECTION, "price")}
            scoring[dimension] = judge.model_copy(update=connection)
    scored = suite.definition.with_scoring(scoring)
    metrics = {name: each.written() for name, each in scored.metrics.items()}
    named = {
        name: portable_judge(env.judges[name], env).written() for name in _judges_named(suite, env)
    }
    portable = {
        name: (spec.open(env).portable() if isinstance(spec, ModelSpec) else spec).written()
        for name, spec in targets.items()
    }
    embedder = {"embedder": env.embedder} if env.embedder else {}
    document = head | {
        "cases": _CASES_FILE,
        "scorers": scored.scorers.written(),
        **({"metrics": metrics} if metrics else {}),
        **embedder,
        **({"judges": named} if named else {}),
        "targets": portable,
    }
    if suite.reserve:
        settings = written.get("reserve")
        document["reserve"] = {"cases": _RESERVE_FILE, **settings} if settings else _RESERVE_FILE
    return document | {key: value for key, value in written.items() if key not in document}


def _emptied_slices(suite: Suite) -> list[str]:
    """A suite file may not set thresholds for a slice without cases."""
    return [name for name in suite.definition.gate.slices if name not in suite.slices]


def _judges_named(suite: Suite, env: Environment) -> list[str]:
    scorers = suite.every_scorer()
    used = [scorer.judge for scorer in scorers if isinstance(scorer, Judge)]
    return [name for name in env.judges if name in used or name in suite.definition.judges]


def as_yaml(document: dict[str, Any]) -> bytes:
    if isinstance(prompt := document["prompt"], str) and prompt.replace("\n", "").isprintable():
        shown = {"prompt": prompt}
        walk_tree(shown)  # writes several lines as a block
        document = document | shown
    writer, text = YAML(), io.BytesIO()
    writer.width = 1_000_000
    writer.dump(document, text)
    return text.getvalue()


def _provider_notes(suite: Suite, env: Environment) -> list[str]:
    """A case's own judge is part of the dataset's hash, so it can't be rewritten."""
    judges = (check for case in suite.cases for check in case.checks if isinstance(check, Judge))
    names = sorted({judge.model.partition("/")[0] for judge in judges if judge.model})
    return [
        f'A case\'s judge uses the saved provider "{name}". Add it wherever the suite runs.'
        for name in names
        if name in env.providers and env.providers[name].saved
    ]


def _functions_used(suite: Suite, targets: dict[str, TargetSpec]) -> Iterator[str]:
    yield from (each.function for each in suite.every_scorer() if isinstance(each, PythonScorer))
    yield from (judge.python for judge in suite.definition.judges.values() if judge.python)
    yield from (spec.python for spec in targets.values() if isinstance(spec, PythonSpec))
    yield from (s.call_tool for s in targets.values() if isinstance(s, ModelSpec) and s.call_tool)
    yield from filter(None, [suite.definition.user and suite.definition.user.python])


def _paths_used(suite: Suite, env: Environment, targets: dict[str, TargetSpec]) -> Iterator[Path]:
    tools = [each.schemas for each in suite.every_scorer() if isinstance(each, ToolCalls)]
    models = (spec for spec in targets.values() if isinstance(spec, ModelSpec))
    named = [*tools, *(each for spec in models for each in (spec.tools, spec.output_schema))]
    yield from (env.folder / each for each in named if isinstance(each, str))
    for spec in targets.values():
        if isinstance(spec, RecordedSpec):
            yield env.folder / spec.recorded
        if spec.retrieval and spec.retrieval.index:
            yield env.folder / spec.retrieval.index
    for function in _functions_used(suite, targets):
        try:
            yield from function_at(function, env.folder, env.interpreter).files.values()
        except InputError:
            yield env.folder / f"{function.partition(':')[0]}.py"
