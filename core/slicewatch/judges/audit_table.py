"""Audit sets to and from a table, and from Label Studio's export."""

import json
import math
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from slicewatch._util.texts import join_texts
from slicewatch.disk.tables.read import parse_table, table_of
from slicewatch.disk.tables.table import AS_FOUND, Layout, Row, Table, Vocabulary
from slicewatch.disk.tables.values import parse_number
from slicewatch.disk.tables.write import table_bytes
from slicewatch.judges import audit_set
from slicewatch.judges.audit_set import AuditSet, Item, RaterLabel, Sheet
from slicewatch.model import limits, transcript
from slicewatch.model.case import TAG_PREFIX
from slicewatch.model.dimensions import PREFERENCE
from slicewatch.model.errors import InputError
from slicewatch.model.judge import PAIR_SCALE, WINNERS, Scale
from slicewatch.model.phrases import joined, one_line
from slicewatch.suites.case_table import parse_tags

#: The kinds of control that give one label, each of which holds it under its own name.
_LABELS = ("rating", "number", "choices")
_OF_A_PAIR = ("output_a", "output_b")
_OPTIONAL = ("expected", "rubric", "context", "weight", "messages", "model")
COLUMN_NAMES = ("id", "input", "output", *_OPTIONAL, *_OF_A_PAIR)
_COLUMNS = Vocabulary(COLUMN_NAMES, prefixes=["tag", "rater", "judge", "note"])
_COMMENTS = ("comment", "comments", "note", "notes", "remark", "remarks")
_WORDS = dict.fromkeys(["pass", "yes", "true"], 1.0) | dict.fromkeys(["fail", "no", "false"], 0.0)


def _is_from_label_studio(table: Table) -> bool:
    return {"data", "annotations"} <= {*table.columns} and "output" not in table.columns


def _from_label_studio(table: Table) -> Table:
    """With several questions, each rater's answer to each is a column for the user to map."""
    try:
        tasks = [
            (r, json.loads(r.text("data")), json.loads(r.text("annotations"))) for r in table.rows
        ]
        results = (each for *_, made in tasks for one in made for each in one["result"])
        questions = {each["from_name"] for each in results if each["type"] in _LABELS}
        rows = [
            (row.number, {"id": row.word("id"), **data, **_labels(made, len(questions) > 1)})
            for row, data, made in tasks
        ]
    except (LookupError, TypeError, ValueError):
        raise InputError(
            f"{table.source}: this is not as Label Studio writes it. Export it again as JSON."
        ) from None
    return table_of(table.source, rows, _COLUMNS)


def _labels(annotations: list[Any], has_several_questions: bool) -> dict[str, Any]:
    cells: dict[str, Any] = {}
    for each in annotations:
        who = each["completed_by"]
        rater = f"user-{who['id'] if isinstance(who, dict) else who}"  # never the e-mail address
        if each.get("was_cancelled"):
            cells |= {} if has_several_questions else {f"rater:{rater}": "skip"}
            continue
        for result in each["result"]:
            kind, value = result["type"], result.get("value")  # a relation has none
            if kind == "textarea":
                cells[f"note:{rater}"] = " ".join(value["text"])
            elif kind in _LABELS:
                name = (
                    f"{result['from_name']} by {rater}"
                    if has_several_questions
                    else f"rater:{rater}"
                )
                cells[name] = ", ".join(value[kind]) if kind == "choices" else value[kind]
    return cells


def read_table(file_name: str, content: bytes, layout: Layout = AS_FOUND) -> Table:
    table = parse_table(file_name, content, _COLUMNS, layout)
    return _from_label_studio(table) if _is_from_label_studio(table) else table


def renamed(table: Table, mapping: Mapping[str, str]) -> Table:
    """Rows without ids are numbered, and a lone rater's comments are their notes."""
    table = table.renamed(mapping, _COLUMNS.name)
    raters, comments = _named(table, "rater:"), [c for c in table.columns if c.lower() in _COMMENTS]
    if len(raters) == 1 and comments and not _named(table, "note:"):
        table = table.renamed({comments[0]: f"note:{raters[0]}"}, _COLUMNS.name)
    if "id" in table.columns or "input" not in table.columns:
        return table
    width = len(str(len(table.rows)))
    rows = [
        replace(row, cells={"id": f"{at:0{width}}", **row.cells})
        for at, row in enumerate(table.rows, start=1)
    ]
    return Table(table.source, ["id", *table.columns], rows)


def unused_columns(table: Table) -> list[str]:
    raters = _named(table, "rater:")
    return [
        column
        for column in table.columns
        if not _COLUMNS.recognise(column)
        or (column.startswith("note:") and column.removeprefix("note:") not in raters)
    ]


def read_audit(
    table: Table, name: str, dimension: str, *, scale: str | None, model_labelled: bool
) -> AuditSet:
    file_name = table.source
    is_of_pairs = dimension == PREFERENCE
    for column in (needed := ("id", "input", *answer_columns(dimension))):
        table.require(column, f"an audit set of {dimension} needs {joined(needed)}")
    raters = _named(table, "rater:")
    if not 1 <= len(raters) <= limits.RATERS or len(table.rows) > limits.AUDIT_ITEMS:
        raise InputError(
            f'{file_name}: an audit set has 1 to {limits.RATERS} columns such as "rater:a", and '
            f"at most {limits.AUDIT_ITEMS:,} rows. Add or remove some."
        )
    given = PAIR_SCALE if is_of_pairs else audit_set.scale_named(scale) if scale else None
    read = _choice if is_of_pairs else partial(_label, scale=given)
    labels = {
        rater: {row.word("id"): label for row in table.rows if (label := read(row, rater))}
        for rater in raters
    }
    values = [
        each.value for done in labels.values() for each in done.values() if each.value is not None
    ]
    steps = given or (_scale_of(values) if values else audit_set.usual_scale(dimension))
    sheet = Sheet(
        dimension=dimension,
        scale=steps,
        rubric=audit_set.usual_rubric(dimension, steps),
        raters=tuple(raters),
        items=_items(table, answer_columns(dimension)),
        model_labelled=model_labelled,
    )
    return AuditSet(name.strip(), sheet, labels)


