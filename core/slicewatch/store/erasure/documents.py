"""The content-addressed documents, while some of them are redacted or dropped.

A redacted document keeps its hash as its name, since runs and receipts refer to it by that.
"""

import json
from collections.abc import Callable, Collection, Iterator
from functools import cached_property
from itertools import chain
from typing import Any

from slicewatch._util.bulk import batches
from slicewatch._util.texts import texts_in
from slicewatch.clock import now
from slicewatch.model.attachments import attachments_in
from slicewatch.model.definition import Definition
from slicewatch.model.erasure import FORGOTTEN, FORGOTTEN_BY
from slicewatch.model.hashing import Version
from slicewatch.model.suite import CASE_LISTS, cases_in
from slicewatch.model.target import Prompt
from slicewatch.store import versions
from slicewatch.store.erasure.sweep import Sweep

#: Tells a verifier why a document that only lost entries no longer has its hash.
_MARK = {"redacted": FORGOTTEN}


class Documents:
    def __init__(self, sweep: Sweep) -> None:
        self._sweep = sweep
        self._changed: dict[str, Any] = {}

    def get(self, sha: str) -> Any:
        return self._changed[sha] if sha in self._changed else next(self.each([sha]))[1]

    def each(self, shas: Collection[str]) -> Iterator[tuple[str, Any]]:
        for some in batches(shas):
            for sha, body in self._sweep.rows("version", "sha", "body", sha=some):
                yield sha, self._changed.get(sha) or json.loads(body)

    @cached_property
    def every_sha(self) -> set[str]:
        return {sha for (sha,) in self._sweep.rows("version", "sha")}

    @cached_property
    def suites(self) -> dict[str, Any]:
        """Every version of a suite that is stored or was run."""
        return dict(self.each(self._suite_versions()))

    def cases_of(self, suite_version: str) -> list[str]:
        return cases_in(self.suites[suite_version])

    def redact(self, sha: str, document: Any) -> None:
        self._changed[sha] = document
        table, body = self._sweep.table("version"), Version.of(document).body
        self._sweep.write(
            table.update().where(table.c.sha == sha).values(body=body, is_redacted=True)
        )
        if self._sweep.for_real and len(self._changed) == 1:
            versions.start_edition(self._sweep.session)

    def forget_case(self, sha: str, case: str) -> None:
        self.redact(sha, {"id": case, FORGOTTEN_BY: self._sweep.store.actor.name})

    def renew_suites(self, gone: Collection[str]) -> list[Any]:
        """Gives each suite that lost something a version without it. Returns their rows."""
        sweep, renewed = self._sweep, []
        for row in sweep.rows("suite"):
            document = self._changed.get(row.version) or self.suites[row.version]
            if row.version not in self._changed and set(cases_in(document)).isdisjoint(gone):
                continue
            rest = {key: v for key, v in document.items() if key not in CASE_LISTS}
            lists = {key: [s for s in document.get(key, ()) if s not in gone] for key in CASE_LISTS}
            new = Version.of(rest | {"cases": []} | {k: own for k, own in lists.items() if own})
            prompt = Prompt(Definition.model_validate(rest).prompt).version
            self._add(new, prompt)
            of_file = new.sha if row.file_version == row.version else row.file_version
            sweep.change("suite", row, version=new.sha, file_version=of_file)
            revision = {"suite": row.name, "version": new.sha, "prompt": prompt.sha}
            revision |= {"origin": "edit", "created_at": now()}
            sweep.write(sweep.table("revision").insert(), [revision])
            renewed.append(row)
        return renewed

    def drop_items(self, sheets: Collection[str], is_erased: Callable[[Any], bool]) -> None:
        """From these versions of audit sets, with their labels."""
        sweep, gone = self._sweep, dict[str, set[str]]()
        for sha, sheet in self.each(sheets):
            if erased := {item["id"] for item in sheet["items"] if is_erased(item)}:
                gone[sha] = erased
                self.redact(sha, sheet | _MARK | {"items": _but(sheet["items"], "id", erased)})
        sweep.goes["audit items"] += len(set[str]().union(*gone.values()))
        for sha, frozen in self.frozen.items():
            if erased := gone.get(frozen["sheet"], set()):
                gone[sha] = erased
                labels = {
                    rater: {item: label for item, label in done.items() if item not in erased}
                    for rater, done in frozen["labels"].items()
                }
                self.redact(sha, frozen | _MARK | {"labels": labels})
        for row in sweep.rows("calibration"):
            if erased := gone.get(row.document["audit_sha"], set()):
                kept = {
                    n: _but(row.document[n], "item", erased) for n in ("scores", "disagreements")
                }
                sweep.change("calibration", row, document=row.document | kept)
        for row in sweep.rows("audit"):
            for items in batches(gone.get(row.sheet, ())):
                sweep.remove("label", "labels", audit=row.name, item=items)

    def renew_audit_sets(self) -> None:
        """One that lost items goes on under a hash of its own, and an empty one goes."""
        for row in self._sweep.rows("audit"):
            if sheet := self._changed.get(row.sheet):
                if sheet["items"]:
                    self._add(new := Version.of({k: v for k, v in sheet.items() if k not in _MARK}))
                    self._sweep.change("audit", row, sheet=new.sha)
                else:
                    remove_audit_set(self._sweep, row.name)

    @cached_property
    def frozen(self) -> dict[str, Any]:
        """The versions of audit sets with their labels."""
        calibrated = (row.document["audit_sha"] for row in self._sweep.rows("calibration"))
        return dict(
            self.each({*calibrated, *(sha for (sha,) in self._sweep.rows("freeze", "sha"))})
        )

    def sheets(self) -> set[str]:
        current = (sha for (sha,) in self._sweep.rows("audit", "sheet"))
        return {*current, *(each["sheet"] for each in self.frozen.values())}

    def drop_unused(self) -> None:
        """Call it on an instance that was made after the rows were removed."""
        sweep = self._sweep
        if not sweep.for_real:
            return
        used = {*self.suites, *self.frozen, *self.sheets()}
        used.update(sha for document in self.suites.values() for sha in cases_in(document))
        used.update(
            sha for (manifest,) in sweep.rows("run", "manifest") for sha in manifest.values()
        )
        for table, column in (("revision", "prompt"), ("case_scores", "cases")):
            used.update(sha for (sha,) in sweep.rows(table, column))
        for shas in batches(self.every_sha - used):
            sweep.remove("version", sha=shas)
        self.drop_unused_files()

    def drop_unused_files(self) -> None:
        """Call it once the documents and drafts that go have gone."""
        if not (unused := {sha for (sha,) in self._sweep.rows("attachment", "sha")}):
            return
        drafts = (cells for (cells,) in self._sweep.rows("draft", "cells"))
        for each in chain((document for _, document in self.each(self.every_sha)), drafts):
            unused.difference_update(found.sha for found in attachments_in(texts_in(each)))
        for shas in batches(unused):
            self._sweep.remove("attachment", "files", sha=shas)

    def _suite_versions(self) -> set[str]:
        places = ("run", "suite_version"), ("revision", "version"), ("suite", "version")
        named = (
            sha
            for place in (*places, ("suite", "file_version"))
            for (sha,) in self._sweep.rows(*place)
        )
        return set(filter(None, named))

    def _add(self, *new: Version) -> None:
        if self._sweep.for_real:
            versions.add(self._sweep.session, new)


def remove_audit_set(sweep: Sweep, name: str) -> None:
    sweep.remove("label", audit=name)
    sweep.remove("freeze", audit=name)
    sweep.remove("audit", "audit sets", name=name)


def _but(entries: list[dict[str, Any]], key: str, erased: Collection[str]) -> list[dict[str, Any]]:
    return [each for each in entries if each[key] not in erased]
