"""Cases to and from the rows of a table or a form. A case that could not be run is refused."""

import json
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from slicewatch._util.texts import join_texts, load_json
from slicewatch.disk import attachments
from slicewatch.disk.tables.read import as_text, parse_json
from slicewatch.disk.tables.table import Row, Table, Vocabulary
from slicewatch.model import limits, transcript
from slicewatch.model.attachments import Attachment, attachment_of
from slicewatch.model.case import (
    BUCKETS,
    CONVERSATION,
    EXPECTED_PREFIX,
    FILE_PREFIX,
    ORIGIN,
    RESERVED_COLUMNS,
    TAG_PREFIX,
    VARIANT_OF,
    Case,
    derive_id,
)
from slicewatch.model.definition import Definition, flaw_of_keys
from slicewatch.model.errors import InputError
from slicewatch.model.phrases import one_line, suggest
from slicewatch.model.redaction import Redaction
from slicewatch.model.scorer import AnyScorer, Scorer
from slicewatch.model.spec import FROM_A_USER, first_problem
from slicewatch.plugins import SCORERS

PREFIXES = (TAG_PREFIX, EXPECTED_PREFIX)
NESTED = {"variables": "", "tags": TAG_PREFIX, "expectations": EXPECTED_PREFIX}
_CHECKS = TypeAdapter(tuple[AnyScorer, ...])
# The one setting of each kind of check that the form shows. Its others are kept as they are.
_SHOWN_SETTING = {"regex": "pattern", "json": "schema", "judge": "model", "python": "function"}


def case_vocabulary(definition: Definition) -> Vocabulary:
    return Vocabulary(
        [*RESERVED_COLUMNS, *definition.prompt_variables], prefixes=["tag", "expected", "file"]
    )


def reserved_variable(definition: Definition) -> str | None:
    """Why the prompt can't use one of its variables, if it can't."""
    for name in definition.prompt_variables:
        if name.lower() in RESERVED_COLUMNS and name != "context":
            other = "context" if name.lower() == "context" else f"{name}_text"
            return (
                f'the prompt uses {{{{{name}}}}}, but "{name}" is a reserved column. '
                f'Name it "{other}" in the prompt and the cases.'
            )
    return None


def cases_from(table: Table, definition: Definition) -> tuple[Case, ...]:
    needed = definition.prompt_variables
    table = unnested(table, definition)
    require_variables(table, definition)
    rows_by_id: dict[str, Row] = {}
    cases, redaction = [], Redaction()
    for row in table.rows:
        missing = [name for name in needed if name not in row.cells and name != "context"]
        if missing and not _is_a_conversation(row, definition):
            raise row.error(
                f'the prompt uses {{{{{missing[0]}}}}}, but this row has no "{missing[0]}". Add it.'
            )
        case = case_from(row, definition, redaction)
        first = rows_by_id.setdefault(case.id, row)
        if first is not row:
            raise row.error(
                f'the id "{case.id}" is already used in row {first.number}. Give each case its own.'
                if row.word("id")
                else f'it has the same variables as row {first.number}. Remove one, or add an "id" '
                "column."
            )
        cases.append(case)
    return tuple(cases)


def _is_a_conversation(row: Row, definition: Definition) -> bool:
    """Its messages are sent in the place of the prompt, whose variables it then needn't have."""
    return CONVERSATION not in definition.prompt_variables and row.word(CONVERSATION)[:1] == "["


def require_variables(table: Table, definition: Definition) -> None:
    if table.rows and all(_is_a_conversation(row, definition) for row in table.rows):
        return
    for name in definition.prompt_variables:
        table.require(name, f"the prompt uses {{{{{name}}}}}")


def with_files(
    table: Table,
    variables: Collection[str],
    folder: Path | None,
    unwritten: Mapping[str, Attachment] | None = None,
) -> Table:
    """Each "file:NAME" becomes the variable NAME, which holds the file's mark.

    `unwritten` has the files that are yet to be put at their paths.
    """
    name = Vocabulary(variables).name
    names = {
        c: name(c.removeprefix(FILE_PREFIX)) for c in table.columns if c.startswith(FILE_PREFIX)
    }
    if not names:
        return table
    rows = []
    for row in table.rows:
        cells = {column: cell for column, cell in row.cells.items() if column not in names}
        for column, variable in names.items():
            if variable in RESERVED_COLUMNS or (cells.get(variable) and row.word(column)):
                raise row.error(f'"{column}" and "{variable}" would be one column. Rename one.')
            try:
                cell = str((unwritten or {}).get(row.word(column), row.word(column)))
                mark = cell and str(attachments.from_cell(cell, folder))
            except InputError as flaw:
                raise row.error(f"{column}: {flaw}") from None
            cells[variable] = mark or cells.get(variable, "")
        rows.append(Row(row.source, row.number, cells))
    return Table(table.source, list(dict.fromkeys(names.get(c, c) for c in table.columns)), rows)


