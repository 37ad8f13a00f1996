"""Label Studio's JSON export as the table of an audit set."""

import json
from typing import Any

from slicewatch.disk.tables.read import table_of
from slicewatch.disk.tables.table import Table, Vocabulary
from slicewatch.model.errors import InputError

#: The kinds of control that give one label, each of which holds it under its own name.
_LABELS = ("rating", "number", "choices")


def is_an_export(table: Table) -> bool:
    return {"data", "annotations"} <= {*table.columns} and "output" not in table.columns


def as_audit_table(table: Table, vocabulary: Vocabulary) -> Table:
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
    return table_of(table.source, rows, vocabulary)


def _labels(annotations: list[Any], has_several_questions: bool) -> dict[str, Any]:
    cells: dict[str, Any] = {}
    for each in annotations:
        who = each["completed_by"]
        rater = f"user-{who['id'] if isinstance(who, dict) else who}"  # never the e-mail address
        if each.get("was_cancelled"):
            cells |= {} if has_several_questions else {f"rater:{rater}": "skip"}
            continue
        for result in each["result"]:
            kind, value = result["type"], result["value"]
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
