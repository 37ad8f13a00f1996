"""Erases a text, a trace or a case wherever it went, and says what later gates lose by that.

A trace, case, answer, audit item or judge's reason that holds the text goes whole. From all else,
only the text is taken.
"""

import json
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any

from slicewatch._util.bulk import batches
from slicewatch.model.erasure import FORGOTTEN, GateLoss
from slicewatch.model.suite import Suite
from slicewatch.store import door, traces
from slicewatch.store.erasure.documents import Documents
from slicewatch.store.erasure.finder import TextFinder
from slicewatch.store.erasure.origins import Origins, ToForget
from slicewatch.store.erasure.records import Records
from slicewatch.store.erasure.sweep import OnStep, Sweep

#: The details of a sample that say who answered it, and nothing of the answer.
_OF_THE_SERVER = ("served_model", "fingerprint", "finish_reason", "sent", "reused_from")
_WHAT_RUNS = ("prompt", "scorers", "metrics", "judges", "targets", "user")


class Forgetting:
    def __init__(self, sweep: Sweep, wanted: ToForget) -> None:
        self._sweep, self._wanted = sweep, wanted
        Documents(sweep).drop_unused()  # such as an audit set as it was before a rater joined
        self._needle, self._documents = TextFinder(wanted.text), Documents(sweep)
        self._origins = Origins(sweep, self._documents, wanted, self._needle)
        self._needle.add_quotes(self._origins.texts)
        self._needle.ids = {e.id for e in self._origins.erased if self._needle.is_in(e.id)}
        #: By run, the cases that have lost an answer or a reason.
        self._touched: defaultdict[str, set[str]] = defaultdict(set)
        self.gates = tuple(gate_losses(sweep, self._documents, self._needle, self._origins.cases))
        #: The files of the suites that changed.
        self.suite_files: list[str] = []
        #: The audit log's entries that changed, with their new hashes.
        self.redacted_entries: dict[str, str] = {}

    def carry_out(self, on_step: OnStep) -> None:
        self._traces()
        runs = self._sweep.rows("run", "id", "suite_version")
        for done, run in enumerate(runs):
            on_step(done, len(runs))
            self._run(run.id, run.suite_version)
        self._preferences()
        self._cases_and_audit_sets()
        self._documents.drop_unused_files()
        records = Records(self._sweep, self._needle, self._origins.erased, self._touched)
        self.redacted_entries = records.carry_out()
        self._caches()
        if self._sweep.for_real:
            self._keep_out()

    def _keep_out(self) -> None:
        marks, text = door.marks_in(self._sweep.session), self._wanted.text
        # What holds the text is kept out by that, and may come back with it.
        erased = (e for e in self._origins.erased if not self._needle.is_in(dict(e.inputs)))
        cases = {marks.of_case(e.id, dict(e.inputs)): True for e in erased if e.inputs}
        texts = {**marks.texts, **(marks.of_text(text) if text else {})}
        door.keep_marks(
            self._sweep.session, replace(marks, texts=texts, cases={**marks.cases, **cases})
        )

    def _traces(self) -> None:
        sweep, named = self._sweep, {each[:2] for each in self._origins.traces}
        waiting = {
            (row.suite, row.trace)
            for row in sweep.each_row("span", "suite", "trace", "body")
            if row.trace == self._wanted.trace or self._needle.is_in([row.trace, row.body])
        }
        marks = [
            traces.mark_of(suite, trace, timestamp)
            for suite, trace in named
            for (timestamp,) in sweep.rows("trace", "timestamp", suite=suite, id=trace)
        ]
        gone = named | {
            (row.suite, row.trace)
            for row in sweep.each_row("feedback", "suite", "trace")
            if row.trace == self._wanted.trace or self._needle.is_in(row.trace)
        }
        marks += [traces.mark_of_id(trace) for _, trace in gone]
        self._their_scores(gone)
        if marks and sweep.for_real:
            traces.remember_as_forgotten(sweep.session, marks)
        for suite, trace in named | waiting:
            sweep.remove("trace", suite=suite, id=trace)
            sweep.remove("span", suite=suite, trace=trace)
        sweep.goes["traces"] += len(named | waiting)
        erased = named | {each[:2] for each in self._origins.erased}
        for row in sweep.rows("incident"):
            is_named = row.trace and row.trace == self._wanted.trace
            if is_named or not erased.isdisjoint(
                [(row.suite, row.trace), (row.suite, row.case_id)]
            ):
                sweep.change("incident", row, trace=None, case_id=None, expected="")

    def _their_scores(self, gone: Collection[tuple[str, str]]) -> None:
        sweep = self._sweep
        for suite in {suite for suite, _ in gone}:
            for ids in batches(trace for own, trace in gone if own == suite):
                sweep.remove("feedback", "feedback", suite=suite, trace=ids)
                for table in ("observation", "waiting"):
                    sweep.remove(table, suite=suite, trace=ids)
        for name in {name for (name,) in sweep.each_row("live_day", "slice")}:
            if self._needle.is_in(name):
                sweep.remove("live_day", slice=name)

    def _run(self, run: str, suite_version: str) -> None:
        sweep, cases = self._sweep, self._origins.cases
        gone = {cases[sha][0].id for sha in self._documents.cases_of(suite_version) if sha in cases}
        if not (gone or self._wanted.text):
            return
        blanked = set()
        for row in sweep.rows("sample", run=run) if self._wanted.text else ():
            told = {key: value for key, value in row.details.items() if key not in _OF_THE_SERVER}
            if row.case_id not in gone and self._needle.is_in([row.output, row.error, told]):
                blanked.add((row.case_id, row.repeat))
                sweep.change("sample", row, **_without_answer(row))
                sweep.remove("note", "notes", run=run, case_id=row.case_id, repeat=row.repeat)
        sweep.goes["answers"] += len(blanked)
        self._touched[run] = gone | {case for case, _ in blanked}
        for row in sweep.rows("score", run=run):
            is_erased = row.case_id in gone or (row.case_id, row.repeat) in blanked
            if row.reason not in ("", FORGOTTEN) and (is_erased or self._needle.is_in(row.reason)):
                self._erase_reason("score", row)
                self._touched[run].add(row.case_id)
        for ids in batches(gone):
            sweep.remove("score", run=run, case_id=ids)
            sweep.remove("note", "notes", run=run, case_id=ids)
            sweep.remove("sample", "answers", run=run, case_id=ids)

    def _preferences(self) -> None:
        for comparison in self._sweep.rows("comparison", "id", "document"):
            runs = (entry["run"] for entry in comparison.document["entries"])
            touched = set[str]().union(*(self._touched[run] for run in runs))
            for row in self._sweep.rows("preference", comparison=comparison.id):
                if row.reason and (row.case_id in touched or self._needle.is_in(row.reason)):
                    self._erase_reason("preference", row)
            for ids in batches(self._needle.ids):
                self._sweep.remove("preference", comparison=comparison.id, case_id=ids)

    def _erase_reason(self, table: str, row: Any) -> None:
        self._sweep.change(table, row, reason=FORGOTTEN)
        self._sweep.goes["reasons"] += 1

    def _cases_and_audit_sets(self) -> None:
        sweep, documents, needle = self._sweep, self._documents, self._needle
        cases, inputs = self._origins.cases, self._origins.inputs
        for sha, same in cases.items():
            documents.forget_case(sha, needle.taken_from(same[0].id, "", quotes=False))
        sweep.goes["cases"] += len({each[:2] for same in cases.values() for each in same})
        documents.drop_items(
            documents.sheets(), lambda item: self._origins.is_behind(item) or needle.is_in(item)
        )
        for sha, document in (
            documents.each(documents.every_sha - cases.keys()) if self._wanted.text else ()
        ):
            if needle.is_in(document):
                if (new := needle.taken_from(document, "", quotes=False)) != document:
                    documents.redact(sha, new)
                    sweep.goes["documents"] += 1
                sweep.stays["names"] += needle.is_in(new)
        self.suite_files = [row.path for row in documents.renew_suites(cases) if row.path]
        documents.renew_audit_sets()
        for row in sweep.rows("draft"):
            asked = frozenset(row.cells.items())
            if needle.is_in([row.id, row.cells]) or any(each <= asked for each in inputs):
                sweep.remove("draft", "drafts", suite=row.suite, id=row.id)

    def _caches(self) -> None:
        """No entry says whose it is, so only those stay that tell nothing more than what stays."""
        sweep = self._sweep
        cached = sweep.each_row("verdict", "sha", "reason")
        for row in [each for each in cached if self._needle.is_in(each.reason)]:
            self._erase_reason("verdict", row)  # its score stays, for an equal answer
        if +sweep.goes:
            sweep.remove("embedding", "embeddings")  # a vector gives its text away
            for shas in batches(_verdicts_of_nobody(sweep) if sweep.for_real else ()):
                sweep.remove("verdict", sha=shas)


