"""Takes a forgotten text out of what was said and decided. Verdicts and figures stay."""

import base64
import json
from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import Any

from slicewatch.model.erasure import FORGOTTEN
from slicewatch.model.hashing import Version
from slicewatch.model.run import RunPlan
from slicewatch.store import audit_log
from slicewatch.store.erasure.finder import TextFinder, without_cases
from slicewatch.store.erasure.origins import Question
from slicewatch.store.erasure.sweep import Sweep

#: By table: what a changed row counts as, and its columns of free text.
FREE_TEXT = {
    "release": ("release texts", "headline document"),
    "cell": ("", "slice"),
    "receipt": ("", "unscored"),
    "acceptance": ("notes", "reason edits"),
    "review": ("notes", "reason"),
    "overrule": ("notes", "case_id reason"),
    "note": ("notes", "category note"),
    "label": ("notes", "note"),
    "incident": ("incident texts", "title slice postmortem expected"),
    "run": ("other records", "plan summary stop_reason"),
    "job": ("other records", "spec state"),
    "request": ("other records", "result"),
    "comparison": ("other records", "document ranking"),
    "judge": ("other records", "spec"),
    "calibration": ("other records", "document"),
    "alert": ("other records", "cause message"),
    "delivery": ("other records", "error"),
    "schedule": ("other records", "last_outcome"),
    "trace": ("", "candidate_slice"),
    "feedback": ("comments", "comment"),
    "observation": ("reasons", "made_by reasons"),
    "fall": ("other records", "slice came_in"),
}
#: Columns that say how to run or score. A case's words there are no quote of it.
_SETTINGS = ("plan", "spec")
_NAMES = {"suite": "name", "audit": "name", "judge": "name", "label": "rater", "review": "name"}


class Records:
    def __init__(
        self,
        sweep: Sweep,
        needle: TextFinder,
        erased: Collection[Question],
        touched: Mapping[str, set[str]],
    ) -> None:
        """`touched` has, by run, the cases that have lost an answer or a reason."""
        self._sweep, self._needle, self._touched = sweep, needle, touched
        self._of_suite: defaultdict[str, set[str]] = defaultdict(set)
        for each in erased:
            self._of_suite[each.suite].add(each.id)
        self._of_release: dict[str, set[str]] = {}

    def carry_out(self) -> dict[str, str]:
        """Returns the audit log's entries that it changed, with their new hashes."""
        sweep = self._sweep
        for table, (kind, columns) in FREE_TEXT.items():
            keys = (column.name for column in sweep.table(table).primary_key)
            about = (name for name in ("suite", "release") if name in sweep.table(table).c)
            rows = sweep.each_row(table, *dict.fromkeys([*keys, *about, *columns.split()]))
            changes = [(row, new) for row in rows if (new := self._changed(table, row, columns))]
            for row, new in changes:
                sweep.change(table, row, **new)
            sweep.goes[kind] += len(changes) if kind else 0
        for table, column in _NAMES.items():
            names = {name for (name,) in sweep.rows(table, column)}
            sweep.stays["names"] += sum(map(self._needle.is_in, names))
        for (envelope,) in sweep.each_row("receipt", "envelope"):
            signed = json.loads(base64.b64decode(json.loads(envelope)["payload"]))
            sweep.stays["signed receipts"] += self._needle.is_in(signed["predicate"])
        return self._audit_log()

    def _changed(self, table: str, row: Any, columns: str) -> dict[str, Any]:
        cases, changed = self._cases_of(table, row), {}
        for name in columns.split():
            old: Any = vars(value) if isinstance(value := getattr(row, name), RunPlan) else value
            if name == "unscored":  # rows of a case, …, and a reason, with no keys
                new: Any = [self._unscored(each, cases) for each in old]
            elif table == "overrule" and name == "reason" and row.case_id in cases:
                new = FORGOTTEN
            else:
                key = "reason" if isinstance(old, str) else name
                bare = without_cases(old, cases) if cases else old
                new = self._needle.taken_from(bare, key, quotes=name not in _SETTINGS)
            if new != old:
                changed[name] = RunPlan(**new) if isinstance(value, RunPlan) else new
        return changed

    def _unscored(self, score: list[Any], cases: Collection[str]) -> list[Any]:
        case, *figures, reason = score[:7]
        is_erased = case in cases or self._needle.is_in(reason)
        return [
            self._needle.taken_from(case, ""),
            *figures,
            FORGOTTEN if is_erased else reason,
            *score[7:],
        ]

    def _cases_of(self, table: str, row: Any) -> set[str]:
        if table == "receipt":
            return self._of_release.get(row.release, set())
        erased = self._of_suite[getattr(row, "suite", "")]
        if table != "release":
            return erased
        sides = [
            part.get(name) or {}
            for part in (row.document, row.document.get("reserve") or {})
            for name in ("baseline", "candidate", "anchor", "replay")
        ]
        touched = (self._touched.get(side.get("run") or "", ()) for side in sides)
        return self._of_release.setdefault(row.id, erased.union(*touched))

    def _audit_log(self) -> dict[str, str]:
        """An entry keeps its hash, so the chain holds. This erasure's entry has the new one."""
        redacted, whole = {}, {each.number for each in audit_log.checked(self._sweep.store)[0]}
        for row in self._sweep.rows("event"):
            if row.number not in whole:  # or this would vouch for a tampered one
                continue
            entry = json.loads(row.body)
            said = {name: self._needle.taken_from(entry[name]) for name in ("subject", "summary")}
            if entry | said != entry:
                new = Version.of(entry | said)
                self._sweep.change("event", row, body=new.body)
                redacted[str(row.number)] = new.sha
        self._sweep.goes["log texts"] += len(redacted)
        return redacted