def with_paths(cells: Mapping[str, str]) -> dict[str, str]:
    """As a table has them beside the files that `path_of` names."""
    files = {name: found for name, cell in cells.items() if (found := attachment_of(cell))}
    plain = {name: cell for name, cell in cells.items() if name not in files}
    return plain | {FILE_PREFIX + name: path_of(each) for name, each in files.items()}


def path_of(attachment: Attachment) -> str:
    return f"files/{attachment.file_name}"


def unnested(table: Table, definition: Definition) -> Table:
    """Our JSON output has a case's variables and tags as objects, and so do many people's files."""
    table = _with_conversations(with_files(table, definition.prompt_variables, None), definition)
    nested = [c for c in NESTED if c in table.columns and c not in definition.prompt_variables]
    if not nested:
        return table
    name, rows = case_vocabulary(definition).name, []
    for row in table.rows:
        cells = dict(row.cells)
        for column in nested:
            if cells.get(column, "").startswith('{"'):
                inner = parse_json(row.source, cells.pop(column), row.number)
                cells |= {name(NESTED[column] + k): as_text(v) for k, v in inner.items()}
        rows.append(Row(row.source, row.number, cells))
    return Table(table.source, list(dict.fromkeys(c for row in rows for c in row.cells)), rows)


def _with_conversations(table: Table, definition: Definition) -> Table:
    """In OpenAI's evals, a row's `input` is a list of messages, and `ideal` is what it expects."""
    if not {"input", "ideal"} <= {*table.columns} or {CONVERSATION, "expected"} & {*table.columns}:
        return table
    rows = []
    for row in table.rows:
        cells = {"expected" if name == "ideal" else name: cell for name, cell in row.cells.items()}
        with suppress(ValueError):
            if turns := transcript.parse(row.text("input")):
                cells |= {CONVERSATION: cells["input"], "input": transcript.words_of(turns[-1])}
        rows.append(Row(row.source, row.number, cells))
    if "ideal" in definition.prompt_variables or all(CONVERSATION not in r.cells for r in rows):
        return table
    return Table(table.source, list(dict.fromkeys(c for row in rows for c in row.cells)), rows)


def identity_of(row: Row) -> Case:
    """The case with only its id and its inputs."""
    variables = {
        column: cell
        for column, cell in row.cells.items()
        if cell and column not in RESERVED_COLUMNS and not column.startswith(PREFIXES)
    }
    context = row.texts("context")
    own_id = _name(row, "id", row.word("id"))
    return Case(own_id or derive_id(variables, context), variables, context=context)


def case_from(row: Row, definition: Definition, redaction: Redaction | None = None) -> Case:
    if (redaction or Redaction()).has_a_key("\n".join(row.cells.values())):
        raise row.error(str(flaw_of_keys(row.cells)))
    named = identity_of(row)
    case = Case(
        id=named.id,
        variables=named.variables,
        title=row.word("title"),
        expected=row.text("expected"),
        rubric=row.text("rubric"),
        context=named.context,
        tags=parse_tags(row),
        bucket=_choice(row, "bucket", BUCKETS),
        critical=row.flag("critical"),
        scorer=_choice(row, "scorer", SCORERS),
        threshold=row.amount("threshold", most=1),
        checks=parse_checks(row),
        temperature=row.amount("temperature", most=2),
        origin=row.word(ORIGIN),
        variant_of=row.word(VARIANT_OF),
        expectations={
            column.removeprefix(EXPECTED_PREFIX): cell
            for column, cell in sorted(row.cells.items())
            if column.startswith(EXPECTED_PREFIX) and cell.strip()
        },
    )
    if objection := definition.objection(case):
        raise row.error(objection)
    return case


def cells_of(case: Case) -> dict[str, str]:
    """The row that `case_from` reads back as this case, without its empty cells."""
    checks = [check.written() for check in case.checks]
    cells = {
        **{
            name: getattr(case, name)
            for name in ("id", "title", "expected", "rubric", "bucket", "scorer")
        },
        **case.variables,
        **{EXPECTED_PREFIX + name: cell for name, cell in case.expectations.items()},
        **{TAG_PREFIX + key: join_texts(values) for key, values in case.tags.items()},
        ORIGIN: case.origin,
        VARIANT_OF: case.variant_of,
        "context": join_texts(case.context),
        "critical": "true" if case.critical else "",
        "threshold": "" if case.threshold is None else str(case.threshold),
        "temperature": "" if case.temperature is None else str(case.temperature),
        "checks": json.dumps(checks, ensure_ascii=False) if checks else "",
    }
    return {column: cell for column, cell in cells.items() if cell}