def _without_answer(sample: Any) -> dict[str, Any]:
    """Its figures stay. Should it be scored anew, it is unscored, and so never a pass."""
    if sample.output is None:
        return {"error": sample.error and FORGOTTEN, "details": {}}
    kept = {key: sample.details[key] for key in _OF_THE_SERVER[:2] if key in sample.details}
    return {"output": FORGOTTEN, "details": kept | {"unscored": FORGOTTEN}}


def _verdicts_of_nobody(sweep: Sweep) -> list[str]:
    """The cached ones with a reason that no stored score or preference has."""
    cached = {sha: _parts(reason) for sha, reason in sweep.each_row("verdict", "sha", "reason")}
    unheld = set[str]().union(*cached.values()) - {"", FORGOTTEN}
    for table in ("score", "preference") if unheld else ():
        for (reason,) in sweep.each_row(table, "reason"):
            unheld -= _parts(reason)
    return [sha for sha, parts in cached.items() if not unheld.isdisjoint(parts)]


def _parts(reason: str) -> set[str]:
    """A score's reason joins those of its checks."""
    return {each.removesuffix(", but must not") for each in reason.split("; ")}


def gate_losses(
    sweep: Sweep, documents: Documents, needle: TextFinder, gone: Collection[str]
) -> Iterator[GateLoss]:
    """`gone` is the hashes of cases. Ask before any document is redacted."""
    for (version,) in sweep.rows("suite", "version"):
        document = documents.suites[version]
        runs = {key: document[key] for key in _WHAT_RUNS if key in document}
        needs_mending = FORGOTTEN in json.dumps(needle.taken_from(runs, "", quotes=False))
        if needs_mending or any(sha in gone for sha in document["cases"]):
            suite = Suite.from_documents(document, dict(documents.each(document["cases"])))
            lost = {case.id: case for case in suite.cases if case.version.sha in gone}
            yield GateLoss(
                suite=suite.name,
                cases=list(lost),
                protected=[name for name, case in lost.items() if case.is_protected],
                slices=[name for name, own in suite.slices.items() if lost.keys() >= set(own)],
                needs_mending=needs_mending,
            )
