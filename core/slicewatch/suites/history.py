"""How a stored suite stands to its file: earlier prompts, dropped edits and write-back."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import groupby
from pathlib import Path

from slicewatch.disk.files import read_bytes, write_file
from slicewatch.disk.tables.read import parse_table
from slicewatch.disk.tables.rewrite import Changes, rewritten
from slicewatch.disk.tables.table import Row
from slicewatch.disk.yaml_file import YamlFile
from slicewatch.model import limits
from slicewatch.model.actor import reads, writes
from slicewatch.model.case import Case, derive_id
from slicewatch.model.errors import InputError
from slicewatch.model.phrases import count, listing
from slicewatch.model.target import as_text, as_written
from slicewatch.store import audit_log, settings, suites, versions
from slicewatch.store.database import Store
from slicewatch.suites.case_table import (
    NESTED,
    PREFIXES,
    case_vocabulary,
    cases_from,
    cells_of,
    path_of,
    with_files,
    with_paths,
)
from slicewatch.suites.editing import set_prompt
from slicewatch.suites.sources import stored_suite
from slicewatch.targets.attachments import content_of


@dataclass(frozen=True)
class PromptVersion:
    number: int
    sha: str
    text: str
    origin: str
    created_at: datetime


@reads
def prompt_history(store: Store, name: str) -> list[PromptVersion]:
    """Newest first."""
    changes = [
        next(same) for _, same in groupby(suites.revisions(store, name), lambda row: row.prompt)
    ]
    prompts = versions.documents(store, {row.prompt for row in changes})
    return [
        PromptVersion(
            number, row.prompt, as_text(as_written(prompts[row.prompt])), row.origin, row.created_at
        )
        for number, row in enumerate(changes, start=1)
    ][::-1]


@writes
def restore_prompt(store: Store, name: str, number: int) -> None:
    """The old prompt becomes the newest version, so that the history loses nothing."""
    history = {version.number: version for version in prompt_history(store, name)}
    if number not in history:
        raise InputError(
            f'"{name}" has no prompt version {number}. Choose from 1 to {len(history)}.'
        )
    set_prompt(store, name, history[number].text)


@reads
def file_left_behind(store: Store, name: str) -> str | None:
    """The suite's file, if the stored suite has edits that are not in it."""
    row = suites.get(store, name)
    if row.version == row.file_version:
        return None
    unarchived = replace(suites.load(store, row.version), archived=())  # a file has no archive
    return row.path if unarchived.version.sha != row.file_version else None


@writes
def follow_file(store: Store, name: str) -> None:
    """Goes back to what the file held. The edited version stays in the store."""
    file_version = suites.get(store, name).file_version
    if file_version is None:
        raise InputError(f'"{name}" was never read from a file.')
    suites.edit(store, name, lambda _: suites.load(store, file_version))


@reads
def dropped_edits(store: Store, name: str) -> str | None:
    """The edited version that was just given up for the file."""
    row, steps = suites.get(store, name), suites.revisions(store, name)
    went_back = row.version == row.file_version and steps[-1].origin == "edit"
    edited = [step.version for step in steps if step.origin == "edit"]
    return edited[-2] if went_back and len(edited) > 1 else None


@writes
def bring_edits_back(store: Store, name: str) -> None:
    version = dropped_edits(store, name)
    if version is None:
        raise InputError(f'"{name}" has no dropped edits to bring back.')
    suites.edit(store, name, lambda _: suites.load(store, version))


@dataclass(frozen=True)
class WriteBack:
    file: Path
    before: bytes
    content: bytes
    changed: int
    added: int
    removed: int
    #: The images and PDFs that were attached here, by their paths from the table.
    files: Mapping[str, bytes]

    @property
    def is_empty(self) -> bool:
        return not (self.changed or self.added or self.removed)

    @property
    def phrase(self) -> str:
        changed = count(self.changed, "row")
        return f"{changed} changed, {self.added:,} added and {self.removed:,} removed"