def _name(row: Row, column: str, name: str) -> str:
    if len(name) > limits.NAME_CHARACTERS:
        raise row.error(f"{column} is over {limits.NAME_CHARACTERS} characters. Shorten it.")
    return name


def _choice(row: Row, column: str, choices: Collection[str]) -> str:
    word = row.word(column).lower()
    if word and word not in choices:
        advice = suggest(word, choices, f"{column.capitalize()}s")
        raise row.error(f'unknown {column} "{one_line(word, 40)}". {advice}')
    return word


def tag_cells(tags: Collection[str]) -> dict[str, str]:
    """Turns "key=value" texts into the columns of a case table."""
    values: dict[str, list[str]] = {}
    for tag in tags:
        key, sign, value = tag.partition("=")
        if not sign or not key.strip():
            raise InputError(f'"{tag}" is not a tag. Write it as key=value, such as language=it.')
        values.setdefault(TAG_PREFIX + key.strip().lower(), []).append(value)
    return {column: join_texts(each) for column, each in values.items()}


def parse_tag(tag: str) -> dict[str, tuple[str, ...]]:
    if tags := parse_tags(Row("", 0, tag_cells([tag]))):
        return tags
    raise InputError(f'"{tag}" has no value. Write it as key=value, such as topic=refunds.')


def parse_tags(row: Row) -> dict[str, tuple[str, ...]]:
    tags = {}
    for column in sorted([name for name in row.cells if name.startswith(TAG_PREFIX)]):
        key = column.removeprefix(TAG_PREFIX)
        if not key or "=" in key:
            raise row.error(f'the column "{column}" needs a key without "=", as in tag:language.')
        if values := {_name(row, column, value.strip()) for value in row.texts(column)} - {""}:
            tags[key] = tuple(sorted(values))
    return tags


def parse_checks(row: Row) -> tuple[Scorer, ...]:
    if not row.word("checks"):
        return ()
    try:
        return _CHECKS.validate_python(load_json(row.text("checks")), context=FROM_A_USER)
    except ValidationError as error:
        raise row.error(f"checks: {first_problem(error)[1]}") from None
    except (ValueError, RecursionError):
        raise row.error(
            'checks is not JSON. Write it as [{"type": "contains", "value": "refund"}].'
        ) from None


def variables_from_json(text: str) -> dict[str, str]:
    written = parse_json("Variables", text)
    if not isinstance(written, dict):
        raise InputError('Write the variables as one JSON object, such as {"question": "Why?"}.')
    for name in written:
        if (
            name.lower() in RESERVED_COLUMNS
            or name.lower().startswith(PREFIXES)
            or not name.strip()
        ):
            raise InputError(
                f'"{name}" can\'t name a variable, as the form has that field. Remove it.'
            )
    return {name.strip(): as_text(value) for name, value in written.items()}


def setting_from_json(name: str, text: str) -> Any:
    return parse_json(f'"{name}"', text) if text.strip() else None


def check_value(check: Mapping[str, Any]) -> str:
    return as_text(check.get(_SHOWN_SETTING.get(check["type"], "value")))


def changed_check(old: Mapping[str, Any], kind: str, value: str, negate: bool) -> dict[str, Any]:
    check = dict(old) if kind == old["type"] else {"type": kind}
    setting = _SHOWN_SETTING.get(kind, "value")
    if value != check_value(check):
        check.pop(setting, None)
        if value:
            check[setting] = parse_json("The schema", value) if setting == "schema" else value
    return check | {"negate": negate}


def scoring_cells(
    definition: Definition,
    old: Case,
    scorer: str,
    threshold: float,
    checks: Sequence[Mapping[str, Any]],
) -> dict[str, str]:
    """What equals the suite's own is left empty, so that the case goes on following the suite."""
    if not scorer and not checks:
        if definition.scorers.task is None:
            return dict.fromkeys(["scorer", "checks", "threshold"], "")
        raise InputError("Choose a scorer, or add a check.")
    usual = definition.scorers.task
    follows = usual is not None and usual.type == scorer and not checks and not old.scorer
    cells = {"scorer": "" if follows else scorer, "checks": json.dumps(checks) if checks else ""}
    plain = replace(
        old, scorer=cells["scorer"], checks=parse_checks(Row("", 0, cells)), threshold=None
    )
    threshold = round(threshold, 6)
    inherited = threshold == definition.checks(plain, "task")[0].pass_mark != old.threshold
    return cells | {"threshold": "" if inherited else str(threshold)}
