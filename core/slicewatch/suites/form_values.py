"""Turns the simple fields of the case form into a case's cells, and back."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from slicewatch.disk.tables.read import as_text, parse_json
from slicewatch.disk.tables.table import Row
from slicewatch.model.case import RESERVED_COLUMNS, Case
from slicewatch.model.definition import Definition
from slicewatch.model.errors import InputError
from slicewatch.suites.case_table import PREFIXES, parse_checks

# The one setting of each kind of check that the form shows. Its others are kept as they are.
_SHOWN_SETTING = {"regex": "pattern", "json": "schema", "judge": "model", "python": "function"}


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
