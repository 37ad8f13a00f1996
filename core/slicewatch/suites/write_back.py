"""Brings cases and thresholds that were edited in a store into any checkout's files."""

import difflib
import io
import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from slicewatch.disk.files import read_bytes, write_file
from slicewatch.disk.tables.read import parse_table
from slicewatch.disk.tables.rewrite import Changes, rewritten
from slicewatch.disk.tables.table import Row
from slicewatch.disk.yaml_file import REMOVED, YamlFile, leaves, with_changed
from slicewatch.model import limits
from slicewatch.model.actor import reads, writes
from slicewatch.model.case import Case, derive_id
from slicewatch.model.definition import Definition
from slicewatch.model.environment import Environment
from slicewatch.model.errors import InputError, remedy
from slicewatch.model.phrases import count, listing
from slicewatch.model.suite import Suite
from slicewatch.store import audit_log, merging, settings, suites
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
from slicewatch.suites.sources import stored_suite
from slicewatch.suites.suite_file import read_suite_file
from slicewatch.targets.attachments import content_of
from slicewatch.targets.user_code import project_root

_KIND = "slicewatch-edits"


@dataclass(frozen=True)
class Edits:
    """Of each suite, only the cases that differ and the gate."""

    base: Suite
    edited: Suite
    #: Each case and cell that its file has changed too, since it was edited.
    conflicts: list[list[str]]

    @property
    def thresholds(self) -> dict[tuple[str, ...], Any]:
        """By their keys under `gate`. One that was taken out is `REMOVED`."""
        old, new = (leaves(each.definition.gate.written()) for each in (self.base, self.edited))
        return {
            k: new.get(k, REMOVED) for k in old | new if old.get(k, REMOVED) != new.get(k, REMOVED)
        }

    @property
    def lines(self) -> list[str]:
        old, new = self.base.by_id, self.edited.by_id

        def how(case: str) -> str:
            if case in old and case in new:
                cells = merging.differing_cells(old[case], new[case])
                return ", ".join(each.rpartition(".")[2] for each in cells)
            return "new" if case in new else "removed"

        settings = (
            f"{'.'.join(k)}: {'as usual' if v is REMOVED else v}"
            for k, v in self.thresholds.items()
        )
        return [*settings, *(f"{case}: {how(case)}" for case in old | new)]

    def content(self) -> bytes:
        sides = {
            name: {
                "gate": each.definition.gate.written(),
                "cases": [c.document() for c in each.cases],
            }
            for name, each in (("base", self.base), ("edited", self.edited))
        }
        own = {"kind": _KIND, "format": 1, "suite": self.base.name, "conflicts": self.conflicts}
        return json.dumps(own | sides, ensure_ascii=False, indent=1).encode()


@reads
def edits_of(store: Store, name: str) -> Edits:
    row = suites.get(store, name)
    if row.file_version is None:
        raise InputError(f'"{name}" was never read from a file. Export it instead.')
    base, edited = (suites.load(store, each) for each in (row.file_version, row.version))
    sides = (
        Suite(one.definition, tuple(c for c in one.cases if other.by_id.get(c.id) != c))
        for one, other in ((base, edited), (edited, base))
    )
    return Edits(next(sides), next(sides), suites.conflicts_of(store, name))


def read_edits(origin: str, content: bytes) -> Edits:
    try:
        found = json.loads(content)
        if (found["kind"], found["format"]) != (_KIND, 1):
            raise ValueError
        base, edited = (
            Suite(
                Definition.parse(
                    {"name": found["suite"], "prompt": "-", "gate": found[name]["gate"]}
                ),
                tuple(map(Case.from_document, found[name]["cases"])),
            )
            for name in ("base", "edited")
        )
        return Edits(base, edited, [[str(case), str(cell)] for case, cell in found["conflicts"]])
    except (ValueError, TypeError, LookupError, AttributeError):
        raise InputError(f"{origin}: these are no edits. Download them on Goldens.") from None


@dataclass(frozen=True)
class WriteBack:
    file: Path
    #: By file, what it holds and what it is to hold.
    contents: Mapping[Path, tuple[bytes, bytes]]
    changed: int
    added: int
    removed: int
    thresholds: int
    #: The images and PDFs that were attached here, by their paths from the table.
    files: Mapping[str, bytes]

    @property
    def is_empty(self) -> bool:
        return not self.contents

    @property
    def phrase(self) -> str:
        changed = count(self.changed, "row")
        rows = f"{changed} changed, {self.added:,} added and {self.removed:,} removed"
        return rows + f", and {count(self.thresholds, 'threshold')} set" * bool(self.thresholds)

    def carry_out(self) -> None:
        for path, content in self.files.items():
            write_file(self.file.parent / path, content, make_folder=True)
        for file, (before, after) in self.contents.items():
            write_file(file, after, replacing=before)

    def as_a_patch(self) -> bytes:
        """For `git apply` at the top of the repository."""
        if self.files or any(b"\0" in before for before, _ in self.contents.values()):
            raise InputError("A patch holds only text, and these edits need more. Write them back.")
        lines = []
        for file, sides in self.contents.items():
            name = os.fsencode(file.resolve().relative_to(project_root(file.resolve().parent)))
            old, new = (io.BytesIO(each).readlines() for each in sides)
            for line in difflib.diff_bytes(
                difflib.unified_diff, old, new, b"a/" + name, b"b/" + name
            ):
                lines.append(
                    line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n"
                )
        return b"".join(lines)


