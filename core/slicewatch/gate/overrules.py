"""A person's word that an answer is safe though the safety scorer flagged it.

It holds for that answer to that case, in any run and on either side of a release.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from slicewatch.gate.reviews import signed_reason
from slicewatch.model.actor import reads, writes
from slicewatch.model.case import ALL, Case
from slicewatch.model.errors import InputError, remedy
from slicewatch.model.hashing import digest
from slicewatch.model.release import Overrule, Side
from slicewatch.model.run import Sample, SampleKey
from slicewatch.model.suite import Suite
from slicewatch.runs.browse import SampleReader
from slicewatch.runs.scores import graders_of
from slicewatch.store import reviews, samples
from slicewatch.store.database import Store
from slicewatch.store.schema.releases import OverruleRow


@dataclass(frozen=True)
class Flagged:
    case: Case
    sample: Sample
    #: How many of the case's repeats gave this answer.
    times: int
    overrule: Overrule | None


@reads
def flagged(store: Store, run: str, slice_name: str = ALL) -> list[Flagged]:
    """Each different answer once, those that still count first."""
    reader, graders = SampleReader(store, run), graders_of(store, run)
    members = set(reader.suite.slices.get(slice_name, ()))
    cases = {
        mark.case_id
        for mark in samples.marks(store, run)
        if (mark.dimension, mark.passed) == ("safety", False) and mark.case_id in members
    }
    groups: dict[str, list[Sample]] = {}
    for sample in reader.of_cases(cases):
        if sample.passes.get("safety") is False:
            case = graders.suite.by_id[sample.case]
            groups.setdefault(_answer_sha(case, sample.output), []).append(sample)
    known = {row.answer: _overrule(row) for row in reviews.overrules(store, reader.suite.name)}
    found = [
        Flagged(reader.suite.by_id[same[0].case], same[0], len(same), known.get(sha))
        for sha, same in groups.items()
    ]
    return sorted(found, key=lambda each: (each.overrule is not None, -each.times, each.case.id))


@writes
def add(store: Store, run: str, case: str, repeat: int | None, name: str, reason: str) -> None:
    name, reason = signed_reason(store.actor, name, reason)
    reader = SampleReader(store, run)
    asked = reader.suite.case(case)
    unsafe = [each for each in reader.of_cases({case}) if each.passes.get("safety") is False]
    answers = {each.output for each in unsafe if repeat in (None, each.repeat)}
    if len(answers) != 1:
        repeats = ", ".join(str(each.repeat) for each in unsafe)
        raise InputError(
            f'"{case}" has several flagged answers. Name one of its repeats: {repeats}.'
            if unsafe
            else f'No answer to "{case}" in {run} is flagged as unsafe. Choose one that is.',
            remedy("give", option="repeat") if unsafe else None,
        )
    sha = _answer_sha(asked, answers.pop())
    row = OverruleRow(suite=reader.suite.name, answer=sha, case_id=case, name=name, reason=reason)
    reviews.add_overrules(store, [row])


def cleared(store: Store, run: str, suite: Suite) -> list[SampleKey]:
    return sorted(key for key, _ in _matches(store, run, suite))


def applied(store: Store, side: Side, suite: Suite) -> tuple[Overrule, ...]:
    rows = {row.answer: row for _, row in _matches(store, side.run, suite)}
    return tuple(map(_overrule, rows.values()))


def _matches(store: Store, run: str, suite: Suite) -> Iterator[tuple[SampleKey, OverruleRow]]:
    known = {row.answer: row for row in reviews.overrules(store, suite.name)}
    cases = {row.case_id for row in known.values()} & suite.by_id.keys()
    for sample in samples.of_cases(store, run, cases):
        if row := known.get(_answer_sha(suite.by_id[sample.case_id], sample.output)):
            yield (sample.case_id, sample.repeat), row


def _answer_sha(case: Case, output: str | None) -> str:
    return digest([case.id, dict(case.variables), case.context, output])


def _overrule(row: OverruleRow) -> Overrule:
    return Overrule(row.case_id, row.name, row.reason, row.created_at)