def answer_columns(dimension: str) -> tuple[str, ...]:
    return _OF_A_PAIR if dimension == PREFERENCE else ("output",)


def export_audit(audit: AuditSet, file_name: str) -> bytes:
    rows = [_cells(audit, item) for item in audit.sheet.items]
    used = (column for row in rows for column, cell in row.items() if cell)
    raters = (f"rater:{rater}" for rater in audit.sheet.raters)
    return table_bytes(
        file_name,
        list(
            dict.fromkeys(["id", "input", *answer_columns(audit.sheet.dimension), *raters, *used])
        ),
        rows,
    )


def read_score(written: str) -> float | None:
    """A number, or a word such as "pass". None if it is neither."""
    try:
        value = _WORDS.get(written.lower(), None)
        value = parse_number(written, "," if "," in written else ".") if value is None else value
    except ValueError:
        return None
    return value if math.isfinite(value) else None


def _named(table: Table, prefix: str) -> list[str]:
    return [column.removeprefix(prefix) for column in table.columns if column.startswith(prefix)]


def _label(row: Row, rater: str, scale: Scale | None) -> RaterLabel | None:
    written, note = row.word(f"rater:{rater}"), row.text(f"note:{rater}")
    if written.lower() in ("", "skip"):
        return RaterLabel(None, note) if written else None
    value, span = read_score(written), scale or Scale(0, 100)
    if value is None or not value.is_integer() or not span.low <= value <= span.high:
        raise row.error(
            f'rater:{rater} is "{one_line(written, 40)}". Write a whole number within {span}, '
            "or leave the cell empty."
        )
    return RaterLabel(value, note)


def _choice(row: Row, rater: str) -> RaterLabel | None:
    written, note = row.word(f"rater:{rater}").lower(), row.text(f"note:{rater}")
    values = {"skip": None} | {winner: float(value) for value, winner in WINNERS.items()}
    if written and written not in values:
        raise row.error(f'rater:{rater} is "{one_line(written, 40)}". Write a, b or tie.')
    return RaterLabel(values[written], note) if written else None


def _scale_of(values: list[float]) -> Scale:
    low, high = min(1, *values), max(values)
    if high <= 1:
        return Scale(0, 1)
    # Raters who never gave the highest mark were still asked for a usual scale.
    return Scale(int(low), next(top for top in (2, 3, 5, 7, 10, 20, 100) if high <= top))


def _items(table: Table, answers: tuple[str, ...]) -> tuple[Item, ...]:
    judges, items = _named(table, "judge:"), []
    first_rows: dict[str, Row] = {}
    for row in table.rows:
        if not row.word("id") or first_rows.setdefault(row.word("id"), row) is not row:
            raise row.error(
                f'the id "{row.word("id")}" is empty or already used. Give each row its own.'
            )
        if not (row.word("input") or row.word(answers[0])):
            raise row.error("it has neither an input nor an output. Remove it if it is a total.")
        items.append(
            Item(
                id=row.word("id"),
                variables={"input": row.text("input")},
                output=row.text(answers[0]),
                other="".join(map(row.text, answers[1:])),
                expected=row.text("expected"),
                rubric=row.text("rubric"),
                context=row.texts("context"),
                slices=tuple(
                    f"{key}={value}" for key, values in parse_tags(row).items() for value in values
                ),
                messages=_transcript(row),
                model=row.word("model"),
                weight=row.amount("weight") or 1.0,
                recorded={judge: row.word(f"judge:{judge}") for judge in judges},
            )
        )
    return tuple(sorted(items, key=lambda item: item.id))


def _transcript(row: Row) -> tuple[transcript.Turn, ...]:
    try:
        return tuple(transcript.parse(row.text("messages")) or ())
    except ValueError as flaw:
        raise row.error(f'"messages" is no transcript: {flaw}. Mend it, or leave it out.') from None


def _cells(audit: AuditSet, item: Item) -> dict[str, str]:
    tags: dict[str, list[str]] = {}
    for key, _, value in (name.partition("=") for name in item.slices):
        tags.setdefault(TAG_PREFIX + key, []).append(value)
    cells = {
        **{name: getattr(item, name) for name in ("id", "input", "expected", "rubric")},
        **dict(zip(answer_columns(audit.sheet.dimension), (item.output, item.other), strict=False)),
        "context": join_texts(item.context),
        "messages": json.dumps(item.messages, ensure_ascii=False) if item.messages else "",
        "model": "" if item.sample else item.model,  # raters of a drawn set stay blind to it
        "weight": "" if item.weight == 1 else str(item.weight),
        **{column: join_texts(values) for column, values in tags.items()},
        **{f"judge:{judge}": score for judge, score in item.recorded.items()},
    }
    for rater, done in audit.labels.items():
        if label := done.get(item.id):
            cells[f"rater:{rater}"] = (
                "skip" if label.value is None else audit.sheet.word(label.value)
            )
            cells[f"note:{rater}"] = label.note
    return cells