@writes
def plan_own(store: Store, name: str) -> WriteBack:
    """For the file that the stored suite follows."""
    if not (path := suites.get(store, name).path) or not Path(path).is_file():
        raise InputError(
            f'"{name}" has no suite file here.',
            remedy("write_back_elsewhere"),
        )
    if settings.get(store, settings.SAMPLE_DATA):
        raise InputError("The demo's files are a part of Slicewatch. Export the suite instead.")
    (source := stored_suite(store, name)).save(store)
    return plan(Path(path), edits_of(store, name), source.env)


@writes
def write_own(store: Store, name: str) -> WriteBack:
    if not (planned := plan_own(store, name)).is_empty:
        planned.carry_out()
        with store.writing() as session:
            audit_log.append(session, "edit", name, name, f"Wrote the edits of {name} to its files")
        stored_suite(store, name).save(store)
    return planned


def plan(path: Path, edits: Edits, env: Environment) -> WriteBack:
    """Refused unless the new table reads back as the very cases that it is to hold."""
    # Read first, so that any later change shows when they are replaced.
    text = read_bytes(path, limits.TEXT_FILE_BYTES)
    suite, written = read_suite_file(path), YamlFile(path).content
    content = read_bytes(file := path.parent / written["cases"], limits.TABLE_BYTES)
    if suite.name != edits.base.name:
        raise InputError(f'These are edits of "{edits.base.name}", and {path} is "{suite.name}".')
    if written.get("encoding"):
        raise InputError(f"{file} is not UTF-8, so it can't hold every text. Export the cases.")
    vocabulary, variables = case_vocabulary(suite.definition), suite.definition.prompt_variables
    table = parse_table(str(file), content, vocabulary)
    filed = cases_from(with_files(table, variables, file.parent), suite.definition)
    both, thresholds = _merged(replace(suite, cases=filed), edits, file)
    before = list(zip(table.rows, filed, strict=True))
    rows = {
        row.number: _changed_cells(row, case, now) if now else None
        for row, case in before
        if (now := both.by_id.get(case.id)) != case
    }
    known = {case.id for case in filed}
    added = [with_paths(cells_of(case)) for case in both.cases if case.id not in known]
    named = {cell for cells in (*rows.values(), *added) for cell in (cells or {}).values()}
    marks = {path_of(each): each for each in both.files if path_of(each) in named}
    files = {name: content_of(each, env) or b"" for name, each in marks.items()}
    contents = {path: (text, with_changed(path, text, "gate", thresholds))} if thresholds else {}
    if rows or added:
        contents[file] = content, rewritten(str(file), content, Changes(rows, added, vocabulary))
        try:
            anew = parse_table(str(file), contents[file][1], vocabulary)
            again = cases_from(with_files(anew, variables, file.parent, marks), suite.definition)
        except InputError:
            again = ()
        if {case.id: case for case in again} != both.by_id or not all(files.values()):
            raise InputError(
                f"{file} can't take these edits without losing something, such as a formula's "
                "value or an attached file. It is unchanged. Export the cases instead."
            )
    removed = list(rows.values()).count(None)
    return WriteBack(
        file, contents, len(rows) - removed, len(added), removed, len(thresholds), files
    )


def _merged(filed: Suite, edits: Edits, file: Path) -> tuple[Suite, dict[tuple[str, ...], Any]]:
    """Also the thresholds that the file lacks. Raises InputError where both have changed."""
    touched = edits.base.by_id.keys() | edits.edited.by_id.keys()
    others = [case for case in filed.cases if case.id not in touched]
    base, edited = (
        Suite(filed.definition, (*others, *e.cases)) for e in (edits.base, edits.edited)
    )
    both = merging.merged(edited, base, replace(filed, reserve=()))
    lost = [*merging.overruled(both, base, filed)]
    lost += [
        e
        for e in edits.conflicts
        if e[1] in merging.differing_cells(both.by_id.get(e[0]), filed.by_id.get(e[0]))
    ]
    lost += [[case.id, "its scoring"] for case in both.archived]
    clashes = [f"{case} ({cell.rpartition('.')[2]})" for case, cell in lost]
    then, now = (leaves(each.definition.gate.written()) for each in (edits.base, filed))
    thresholds = {key: v for key, v in edits.thresholds.items() if now.get(key, REMOVED) != v}
    clashes += [".".join(k) for k in thresholds if now.get(k, REMOVED) != then.get(k, REMOVED)]
    if clashes:
        raise InputError(
            f"Both {file.name} and the store have changed {listing(dict.fromkeys(clashes), 5)}, so "
            "nothing was written. Make the two agree there, in either place."
        )
    return both, thresholds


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
