"""What people say of a release or a flagged answer, and how often the gate has cried wolf.

It holds for that answer to that case, in any run and on either side of a release.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from slicewatch._util.texts import whole_characters
from slicewatch.model import limits
from slicewatch.model.actor import Actor, reads, writes
from slicewatch.model.case import ALL, Case
from slicewatch.model.errors import EditConflict, InputError, remedy
from slicewatch.model.hashing import digest
from slicewatch.model.phrases import count
from slicewatch.model.release import Later, Overrule, Release, ReviewKind, Side
from slicewatch.model.run import Sample, SampleKey
from slicewatch.model.suite import Suite
from slicewatch.runs.browse import SampleReader
from slicewatch.runs.scores import graders_of
from slicewatch.stats.estimates import Interval, wilson_interval
from slicewatch.store import releases, reviews, samples, standing, suites
from slicewatch.store.database import Store
from slicewatch.store.releases import ReleaseLine
from slicewatch.store.schema.releases import OverruleRow, ReviewRow
from slicewatch.store.standing import Standing

TOLERABLE_RATE = 0.05
#: With fewer, a rate under 5% only means that there was no false alarm yet.
FEWEST_GOOD_RELEASES = 20


@dataclass(frozen=True)
class TrackRecord:
    """Of a suite's gate. A run that was decided twice counts once, by its first verdict."""

    mode: str
    passed: int
    real: int
    false_alarms: int
    #: Every stopped run's first decision, and how it stands now. Newest first.
    stops: tuple[tuple[ReleaseLine, Standing], ...]
    #: The runs that were first held for more cases or labels, which is no alarm.
    held_for_evidence: int = 0

    @property
    def unreviewed(self) -> int:
        return len(self.stops) - self.real - self.false_alarms

    @property
    def good(self) -> int:
        return self.passed + self.false_alarms

    @property
    def rate(self) -> float | None:
        """The share of good releases that were stopped."""
        return self.false_alarms / self.good if self.good else None

    @property
    def interval(self) -> Interval | None:
        return wilson_interval(self.false_alarms, self.good) if self.good else None

    @property
    def ready_to_block(self) -> bool:
        enough = self.good >= FEWEST_GOOD_RELEASES and not self.unreviewed
        return enough and self.false_alarms < TOLERABLE_RATE * self.good

    @property
    def advice(self) -> str:
        if self.unreviewed:
            return f"Mark {count(self.unreviewed, 'stop')} as real or a false alarm."
        if self.ready_to_block:
            step = "Keep blocking" if self.mode == "block" else "Switch the gate to blocking"
            return f"{step}: false alarms are under {TOLERABLE_RATE:.0%}."
        if self.good < FEWEST_GOOD_RELEASES:
            more = count(FEWEST_GOOD_RELEASES - self.good, "more good release")
            return f"It takes {more} to tell whether false alarms are under {TOLERABLE_RATE:.0%}."
        return (
            f"False alarms are not under {TOLERABLE_RATE:.0%}. Widen the thresholds of the slices "
            "behind them, or pin a deeper baseline."
        )

    def to_dict(self) -> dict[str, Any]:
        names = "mode passed real false_alarms unreviewed held_for_evidence rate interval "
        names += "ready_to_block advice"
        stops = [
            {
                "release": line.id,
                "verdict": line.verdict,
                "review": now.review,
                "standing": now.word,
            }
            for line, now in self.stops
        ]
        return {name: getattr(self, name) for name in names.split()} | {"stops": stops}


def add_review(store: Store, release: Release, kind: ReviewKind, name: str, reason: str) -> Release:
    if release.verdict == "pass" or release.release is None:
        raise InputError(f"{release.release} was not stopped. Choose a blocked or held release.")
    if (later := release.superseded_by) and (later.standing, release.verdict) == ("block", "hold"):
        raise EditConflict(
            f"This candidate was decided again, and {later.release} blocks it. Look at that one."
        )
    name, reason = signed_reason(store.actor, name, reason, needed=kind == "override")
    row = ReviewRow(release=release.release, kind=kind, name=name, reason=reason)
    reviews.add(store, release.suite, row)
    standing.resolve_alerts(store)
    return with_reviews(store, release)


def signed_reason(actor: Actor, name: str, reason: str, *, needed: bool = True) -> tuple[str, str]:
    name, reason = actor.own_name(name).strip(), whole_characters(reason.strip())
    if not (0 < len(name) <= limits.NAME_CHARACTERS and name.isprintable()):
        raise InputError(
            f"Give your name, in up to {limits.NAME_CHARACTERS} characters.",
            remedy("give", option="name"),
        )
    if (needed and not reason) or len(reason) > limits.NOTE_CHARACTERS:
        raise InputError(
            f"Give the reason, in up to {limits.NOTE_CHARACTERS:,} characters.",
            remedy("give", option="reason"),
        )
    return name, reason


@reads
def with_reviews(store: Store, release: Release) -> Release:
    now = standing.of_run(store, release.candidate.run) if release.release else None
    if now is None:
        return release
    later = Later(now.line.id, now.word, now.line.headline)
    return replace(
        release,
        review=now.review if release.verdict != "pass" else None,
        override=now.override,
        superseded_by=None if later.release == release.release else later,
    )


@reads
def track_record(store: Store, suite: str) -> TrackRecord:
    decided = releases.newest_first(store, suite)
    standings = standing.by_run(store, suite)
    waited = {
        line
        for line in decided
        if line.verdict == "hold" and releases.decided(store, line.id).awaits_evidence
    }
    first = {line.candidate_run: line for line in decided if line not in waited}
    lines = sorted(first.values(), key=lambda line: line.created_at, reverse=True)
    stops = tuple((e, standings[e.candidate_run]) for e in lines if _is_a_stop(e, standings))
    kinds = [now.review.kind for _, now in stops if now.review]
    return TrackRecord(
        mode=suites.current(store, suite).definition.gate.mode,
        # A smoke pass says too little to count for the gate.
        passed=sum(not _is_a_stop(e, standings) and e.layer != "smoke" for e in lines),
        real=kinds.count("real"),
        false_alarms=kinds.count("false_alarm"),
        stops=stops,
        held_for_evidence=len({line.candidate_run for line in waited}),
    )


def _is_a_stop(first: ReleaseLine, standings: Mapping[str, Standing]) -> bool:
    return first.verdict != "pass" or standings[first.candidate_run].word != "pass"


@reads
def load_release(store: Store, release: str) -> Release:
    """As it was decided, with what people have said of it since."""
    return with_reviews(store, releases.decided(store, release))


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
def overrule(store: Store, run: str, case: str, repeat: int | None, name: str, reason: str) -> None:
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


def overruled_samples(store: Store, run: str, suite: Suite) -> list[SampleKey]:
    return sorted(key for key, _ in _matches(store, run, suite))


def overrules_applied(store: Store, side: Side, suite: Suite) -> tuple[Overrule, ...]:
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
