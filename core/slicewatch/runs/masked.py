"""Answers are stored redacted, but scored as they were given, or no check could see a leak."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from slicewatch.model.case import Case
from slicewatch.model.redaction import Redaction
from slicewatch.model.run import SampleKey
from slicewatch.model.suite import Suite

#: In a sample's details, if its answer is not stored as it was given.
MASKED = "masked"
_TEXTS = ("output", "error", "details")


class Masker:
    """Of one run, for as long as this process draws and scores it."""

    def __init__(self, suite: Suite) -> None:
        self._suite = suite
        self._usual = Redaction(suite.definition.traces.masks)
        #: The output and details of each sample that lost something, until it is scored.
        self.originals: dict[SampleKey, tuple[str, dict[str, Any]]] = {}

    def sample(self, row: Mapping[str, Any]) -> dict[str, Any]:
        texts = {name: row[name] for name in _TEXTS if row[name]}
        if (clean := self.redacted(row["case_id"], texts)) == texts:
            return dict(row)
        if row["output"] is not None:
            self.originals[row["case_id"], row["repeat"]] = row["output"], row["details"]
        return {**row, **clean, "details": clean.get("details", {}) | {MASKED: True}}

    def redacted(self, case: str, value: Any) -> Any:
        if (clean := self._usual(value)) == value:  # nearly all, and no case need be read
            return clean
        return replace(self._usual, own=lambda: self._own(self._suite.by_id[case]))(value)

    def _own(self, case: Case) -> list[Any]:
        return [case.document(), self._suite.definition.document()]