@writes
def plan_write_back(store: Store, name: str) -> WriteBack:
    """Refused unless the new file reads back as the very cases that are stored."""
    if not (path := suites.get(store, name).path) or not Path(path).is_file():
        raise InputError(f'"{name}" has no suite file here. Export it instead.')
    if settings.get(store, settings.SAMPLE_DATA):
        raise InputError("The demo's files are a part of Slicewatch. Export the suite instead.")
    stored_suite(store, name)  # refuses a file that has a flaw
    written = YamlFile(Path(path)).content
    # Read before the store takes its changes in, so that any later one shows when it is replaced.
    content = read_bytes(file := Path(path).parent / written["cases"], limits.TABLE_BYTES)
    (source := stored_suite(store, name)).save(store)
    suite = source.suite
    if both := [
        f"{case} ({cell.rpartition('.')[2]})" for case, cell in suites.conflicts_of(store, name)
    ]:
        raise InputError(
            f"Both {file.name} and the store have changed {listing(both, 5)}, so nothing was "
            "written. Make the two agree there, in either place."
        )
    if written.get("encoding"):
        raise InputError(f"{file} is not UTF-8, so it can't hold every text. Export the cases.")
    vocabulary = case_vocabulary(suite.definition)
    table = parse_table(str(file), content, vocabulary)
    variables = suite.definition.prompt_variables
    filed = cases_from(with_files(table, variables, file.parent), suite.definition)
    before = list(zip(table.rows, filed, strict=True))
    rows = {
        row.number: _changed_cells(row, case, now) if now else None
        for row, case in before
        if (now := suite.by_id.get(case.id)) != case
    }
    known = {case.id for _, case in before}
    added = [with_paths(cells_of(case)) for case in suite.cases if case.id not in known]
    named = {cell for cells in (*rows.values(), *added) for cell in (cells or {}).values()}
    marks = {path_of(each): each for each in suite.files if path_of(each) in named}
    files = {path: content_of(each, source.env) or b"" for path, each in marks.items()}
    new = rewritten(str(file), content, Changes(rows, added, vocabulary))
    try:
        written_anew = parse_table(str(file), new, vocabulary)
        again = cases_from(
            with_files(written_anew, variables, file.parent, marks), suite.definition
        )
    except InputError:
        again = ()
    if {case.id: case for case in again} != suite.by_id:
        raise InputError(
            f"{file} can't take these edits without losing something, such as a formula's value. "
            "It is unchanged. Export the cases instead."
        )
    removed = list(rows.values()).count(None)
    return WriteBack(file, content, new, len(rows) - removed, len(added), removed, files)


@writes
def write_back(store: Store, name: str) -> WriteBack:
    if not (planned := plan_write_back(store, name)).is_empty:
        for path, content in planned.files.items():
            write_file(planned.file.parent / path, content, make_folder=True)
        write_file(planned.file, planned.content, replacing=planned.before)
        with store.writing() as session:
            audit_log.append(session, "edit", name, name, f"Wrote the cases of {name} to its file")
        stored_suite(store, name).save(store)
    return planned


def _changed_cells(row: Row, before: Case, after: Case) -> dict[str, str]:
    old, new = (with_paths(cells_of(each)) for each in (before, after))
    cells = {name: new.get(name, "") for name in old | new if old.get(name) != new.get(name)}
    if not row.word("id") and derive_id(after.variables, after.context) != after.id:
        cells["id"] = after.id  # or it would no longer pair with its baseline
    for column, prefix in NESTED.items():
        if row.text(column).startswith('{"'):
            inner = json.loads(row.text(column))
            for name in [*cells]:
                key = name.removeprefix(prefix)
                if (prefix and key != name) or (key in inner and not name.startswith(PREFIXES)):
                    inner[key] = cells.pop(name)
                    cells[column] = json.dumps(inner, ensure_ascii=False)
    return cells
